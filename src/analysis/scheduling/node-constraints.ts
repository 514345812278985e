// What a pod asks of a node, whatever else runs there.
import type { Node, Taint } from '../../model/kinds.ts';
import type { Labels } from '../../model/objects.ts';
import type { NodeSelectorTerm, PodSpec, Toleration } from '../../model/pod-spec.ts';
import { formatRequirement, formatSelector, type SelectorRequirement, selects } from '../../model/selectors.ts';

/** Why a pod does not fit a node. */
export interface Misfit {
  reason:
    | 'node-name'
    | 'node-selector'
    | 'node-affinity'
    | 'cordon'
    | 'taint'
    | 'host-port'
    | 'resources'
    | 'pod-affinity'
    | 'pod-anti-affinity'
    | 'topology-spread';
  /** A clause about the node, the same for all nodes that fail in the same way: `is cordoned`. */
  text: string;
  /** For `taint`. */
  taint?: Taint;
}

export const CORDON: Taint = { key: 'node.kubernetes.io/unschedulable', effect: 'NoSchedule' };

function meets(requirement: SelectorRequirement, labels: Labels | undefined): boolean {
  const { key, operator, values } = requirement;
  if (operator !== 'Gt' && operator !== 'Lt') return selects({ matchExpressions: [requirement] }, labels);
  const difference = Number(labels?.[key] || Number.NaN) - Number(values?.[0]);
  return operator === 'Gt' ? difference > 0 : difference < 0;
}

function meetsTerm(term: NodeSelectorTerm, { metadata }: Node): boolean {
  const { matchExpressions = [], matchFields = [] } = term;
  return (
    matchExpressions.length + matchFields.length > 0 &&
    matchExpressions.every((requirement) => meets(requirement, metadata.labels)) &&
    matchFields.every((requirement) => meets(requirement, { 'metadata.name': metadata.name }))
  );
}

function formatTerm({ matchExpressions = [], matchFields = [] }: NodeSelectorTerm): string {
  const format = (requirement: SelectorRequirement): string => {
    const sign = { Gt: '>', Lt: '<' }[requirement.operator];
    return sign ? `${requirement.key}${sign}${requirement.values?.[0]}` : formatRequirement(requirement);
  };
  return [...matchExpressions, ...matchFields].map(format).join(',') || '(an empty term)';
}

/** One of them has to hold. Undefined for a pod without a required node affinity. */
export function nodeTermsOf(spec: PodSpec): NodeSelectorTerm[] | undefined {
  return spec.affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution?.nodeSelectorTerms;
}

/** Why the pod does not ask for this node. */
export function whyNotSelected(spec: PodSpec, node: Node): Misfit | undefined {
  if (spec.nodeName && spec.nodeName !== node.metadata.name)
    return { reason: 'node-name', text: `is not ${spec.nodeName}, which the pod names` };
  const selector = { matchLabels: spec.nodeSelector };
  if (!selects(selector, node.metadata.labels))
    return { reason: 'node-selector', text: `does not match the node selector ${formatSelector(selector)}` };
  const terms = nodeTermsOf(spec);
  if (!terms || terms.some((term) => meetsTerm(term, node))) return undefined;
  return { reason: 'node-affinity', text: `does not match the node affinity ${terms.map(formatTerm).join(' or ')}` };
}

export function tolerates(tolerations: readonly Toleration[] | undefined, taint: Taint): boolean {
  return (tolerations ?? []).some(
    ({ key, operator, value, effect }) =>
      (!effect || effect === taint.effect) &&
      (!key || key === taint.key) &&
      (operator === 'Exists' || String(value ?? '') === (taint.value ?? '')),
  );
}

/** The taints that keep the pod off the node, a cordon first. A pod that names its node passes the scheduler by. */
export function untoleratedTaints(spec: PodSpec, node: Node): Taint[] {
  const taints = [...(node.spec?.unschedulable ? [CORDON] : []), ...(node.spec?.taints ?? [])];
  return taints.filter(
    (taint) =>
      (taint.effect === 'NoExecute' || (taint.effect === 'NoSchedule' && !spec.nodeName)) &&
      !tolerates(spec.tolerations, taint),
  );
}

function misfitOfTaint(taint: Taint): Misfit {
  const { key, value, effect } = taint;
  if (key === CORDON.key) return { reason: 'cordon', text: 'is cordoned' };
  const text = `has the taint ${key}${value ? `=${value}` : ''}:${effect}, which the pod does not tolerate`;
  return { reason: 'taint', text, taint };
}

/** Why the pod would not fit the node even if that were empty. */
export function whyNotOnNode(spec: PodSpec, node: Node): Misfit | undefined {
  const unselected = whyNotSelected(spec, node);
  if (unselected) return unselected;
  const [taint] = untoleratedTaints(spec, node);
  return taint && misfitOfTaint(taint);
}
