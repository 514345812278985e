// What goes to the disk: what `undo` needs, for as long as it needs it.
import type { KubeObject } from '../../model/objects.ts';
import { remedyText } from '../../model/remedy.ts';
import { describeSecretValue } from '../diff.ts';
import { type Edit, isDigest, sha256Of } from '../edits.ts';
import { isUndoable } from '../repair.ts';
import { isInEffect, isSecretUpdate, isTemporaryExemption, type Step } from '../step.ts';
import type { FixRecord, RecordedRepair } from './format.ts';

/** An object without what the server sets by itself. */
export function creatable({ status: _status, ...object }: KubeObject): KubeObject {
  const { name, namespace, labels, annotations, ownerReferences, finalizers, managedFields } = object.metadata;
  return { ...object, metadata: { name, namespace, labels, annotations, ownerReferences, finalizers, managedFields } };
}

function withNewValueDigested({ to, ...edit }: Edit): Edit {
  return {
    ...edit,
    to: to === undefined || isDigest(to) ? to : { sha256: sha256Of(to), shown: describeSecretValue(to) },
  };
}

/** The step with all that taking it back needs. */
export function revertible(step: Step): Step {
  if (step.action === 'delete') return { ...step, saved: creatable(step.saved) };
  return step.action === 'update' && isSecretUpdate(step)
    ? { ...step, edits: step.edits.map(withNewValueDigested) }
    : step;
}

/** Only which object it was about. A deletion's UIDs stay, by which earlier runs know the restored object. */
function bare(step: Step): Step {
  if (step.action === 'wake') return step;
  const { object, state } = step;
  if (step.action === 'update') return { action: 'update', object, state, passage: step.passage, basis: {}, edits: [] };
  const { apiVersion, kind } = step.saved;
  const saved = { apiVersion, kind, metadata: { name: object.name, namespace: object.namespace } };
  return { action: 'delete', object, state, basis: { uid: step.basis.uid }, restoredAs: step.restoredAs, saved };
}

function storedRepair(repair: RecordedRepair, { running, forgotten }: FixRecord): RecordedRepair {
  if (forgotten || !isUndoable(repair)) {
    const { action, summary, state, why, notes, faults } = repair;
    return { action, summary, state, why, notes, faults, callouts: [], steps: repair.steps.map(bare) };
  }
  const mayBeResumed = running !== undefined && repair.state === 'planned';
  // No Secret can be written from the journal, which lacks the new key.
  const isNeeded = (step: Step): boolean =>
    isInEffect(step) ||
    isTemporaryExemption(step) ||
    (mayBeResumed && step.action === 'update' && !isSecretUpdate(step));
  return { ...repair, steps: repair.steps.map((step) => (isNeeded(step) ? revertible(step) : bare(step))) };
}

export function storedForm(record: FixRecord): FixRecord {
  const repairs = record.repairs.map((repair) => ({ ...repair, why: repair.why && remedyText(repair.why) }));
  return { ...record, repairs: repairs.map((repair) => storedRepair(repair, record)) };
}
