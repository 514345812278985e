// Calico tries the policies of a tier in order, and the first rule that matches decides. A call that none matches is dropped.

import { indexBy } from '../../model/groups.ts';
import { formatObject, type Labels } from '../../model/objects.ts';
import type { CalicoEntity, CalicoPolicy, CalicoRule } from '../../model/plugin-policies.ts';
import { calicoSelects } from './calico-selector.ts';
import { allOf, type Call, type Match, not, type PodIdentity, type Ruling } from './call.ts';

/** Where Calico puts Kubernetes' own NetworkPolicies, in the default tier. */
const KUBERNETES_ORDER = 1000;

function labelsOf({ labels, namespace, serviceAccount }: PodIdentity): Labels {
  return {
    ...labels,
    'projectcalico.org/namespace': namespace,
    'projectcalico.org/orchestrator': 'k8s',
    'projectcalico.org/serviceaccount': serviceAccount,
  };
}

function isInNamespaces(selector: string | undefined, { namespace, namespaceLabels }: PodIdentity): Match {
  return calicoSelects(selector, { ...namespaceLabels, 'projectcalico.org/name': namespace });
}

function applies({ spec = {} }: CalicoPolicy, pod: PodIdentity): Match {
  const isIngress = spec.types?.length ? spec.types.includes('Ingress') : spec.ingress?.length || !spec.egress?.length;
  // Those two are for a node's own interfaces.
  if (!isIngress || spec.preDNAT || spec.doNotTrack) return false;
  return allOf([
    calicoSelects(spec.selector, labelsOf(pod)),
    isInNamespaces(spec.namespaceSelector, pod),
    spec.serviceAccountSelector ? undefined : true,
  ]);
}

function isPod(entity: CalicoEntity, pod: PodIdentity | undefined, home: string | undefined): Match {
  const { selector, notSelector, namespaceSelector, serviceAccounts, services } = entity;
  if (!pod) {
    if (serviceAccounts || (namespaceSelector && !namespaceSelector.includes('global()'))) return false;
    // A host endpoint or a network set may stand for its address.
    if (services || namespaceSelector || (selector && !home)) return undefined;
    return selector ? false : notSelector ? undefined : true;
  }
  const isLocal = home && !namespaceSelector && (selector || notSelector || serviceAccounts);
  return allOf([
    isLocal ? pod.namespace === home : isInNamespaces(namespaceSelector, pod),
    calicoSelects(selector, labelsOf(pod)),
    notSelector ? not(calicoSelects(notSelector, labelsOf(pod))) : true,
    !serviceAccounts?.names?.length || serviceAccounts.names.includes(pod.serviceAccount),
    serviceAccounts?.selector || services ? undefined : true,
  ]);
}

function hasAddress({ nets, notNets }: CalicoEntity): Match {
  return notNets?.length || (nets?.length && !nets.includes('0.0.0.0/0')) ? undefined : true;
}

function listsPort(ports: (number | string)[], call: Call): boolean {
  return ports.some((port) => {
    const [from = Number.NaN, to = from] = `${port}`.split(':').map(Number);
    return Number.isNaN(from) ? call.isPortNamed(`${port}`) : from <= call.port && call.port <= to;
  });
}

function matches(rule: CalicoRule, call: Call, home: string | undefined): Match {
  const { protocol = 'TCP', notProtocol, source = {}, destination = {} } = rule;
  const isTcp = (name: unknown): boolean => /^(tcp|6)$/i.test(String(name));
  return allOf([
    isTcp(protocol) && !isTcp(notProtocol),
    !destination.ports?.length || listsPort(destination.ports, call),
    !listsPort(destination.notPorts ?? [], call),
    rule.ipVersion === 6 || source.ports?.length || source.notPorts?.length ? undefined : true,
    isPod(source, call.from.pod, home),
    isPod(destination, call.to, home),
    hasAddress(source),
    hasAddress(destination),
  ]);
}

function orderOf({ spec }: CalicoPolicy): number {
  return spec?.order ?? Number.MAX_VALUE;
}

/** Undefined where the tier passes the call on. `admitted` is what Kubernetes' NetworkPolicies say, in their tier. */
function inTier(policies: CalicoPolicy[], call: Call, admitted: Match): Ruling | undefined {
  const doubts: string[] = [];
  const ifAdmitted = admitted === undefined ? ['whether a NetworkPolicy admits the call'] : [];
  const sorted = policies.toSorted((a, b) => orderOf(a) - orderOf(b) || a.metadata.name.localeCompare(b.metadata.name));
  for (const policy of sorted) {
    if (admitted && orderOf(policy) > KUBERNETES_ORDER) break;
    const isApplied = applies(policy, call.to);
    if (isApplied === undefined) doubts.push(`whether ${formatObject(policy)} selects the pods`);
    for (const [index, each] of (isApplied ? (policy.spec?.ingress ?? []) : []).entries()) {
      const rule = `ingress rule ${index + 1}`;
      const match = each.action !== 'Log' && matches(each, call, policy.metadata.namespace);
      if (match === undefined)
        doubts.push(`whether ${rule} (${each.action}) of ${formatObject(policy)} matches the call`);
      if (!match) continue;
      if (each.action === 'Pass') return undefined;
      if (each.action !== 'Deny') return { effect: 'allows', policies: [policy], rule, doubts };
      const earlier = orderOf(policy) >= KUBERNETES_ORDER ? ifAdmitted : [];
      return { effect: 'denies', policies: [policy], rule, doubts: [...doubts, ...earlier] };
    }
  }
  const isolating = sorted.filter((policy) => applies(policy, call.to));
  if (admitted || isolating.length === 0) return { effect: 'allows', policies: [], doubts };
  return { effect: 'unlisted', policies: isolating, doubts: [...doubts, ...ifAdmitted] };
}

export function calicoRuling(policies: readonly CalicoPolicy[], call: Call, admitted: Match): Ruling | undefined {
  const relevant = policies.filter((policy) => applies(policy, call.to) !== false);
  const tiers = [...indexBy(relevant, ({ spec }) => [spec?.tier ?? 'default'])];
  const rulings = tiers.flatMap(([tier, members]) => inTier(members, call, tier === 'default' && admitted) ?? []);
  const ruling =
    rulings.find(({ effect }) => effect === 'denies') ??
    rulings.find(({ effect }) => effect === 'unlisted') ??
    rulings[0];
  const hasTiers = ruling?.effect !== 'allows' && tiers.some(([tier]) => tier !== 'default');
  return (
    ruling && {
      ...ruling,
      doubts: [...ruling.doubts, ...(hasTiers ? ["the order and default actions of Calico's tiers"] : [])],
    }
  );
}
