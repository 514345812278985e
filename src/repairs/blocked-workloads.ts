import { workloadsStuckBehind } from '../analysis/backends/blocked-workloads.ts';
import { calloutId, webhooksOf } from '../model/callout.ts';
import { uniqueBy } from '../model/groups.ts';
import { refKey } from '../model/objects.ts';
import type { Snapshot } from '../model/snapshot.ts';
import type { Repair } from './repair.ts';
import { requeuesBlockedWorkloads } from './step.ts';

const MAX_BLOCKED_WORKLOADS = 50;
// Their controllers back off for up to 1,000 s. A Job's is quicker, and other kinds are not ours to write.
const REQUEUED_KINDS = ['Deployment', 'ReplicaSet', 'StatefulSet', 'DaemonSet'];

/** The ids of the callouts that stop refusing requests. */
function clearedBy({ action, callouts, faults }: Repair): string[] {
  return action === 'delete-orphan' ? faults.map(({ object, webhook }) => calloutId(object, webhook)) : callouts;
}

/** Ends the repair with a requeue of the workloads whose pods its webhooks have refused. */
export function withBlockedWorkloads(snapshot: Snapshot, repair: Repair): Repair {
  const cleared = clearedBy(repair);
  const requeued = new Set(repair.steps.flatMap((step) => (step.action === 'wake' ? step.objects.map(refKey) : [])));
  const stuck = webhooksOf(snapshot)
    .filter(({ id, failsClosed }) => failsClosed && cleared.includes(id))
    .flatMap((callout) => workloadsStuckBehind(snapshot, callout))
    .filter((ref) => ref.group === 'apps' && REQUEUED_KINDS.includes(ref.kind) && !requeued.has(refKey(ref)));
  if (stuck.length === 0) return repair;
  const objects = [
    ...repair.steps.filter(requeuesBlockedWorkloads).flatMap((step) => step.objects),
    ...uniqueBy(stuck, refKey).slice(0, MAX_BLOCKED_WORKLOADS),
  ];
  const steps = repair.steps.filter((step) => !requeuesBlockedWorkloads(step));
  return { ...repair, steps: [...steps, { action: 'wake', objects, bystanders: true }] };
}
