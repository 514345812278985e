import { messageOf, UserError } from '../../model/errors.ts';
import { formatRef, refKey } from '../../model/objects.ts';
import { parts, type Remedy } from '../../model/remedy.ts';
import { invertEdits } from '../../repairs/edits.ts';
import type { Repair } from '../../repairs/repair.ts';
import {
  isChange,
  removesTemporaryExemption,
  requeuesBlockedWorkloads,
  type Step,
  temporaryExemptionIn,
} from '../../repairs/step.ts';
import { JournalError } from '../journal/journal.ts';
import type { KubeClient } from '../kube/client.ts';
import { ConnectionError } from '../kube/errors.ts';
import { type ApplyOptions, applyChange, ConflictError, failedWebhookIn, StalledError } from './apply.ts';
import { awaitRollout, bringUp, requeueBlockedWorkloads, type Waiting } from './await-pods.ts';

export const SETTLING_MS = 10_000;

export interface Execution extends Waiting {
  client: KubeClient;
  /** Puts the repairs, as they now stand, on the disk. */
  save: () => void;
  /** The objects that this run has written, whose revision it has therefore moved itself. */
  written: Set<string>;
  /** Called between a step's dry run and its write. It throws if the write is no longer right. */
  checkEvidence: (repair: Repair, step: Step) => Promise<void>;
}

/** Whether an error concerns one repair alone. After any other, what happened is not known or cannot be recorded. */
export function failsOneRepair(error: unknown): boolean {
  return error instanceof UserError && !(error instanceof ConnectionError) && !(error instanceof JournalError);
}

function explain(error: unknown): Remedy {
  if (error instanceof ConflictError) return `${error.message}, and was left alone. Run fix again.`;
  return (error instanceof UserError && error.parts) || messageOf(error);
}

/**
 * Dry-runs the first change to each object before anything is shown, and marks the repairs that the server would
 * refuse. A change may be blocked for now by a webhook that an earlier change repairs.
 */
export async function dryRun(client: KubeClient, repairs: readonly Repair[]): Promise<void> {
  const seen = new Set<string>();
  const repaired = new Set<string>();
  for (const repair of repairs) {
    try {
      for (const step of repair.steps.filter(isChange).filter(({ state }) => state !== 'done')) {
        if (!seen.has(refKey(step.object))) {
          await applyChange(client, step, { guard: 'lenient', dryRun: true }).catch((error: unknown) => {
            const mayClear =
              error instanceof StalledError ? repaired.size > 0 : repaired.has(failedWebhookIn(error) ?? '');
            if (!mayClear) throw error;
          });
        }
        seen.add(refKey(step.object));
        const paths = step.action === 'update' ? step.edits.map(({ path }) => path) : [];
        for (const [, entry] of paths) if (typeof entry === 'object') repaired.add(String(entry.name));
      }
      for (const { webhook } of repair.faults) if (webhook) repaired.add(webhook);
      for (const id of repair.callouts) repaired.add(id.slice(id.indexOf('#') + 1));
    } catch (error) {
      if (!failsOneRepair(error)) throw error;
      repair.state = 'failed';
      repair.why = parts`The dry run failed, so it is not tried: ${explain(error)}`;
    }
  }
}

async function take(repair: Repair, step: Step, execution: Execution): Promise<void> {
  const { client, save, written } = execution;
  if (step.action === 'wake') {
    step.state = 'started';
    save();
    await (step.bystanders ? requeueBlockedWorkloads : bringUp)(client, step.objects, execution);
    step.state = 'done';
    return;
  }
  const key = refKey(step.object);
  const { state } = step;
  const edits = step.action === 'update' ? step.edits : undefined;
  const options: ApplyOptions = {
    guard: removesTemporaryExemption(step) ? 'lenient' : written.has(key) || state ? 'values' : 'revision',
    takesBack: removesTemporaryExemption(step),
    patienceMs: written.size > 0 ? SETTLING_MS : 0,
    async beforeWrite(change) {
      await execution.checkEvidence(repair, step);
      // What somebody else had already done is not ours to take back.
      if (!step.state) Object.assign(step, change);
      step.state = 'started';
      save();
    },
    onRefused() {
      Object.assign(step, { state }, edits && { edits });
      save();
    },
  };
  execution.progress?.(`Changing ${formatRef(step.object)}`);
  await applyChange(client, step, options);
  written.add(key);
  if (step.action === 'update' && step.rollsPods) await awaitRollout(client, step.object, execution);
  if (step.state) step.state = 'done';
}

/** Takes the open steps, but requeues no blocked workload. After a failure it only removes temporary exemptions. */
export async function makeChanges(
  repair: Repair,
  execution: Execution,
  steps: readonly Step[] = repair.steps,
): Promise<void> {
  let failure: unknown;
  for (const step of steps) {
    if (step.state === 'done' || requeuesBlockedWorkloads(step) || (failure && !removesTemporaryExemption(step)))
      continue;
    if (removesTemporaryExemption(step)) {
      // What was there already stays: before Kubernetes 1.28, a temporary exemption looks like a lasting one.
      const [added] = temporaryExemptionIn(repair.steps, step.object);
      if (!added?.state) continue;
      step.edits = invertEdits(added.edits);
    }
    try {
      await take(repair, step, execution);
    } catch (error) {
      if (!failsOneRepair(error)) throw error;
      failure ??= error;
    }
  }
  if (failure) repair.state = 'failed';
  else if (!repair.steps.some(requeuesBlockedWorkloads)) repair.state = 'applied';
  repair.why = failure ? explain(failure) : undefined;
  execution.save();
}

/** Blocked workloads are requeued last: each names only the first webhook that refused it, and may wait for others. */
export async function execute(repairs: readonly Repair[], execution: Execution): Promise<void> {
  for (const repair of repairs) await makeChanges(repair, execution);
  const requeuing = repairs.filter(({ state }) => state === 'planned');
  await Promise.all(
    requeuing.flatMap((repair) =>
      repair.steps.filter(requeuesBlockedWorkloads).map((step) => take(repair, step, execution)),
    ),
  );
  for (const repair of requeuing) repair.state = 'applied';
  execution.save();
}
