// What a pod asks of the pods around it, and they of it.
import type { Node, Pod } from '../../model/kinds.ts';
import type { Labels } from '../../model/objects.ts';
import type { PodAffinityTerm, PodSpec, SpreadConstraint } from '../../model/pod-spec.ts';
import { formatSelector, selects } from '../../model/selectors.ts';
import { type Misfit, untoleratedTaints, whyNotSelected } from './node-constraints.ts';

/** A pod that has no node yet. */
export interface NewPod {
  namespace: string;
  labels?: Labels;
  spec: PodSpec;
}

export interface Layout {
  /** The cordoned ones too, since their pods count. */
  nodes: readonly Node[];
  /** Those that have finished, or are on none of the nodes, are passed over. */
  pods: readonly Pod[];
  /** For a term's namespace selector. Without it, a namespace has only the label with its name. */
  labelsOfNamespace?: (name: string) => Labels | undefined;
}

export interface Resident extends NewPod {
  node: Node;
  isTerminating: boolean;
}

export type NodeCheck = (node: Node) => Misfit | undefined;

export function termsOf(spec: PodSpec, type: 'podAffinity' | 'podAntiAffinity'): PodAffinityTerm[] {
  return spec.affinity?.[type]?.requiredDuringSchedulingIgnoredDuringExecution ?? [];
}

function domainOf(node: Node, { topologyKey = '' }: { topologyKey?: string }): string | undefined {
  return node.metadata.labels?.[topologyKey];
}

/** Whether a term of `owner` is about `other`. */
export function picks(term: PodAffinityTerm, owner: NewPod, other: NewPod, layout?: Layout): boolean {
  const { labelSelector, matchLabelKeys = [], mismatchLabelKeys = [], namespaces = [], namespaceSelector } = term;
  if (!labelSelector || !selects(labelSelector, other.labels)) return false;
  const differs = (key: string): boolean => other.labels?.[key] !== owner.labels?.[key];
  const isSet = (key: string): boolean => owner.labels?.[key] !== undefined;
  if (matchLabelKeys.filter(isSet).some(differs) || !mismatchLabelKeys.filter(isSet).every(differs)) return false;
  if (!namespaceSelector && namespaces.length === 0) return other.namespace === owner.namespace;
  if (namespaces.includes(other.namespace)) return true;
  const labels = { 'kubernetes.io/metadata.name': other.namespace, ...layout?.labelsOfNamespace?.(other.namespace) };
  return namespaceSelector !== undefined && selects(namespaceSelector, labels);
}

function domainsOf(term: PodAffinityTerm, residents: readonly Resident[]): Set<string | undefined> {
  return new Set(residents.flatMap(({ node }) => domainOf(node, term) ?? []));
}

function affinityChecks(pod: NewPod, residents: readonly Resident[], layout: Layout): NodeCheck[] {
  const terms = termsOf(pod.spec, 'podAffinity');
  if (terms.length === 0) return [];
  const suits = (other: NewPod): boolean => terms.every((term) => picks(term, pod, other, layout));
  const wanted = residents.filter(suits);
  // The first of a group of pods that want each other may go anywhere.
  const isFirst = suits(pod) && terms.every((term) => domainsOf(term, wanted).size === 0);
  return terms.map((term) => {
    const domains = domainsOf(term, wanted);
    const text = `shares its ${term.topologyKey} with no pod ${formatSelector(term.labelSelector)}, as the pod's affinity demands`;
    return (node) =>
      (isFirst ? domainOf(node, term) !== undefined : domains.has(domainOf(node, term)))
        ? undefined
        : { reason: 'pod-affinity', text };
  });
}

function antiAffinityChecks(pod: NewPod, residents: readonly Resident[], layout: Layout): NodeCheck[] {
  const barred = new Map<string, { term: PodAffinityTerm; domains: Set<string | undefined> }>();
  const bar = (term: PodAffinityTerm, { node }: Resident, whom: string): void => {
    const text = `shares its ${term.topologyKey} with ${whom}`;
    const entry = barred.get(text) ?? { term, domains: new Set() };
    if (domainOf(node, term) !== undefined) barred.set(text, entry).get(text)?.domains.add(domainOf(node, term));
  };
  const own = termsOf(pod.spec, 'podAntiAffinity');
  for (const other of residents) {
    for (const term of own.filter((each) => picks(each, pod, other, layout)))
      bar(term, other, `a pod ${formatSelector(term.labelSelector)}, which the pod's anti-affinity forbids`);
    for (const term of termsOf(other.spec, 'podAntiAffinity').filter((each) => picks(each, other, pod, layout)))
      bar(term, other, `a pod in ${other.namespace} whose anti-affinity forbids this one`);
  }
  return [...barred].map(
    ([text, { term, domains }]) =>
      (node) =>
        domains.has(domainOf(node, term)) ? { reason: 'pod-anti-affinity', text } : undefined,
  );
}

function spreadChecks(pod: NewPod, residents: readonly Resident[], { nodes }: Layout): NodeCheck[] {
  const { spec } = pod;
  const hard = (spec.topologySpreadConstraints ?? []).filter((each) => each.whenUnsatisfiable !== 'ScheduleAnyway');
  const counts = ({ nodeAffinityPolicy, nodeTaintsPolicy }: SpreadConstraint, node: Node): boolean =>
    hard.every((each) => domainOf(node, each) !== undefined) &&
    (nodeAffinityPolicy === 'Ignore' || !whyNotSelected(spec, node)) &&
    (nodeTaintsPolicy !== 'Honor' || untoleratedTaints(spec, node).length === 0);
  return hard.map((constraint) => {
    const { maxSkew = 1, minDomains = 1, topologyKey } = constraint;
    const counted = new Set(nodes.filter((node) => counts(constraint, node)));
    const tally = new Map([...counted].map((node) => [domainOf(node, constraint), 0]));
    for (const other of residents) {
      if (other.isTerminating || !counted.has(other.node) || !picks(constraint, pod, other)) continue;
      const domain = domainOf(other.node, constraint);
      tally.set(domain, (tally.get(domain) ?? 0) + 1);
    }
    const fewest = tally.size < minDomains ? 0 : Math.min(...tally.values());
    const self = Number(picks(constraint, pod, pod));
    return (node) => {
      const domain = domainOf(node, constraint);
      if (domain === undefined)
        return { reason: 'topology-spread', text: `lacks the label ${topologyKey}, over which the pods must spread` };
      if ((tally.get(domain) ?? 0) + self - fewest <= maxSkew) return undefined;
      return { reason: 'topology-spread', text: `would spread the pods unevenly over ${topologyKey}` };
    };
  });
}

export function neighbourChecks(pod: NewPod, residents: readonly Resident[], layout: Layout): NodeCheck[] {
  return [affinityChecks, antiAffinityChecks, spreadChecks].flatMap((checks) => checks(pod, residents, layout));
}
