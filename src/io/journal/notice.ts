// Tells the user when the journal holds something secret.
import { formatRef, isRecord } from '../../model/objects.ts';
import { listSome } from '../../model/phrases.ts';
import { commandLine, type Remedy } from '../../model/remedy.ts';
import { revertible } from '../../repairs/journal/contents.ts';
import type { FixRecord } from '../../repairs/journal/format.ts';
import type { Repair } from '../../repairs/repair.ts';
import { isInEffect, isSecretUpdate, type Step } from '../../repairs/step.ts';
import type { Journal } from './journal.ts';

const KEY_HEADER = /PRIVATE KEY-----/;
// Of the kinds that a repair deletes, these hold whatever their author put there.
const MAY_HOLD_PASSWORDS = ['ConfigMap', 'Job'];

function hasPrivateKey(value: unknown): boolean {
  if (typeof value === 'string')
    return KEY_HEADER.test(value) || KEY_HEADER.test(Buffer.from(value, 'base64').toString('latin1'));
  return (isRecord(value) || Array.isArray(value)) && Object.values(value).some(hasPrivateKey);
}

function secretsIn(step: Step): string[] {
  if (step.action === 'wake') return [];
  const name = formatRef(step.object);
  if (isSecretUpdate(step)) return [`the old private key and certificate of ${name}`];
  if (hasPrivateKey(revertible(step))) return [`a private key that is in ${name}`];
  const isCopied = step.action === 'delete' && MAY_HOLD_PASSWORDS.includes(step.object.kind);
  return isCopied ? [`the contents of ${name}, with any password in them`] : [];
}

/** The repair as it is shown, with a note of what the journal holds for it, or will once it is made. */
export function withStorageNote(
  journal: Pick<Journal, 'fileOf'>,
  id: string,
  repair: Repair,
  { isPlanned }: { isPlanned: boolean },
): Repair {
  const secrets = repair.steps.filter((step) => isPlanned || isInEffect(step)).flatMap(secretsIn);
  if (secrets.length === 0) return repair;
  const note = `For undo, the journal ${isPlanned ? 'will hold' : 'holds'} ${listSome(secrets)}, in ${journal.fileOf(id)}, which only you can read. That is dropped once the fix is undone, or by "undo ${id} --forget".`;
  return { ...repair, notes: [...repair.notes, note] };
}

/** The closing lines of a report, for a run whose file holds something secret. */
export function storageLines(journal: Pick<Journal, 'fileOf'>, { id, repairs, forgotten }: FixRecord): Remedy[] {
  const secrets = repairs.flatMap(({ steps }) => steps.filter(isInEffect)).flatMap(secretsIn);
  if (forgotten || secrets.length === 0) return [];
  return [
    `The journal holds ${listSome([...new Set(secrets)])}, in ${journal.fileOf(id)}. To drop that, and give up the undo:`,
    commandLine('webhook-doctor', 'undo', id, '--forget'),
  ];
}
