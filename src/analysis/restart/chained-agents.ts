// A chained plugin is called for each new pod, and some fail the pod's sandbox unless their agent answers.
import type { Pod, Workload } from '../../model/kinds.ts';
import type { Snapshot } from '../../model/snapshot.ts';
import { isPodReady, templateOf } from '../../model/workloads.ts';
import { livingPodsOf } from './living-pods.ts';

export const SANDBOX_FAILURE = 'FailedCreatePodSandBox';

/** Its pods that have a node and have not started, if no other has. */
export function stalledPodsOf(snapshot: Snapshot, workload: Workload): Pod[] {
  const placed = livingPodsOf(snapshot, workload).filter(({ spec }) => spec?.nodeName && !spec.hostNetwork);
  return placed.every(({ status }) => status?.phase === 'Pending') ? placed : [];
}

/** The nodes on which the workload's pods get no sandbox while the agent has no ready pod there. */
export function nodesLacking(snapshot: Snapshot, agent: Workload, workload: Workload): string[] {
  const failures = snapshot
    .all('Event', workload.metadata.namespace)
    .filter(({ reason }) => reason === SANDBOX_FAILURE);
  if (failures.length === 0) return [];
  const ready = livingPodsOf(snapshot, agent).filter(isPodReady);
  return stalledPodsOf(snapshot, workload)
    .filter(({ metadata }) => failures.some(({ involvedObject }) => involvedObject?.name === metadata.name))
    .flatMap(({ spec }) => spec?.nodeName ?? [])
    .filter((node) => !ready.some(({ spec }) => spec?.nodeName === node));
}

/** The label that enrols its pods in a mesh without sidecars, whose node agent has to take in each new pod. */
export function meshLabelOf(snapshot: Snapshot, workload: Workload): string | undefined {
  const namespace = snapshot.get('Namespace', workload.metadata.namespace ?? 'default');
  const labels = { ...namespace?.metadata.labels, ...templateOf(workload).metadata?.labels };
  return Object.entries(labels)
    .find(([key, value]) => /\/(.*-)?mode$/.test(key) && value === 'ambient')
    ?.join('=');
}
