import type { Unknown } from '../../model/finding.ts';
import { formatRef } from '../../model/objects.ts';
import { count } from '../../model/phrases.ts';
import type { Note } from '../../repairs/manifests/draft.ts';

function line(verb: string, { rule, object, text }: Note): string {
  return `${verb}  ${rule}  ${formatRef(object)}: ${text}`;
}

/** What `harden` did and did not do, one line each. */
export function describeHardening(
  changes: readonly Note[],
  left: readonly Note[],
  unknown: readonly Unknown[],
  remarks: readonly string[],
): string[] {
  const made = changes.length === 0 ? 'Nothing was changed' : `Made ${count(changes.length, 'change')}`;
  return [
    ...changes.map((note) => line('changed', note)),
    ...left.map((note) => line('not fixed', note)),
    ...unknown.map(({ what, why }) => `unknown  ${what}: ${why}`),
    ...remarks,
    left.length === 0 ? `${made}.` : `${made}; could not fix ${count(left.length, 'fault')}.`,
  ];
}
