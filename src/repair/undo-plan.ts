import type { FixRecord } from './journal-format.ts';
import type { Repair } from './repair.ts';
import {
  type Create,
  inUndoOrder,
  invertChange,
  isInEffect,
  isLasting,
  passageIn,
  type Step,
  type Update,
} from './step.ts';

/** A step of a repair, and the change that takes it back. A wake has none. */
export interface Reversal {
  step: Step;
  change?: Update | Create;
}

/** What is left to take back of a repair, in order. A passage is opened again only where a write needs it. */
export function reversalsOf({ steps }: Repair): Reversal[] {
  const needsPassage = steps.some(
    (step) => isLasting(step) && isInEffect(step) && !step.object.kind.endsWith('WebhookConfiguration'),
  );
  const isDue = (step: Step): boolean => {
    if (step.action === 'wake') return step.state === 'started';
    if (step.action === 'delete' || !step.passage) return isInEffect(step);
    const passage = passageIn(steps, step.object);
    const mayBeOpen = passage.some(({ state }) => state !== 'done');
    return passage.some(isInEffect) && (needsPassage || (mayBeOpen && step.passage === 'opens'));
  };
  return inUndoOrder(steps)
    .filter(isDue)
    .map((step) => ({ step, change: step.action === 'wake' ? undefined : invertChange(step) }));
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
