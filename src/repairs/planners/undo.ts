import type { KubeObject } from '../../model/objects.ts';
import { creatable } from '../journal/contents.ts';
import type { FixRecord } from '../journal/format.ts';
import { isUndoable, type Repair } from '../repair.ts';
import {
  type Create,
  canBeBlocked,
  type Delete,
  invertUpdate,
  isInEffect,
  isSecretUpdate,
  type Step,
  temporaryExemptionIn,
  type Update,
} from '../step.ts';

/** A step of a repair, and the change that takes it back. A requeue has none. */
export interface Reversal {
  step: Step;
  change?: Update | Create;
}

// What ties a Job to the pods of its one run. The server sets them anew.
const JOB_IDENTITY_LABEL = /^(batch\.kubernetes\.io\/)?controller-uid$/;

function withoutJobIdentity<T extends Partial<KubeObject['metadata']>>(metadata: T): T {
  const labels = Object.entries(metadata.labels ?? {}).filter(([key]) => !JOB_IDENTITY_LABEL.test(key));
  return { ...metadata, labels: Object.fromEntries(labels) };
}

interface JobSpec {
  manualSelector?: boolean;
  selector?: unknown;
  template?: { metadata?: Partial<KubeObject['metadata']> };
}

/** A deleted object as it can be created again. A Job comes back suspended, since it would otherwise run once more. */
function restorable(deleted: KubeObject): KubeObject {
  const saved = creatable(deleted);
  if (saved.kind !== 'Job') return saved;
  const spec = saved.spec as JobSpec;
  const template = { ...spec.template, metadata: withoutJobIdentity(spec.template?.metadata ?? {}) };
  const selector = spec.manualSelector ? spec.selector : undefined;
  return {
    ...saved,
    metadata: withoutJobIdentity(saved.metadata),
    spec: { ...spec, selector, template, suspend: true },
  };
}

function invertChange(change: Update | Delete): Update | Create {
  if (change.action === 'update') return invertUpdate(change);
  return { action: 'create', object: change.object, saved: restorable(change.saved) };
}

/** The steps in the order in which they are taken back: the last first, but pods still roll after what they load. */
function inUndoOrder(steps: readonly Step[]): Step[] {
  const groups: Step[][] = [];
  for (const step of steps) {
    const previous = groups.at(-1);
    const loadsPrevious = step.action === 'update' && step.rollsPods && previous?.some(isSecretUpdate);
    if (previous && loadsPrevious) previous.push(step);
    else groups.push([step]);
  }
  return groups.toReversed().flat();
}

/** What is left to take back of a repair, in order. A temporary exemption is added again only for a write. */
export function reversalsOf({ steps }: Repair): Reversal[] {
  const needsTemporaryExemption = steps.some((step) => isInEffect(step) && canBeBlocked(step));
  const isDue = (step: Step): boolean => {
    if (step.action === 'wake') return step.state === 'started';
    if (step.action === 'delete' || !step.passage) return isInEffect(step);
    const pair = temporaryExemptionIn(steps, step.object);
    const mayBeOpen = pair.some(({ state }) => state !== 'done');
    return pair.some(isInEffect) && (needsTemporaryExemption || (mayBeOpen && step.passage === 'opens'));
  };
  return inUndoOrder(steps)
    .filter(isDue)
    .map((step) => ({ step, change: step.action === 'wake' ? undefined : invertChange(step) }));
}

export function isRevertible({ repairs, forgotten }: FixRecord): boolean {
  return !forgotten && repairs.some(isUndoable);
}

/** What does not come back as it was. */
export function lossesOf(reversals: readonly Reversal[]): string[] {
  const losses = reversals.flatMap(({ change }) => {
    if (change?.action === 'update')
      return change.rollsPods
        ? ['The old pods cannot come back. Taking out the restart mark replaces the pods once more.']
        : [];
    if (change?.object.kind === 'Job')
      return ['The Job comes back suspended, so that it does not run again, and without its status, pods and logs.'];
    return change?.object.kind === 'ServiceAccount'
      ? ['The ServiceAccount gets a new UID, so its old tokens stay invalid.']
      : [];
  });
  return [...new Set(losses)];
}

/** The UIDs that an object has had since, each time `undo` created it again. */
export function aliasesOf(records: readonly FixRecord[], uid: string | undefined): string[] {
  const deletions = records
    .flatMap(({ repairs }) => repairs.flatMap(({ steps }) => steps))
    .filter((step) => step.action === 'delete');
  const aliases = new Set(uid ? [uid] : []);
  for (const known of aliases) {
    for (const { basis, restoredAs } of deletions) if (basis.uid === known && restoredAs) aliases.add(restoredAs);
  }
  return [...aliases];
}
