// The pods that take the calls, which are not those of the template until a rollout ends.

import { findCondition, type Pod, type Workload } from '../../model/kinds.ts';
import { formatObject } from '../../model/objects.ts';
import { listSome } from '../../model/phrases.ts';
import type { PodSpec } from '../../model/pod-spec.ts';
import type { Snapshot } from '../../model/snapshot.ts';
import { parseImage } from '../../model/versions.ts';
import { isPodReady, templateOf, topControllerOf } from '../../model/workloads.ts';
import { type Backend, podSpecsOf } from './backend.ts';

const REVISION_LABELS = ['pod-template-hash', 'controller-revision-hash'];
const PASSING_WAITS = ['ContainerCreating', 'PodInitializing'];

/** The specs of the ready pods. Without any, or after a planned change, those of the pods to come. */
export function servingSpecsOf(snapshot: Snapshot, backend: Backend): PodSpec[] {
  const ready = snapshot.isLive ? backend.pods.filter(isPodReady).flatMap(({ spec }) => spec ?? []) : [];
  return ready.length > 0 ? ready : podSpecsOf(backend);
}

function imagesIn(specs: readonly (PodSpec | undefined)[]): string {
  return [...new Set(specs.flatMap((spec) => spec?.containers ?? []).flatMap(({ image }) => image ?? []))].join(', ');
}

/** A rollout that has not yet replaced any of the ready pods. */
export interface Rollout {
  workload: Workload;
  old: Pod[];
  changesImage: boolean;
  /** A pod of the new template. */
  next?: Pod;
  /** Why it is stuck. Absent where it may only be slow. */
  obstacle?: string;
  /** No node or no image for the new pod, so a restart would fare no better. */
  cannotStart: boolean;
}

/** Admission may move an image to a mirror or pin it, so only what both sides state is compared. */
function hasOtherImage({ spec }: Pod, workload: Workload): boolean {
  return (templateOf(workload).spec?.containers ?? []).some(({ name, image = '' }) => {
    const wanted = parseImage(image);
    const running = parseImage(spec?.containers?.find((container) => container.name === name)?.image ?? '');
    return (['tag', 'digest'] as const).some((part) => wanted[part] && running[part] && wanted[part] !== running[part]);
  });
}

function isSuccessor(pod: Pod, old: Pod): boolean {
  const isOther = REVISION_LABELS.some((label) => pod.metadata.labels?.[label] !== old.metadata.labels?.[label]);
  return isOther && (pod.metadata.creationTimestamp ?? '') >= (old.metadata.creationTimestamp ?? '');
}

function troubleOf({ metadata: { name }, status }: Pod): Pick<Rollout, 'obstacle' | 'cannotStart'> | undefined {
  const scheduled = findCondition(status?.conditions, 'PodScheduled');
  if (scheduled?.status === 'False') return { obstacle: `its new pod ${name} is unschedulable`, cannotStart: true };
  const reason = [...(status?.initContainerStatuses ?? []), ...(status?.containerStatuses ?? [])]
    .map(({ state }) => state?.waiting?.reason)
    .find((each) => each && !PASSING_WAITS.includes(each));
  return reason
    ? { obstacle: `its new pod ${name} is in ${reason}`, cannotStart: reason.includes('Image') }
    : undefined;
}

function obstacleIn({ status }: Workload): string | undefined {
  const progress = findCondition(status?.conditions, 'Progressing');
  if (findCondition(status?.conditions, 'ReplicaFailure')?.status === 'True') return 'its new pods are refused';
  if (progress?.reason === 'DeploymentPaused') return 'it is paused';
  return progress?.status === 'False' ? 'it has passed its progress deadline' : undefined;
}

export function rolloutOf(snapshot: Snapshot, { workloads, pods }: Backend): Rollout | undefined {
  for (const workload of snapshot.isLive ? workloads : []) {
    const own = pods.filter((pod) => !pod.metadata.deletionTimestamp && topControllerOf(snapshot, pod) === workload);
    const old = own.filter(isPodReady);
    if (old.length === 0) continue;
    const changesImage = old.every((pod) => hasOtherImage(pod, workload));
    const next = own.find(
      (pod) => !hasOtherImage(pod, workload) && (changesImage || old.every((each) => isSuccessor(pod, each))),
    );
    if (!changesImage && !next) continue;
    const trouble = (next && troubleOf(next)) ?? { obstacle: obstacleIn(workload), cannotStart: false };
    return { workload, old, changesImage, next, ...trouble };
  }
  return undefined;
}

/** Such as `the rollout of Deployment a/b to hook:v2 is stuck: it is paused`. */
export function describeRollout({ workload, changesImage, obstacle }: Rollout): string {
  const goal = changesImage ? imagesIn([templateOf(workload).spec]) : 'a new template';
  return `the rollout of ${formatObject(workload)} to ${goal} ${obstacle ? `is stuck: ${obstacle}` : 'has not finished'}`;
}

export function describeOldPods({ old, changesImage }: Rollout): string {
  const names = listSome(old.map(({ metadata }) => metadata.name));
  const what = changesImage ? imagesIn(old.map(({ spec }) => spec)) : 'the old template';
  return old.length === 1 ? `its only ready pod, ${names}, runs ${what}` : `its ready pods, ${names}, run ${what}`;
}

/** What the backend runs, as evidence. Nothing where `describeOldPods` says it. */
export function imageEvidence(snapshot: Snapshot, backend: Backend): string[] {
  if (rolloutOf(snapshot, backend)?.changesImage) return [];
  const images = imagesIn(servingSpecsOf(snapshot, backend));
  const lead = backend.pods.some(isPodReady) ? 'it runs' : 'it is set to run';
  return images ? [`${lead} ${images}`] : [];
}
