// In Cilium a rule that denies wins over any that allows, and a pod that an ingress rule selects takes only what is allowed.

import { formatObject, type Labels } from '../../model/objects.ts';
import type { CiliumPolicy, CiliumRule, CiliumSpec } from '../../model/plugin-policies.ts';
import { type LabelSelector, requirementsOf, selects } from '../../model/selectors.ts';
import { allOf, anyOf, type Call, type Caller, type Match, type PodIdentity, type Ruling } from './call.ts';

const NAMESPACE = 'io.kubernetes.pod.namespace';
const NAMESPACE_LABEL = 'io.cilium.k8s.namespace.labels.';
const CLUSTER = 'io.cilium.k8s.policy.cluster';

function labelsOf({ labels, namespace, namespaceLabels, serviceAccount }: PodIdentity): Labels {
  const inherited = Object.entries(namespaceLabels).map(([key, value]): [string, string] => [
    NAMESPACE_LABEL + key,
    value,
  ]);
  return {
    ...labels,
    ...Object.fromEntries(inherited),
    [NAMESPACE]: namespace,
    'io.cilium.k8s.policy.serviceaccount': serviceAccount,
  };
}

/** A selector that says nothing of namespaces stays in that of its policy. */
function picks(selector: LabelSelector, pod: PodIdentity, home: string | undefined): Match {
  const all = requirementsOf(selector).map((each) => ({ ...each, key: each.key.replace(/^(k8s|any)[:.]/, '') }));
  const isLocal = home && !all.some(({ key }) => key === NAMESPACE || key.startsWith(NAMESPACE_LABEL));
  const matchExpressions = all.filter(({ key }) => key !== CLUSTER);
  return allOf([
    !isLocal || pod.namespace === home,
    selects({ matchExpressions }, labelsOf(pod)),
    matchExpressions.length === all.length || undefined,
  ]);
}

function isEntity(entity: string, { pod, isNode }: Caller): Match {
  if (entity === 'all') return true;
  if (pod) return entity === 'cluster';
  if (isNode) return ['cluster', 'remote-node'].includes(entity) || (entity === 'host' && undefined);
  // The control plane may run on a node or outside the cluster.
  return entity === 'kube-apiserver' || (/^(cluster|host|remote-node|world)/.test(entity) && undefined);
}

/** A label such as `reserved:host` is another way to name an entity. */
function isEndpoint(selector: LabelSelector, caller: Caller, home: string | undefined): Match {
  if (caller.pod) return picks(selector, caller.pod, home);
  const entities = requirementsOf(selector).flatMap(({ key, operator }) =>
    operator === 'In' || operator === 'Exists' ? (/^reserved[:.](.+)/.exec(key)?.[1] ?? []) : [],
  );
  return entities.length > 0 && allOf(entities.map((entity) => isEntity(entity, caller)));
}

function matches(rule: CiliumRule, call: Call, home: string | undefined): Match {
  const { fromEndpoints, fromEntities, fromCIDR, fromCIDRSet, fromNodes, fromGroups, toPorts } = rule;
  const { pod } = call.from;
  const byAddress = [fromCIDR, fromCIDRSet, fromNodes, fromGroups].some((list) => list?.length);
  const sources = [
    ...(fromEndpoints ?? []).map((selector) => isEndpoint(selector, call.from, home)),
    ...(fromEntities ?? []).map((entity) => isEntity(entity, call.from)),
    ...(byAddress ? [pod ? false : undefined] : []),
  ];
  const ports = (toPorts ?? []).flatMap((each) => each.ports ?? []);
  const hasPort = ports.some(({ port = 0, endPort, protocol }) => {
    if (!/^(tcp|any|)$/i.test(protocol ?? '')) return false;
    const from = Number(port);
    if (Number.isNaN(from)) return call.isPortNamed(`${port}`);
    return from === 0 || (from <= call.port && call.port <= (endPort || from));
  });
  // Ports alone are open to every source, and an empty rule matches nothing.
  if (sources.length === 0) return hasPort && !fromEndpoints;
  return allOf([anyOf(sources), ports.length === 0 ? !rule.icmps?.length : hasPort]);
}

function isolates({ ingress, ingressDeny, enableDefaultDeny }: CiliumSpec): boolean {
  return Boolean(ingress?.length || ingressDeny?.length) && enableDefaultDeny?.ingress !== false;
}

/** `admitted` is what Kubernetes' own NetworkPolicies say. */
export function ciliumRuling(policies: readonly CiliumPolicy[], call: Call, admitted: Match): Ruling | undefined {
  const applied = policies.flatMap((policy) =>
    [policy.spec ?? [], policy.specs ?? []]
      .flat()
      .filter(
        ({ endpointSelector }) =>
          endpointSelector && picks(endpointSelector, call.to, policy.metadata.namespace) !== false,
      )
      .map((spec) => ({ policy, spec })),
  );
  const doubts: string[] = [];
  for (const [list, effect] of [
    ['ingressDeny', 'denies'],
    ['ingress', 'allows'],
  ] as const) {
    const rules = applied.flatMap(({ policy, spec }) =>
      (spec[list] ?? []).map((each, index) => ({
        policy,
        rule: `${list} rule ${index + 1}`,
        match: matches(each, call, policy.metadata.namespace),
      })),
    );
    const decisive = rules.find(({ match }) => match);
    if (decisive) return { effect, policies: [decisive.policy], rule: decisive.rule, doubts };
    for (const { policy, rule, match } of rules)
      if (match === undefined) doubts.push(`whether ${rule} of ${formatObject(policy)} matches the call`);
  }
  const isolating = new Set(applied.filter(({ spec }) => isolates(spec)).map(({ policy }) => policy));
  if (admitted || isolating.size === 0) return { effect: 'allows', policies: [], doubts };
  const open = admitted === undefined ? ['whether a NetworkPolicy admits the call'] : [];
  return { effect: 'unlisted', policies: [...isolating], doubts: [...doubts, ...open] };
}
