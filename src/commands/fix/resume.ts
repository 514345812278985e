import { isRunning } from '../../io/journal/journal.ts';
import type { KubeClient } from '../../io/kube/client.ts';
import { type Execution, makeChanges } from '../../io/write/execute.ts';
import { readObject } from '../../io/write/write.ts';
import type { Snapshot } from '../../model/snapshot.ts';
import { standingOf } from '../../repairs/edits.ts';
import { faultsIn } from '../../repairs/faults.ts';
import type { FixRecord, RecordedRepair } from '../../repairs/journal/format.ts';
import { hasWritten, isAbout, type Repair, type RepairTarget } from '../../repairs/repair.ts';
import { isSecretUpdate, removesTemporaryExemption, type Step } from '../../repairs/step.ts';
import type { RunResult } from '../../rules/run.ts';

const LOST_KEY =
  'It was interrupted before the new key was in the Secret, and the journal never holds that key. So it ends here, and another certificate is planned.';

export function isUnfinished({ state }: Repair): boolean {
  return state === 'planned';
}

/** The run that was killed before it had made all of its changes, unless this one is about something else. */
export function interruptedAmong(records: readonly FixRecord[], names: readonly string[]): FixRecord | undefined {
  const concerns = (repair: Repair): boolean => names.length === 0 || names.some((name) => isAbout(repair, name));
  return records.find(
    (record) =>
      record.running &&
      !isRunning(record) &&
      record.repairs.some(hasWritten) &&
      record.repairs.filter(isUnfinished).some(concerns),
  );
}

/** Whether an interrupted repair had yet to write its Secret. */
export async function hasLostKey(client: KubeClient, { steps }: Repair): Promise<boolean> {
  const step = steps.find(isSecretUpdate);
  if (step?.action !== 'update' || step.state === 'done') return false;
  if (!step.state) return true;
  const live = await readObject(client, step.object);
  return step.edits.every((edit) => standingOf(live, edit) === 'open');
}

export function shownAsAbandoned(repair: Repair): Repair {
  const steps = repair.steps.flatMap((step): Step[] => {
    if (removesTemporaryExemption(step)) return [step];
    return step.state && !isSecretUpdate(step) ? [{ ...step, state: 'done' }] : [];
  });
  return { ...repair, steps, notes: [LOST_KEY] };
}

/** Ends a repair whose key is lost. Its CA goes with the next certificate. False if a temporary exemption stays. */
export async function abandon(repair: Repair, execution: Execution): Promise<boolean> {
  for (const step of repair.steps.filter(isSecretUpdate)) step.state = undefined;
  await makeChanges(repair, execution, repair.steps.filter(removesTemporaryExemption));
  if (repair.state === 'failed') return false;
  Object.assign(repair, { state: 'failed', why: LOST_KEY });
  execution.save();
  return true;
}

/** The faults of the abandoned repairs, named as they were then, so that a bare `fix` finishes the job too. */
export function faultsToReissue(
  snapshot: Snapshot,
  result: RunResult,
  abandoned: readonly RecordedRepair[],
): RepairTarget[] {
  return abandoned.flatMap(({ names = [], callouts }) =>
    faultsIn(snapshot, result, names).filter(({ named, callout }) => named && callouts.includes(callout?.id ?? '')),
  );
}
