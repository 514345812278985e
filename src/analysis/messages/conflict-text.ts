// Reads the managers and fields of a server-side apply that failed.
import type { Place } from './call-text.ts';
import type { Clue, Conflict } from './clue.ts';
import { findAt, following, preceding } from './phrase.ts';
import { joinWraps } from './unwrap.ts';

const APPLIED_OBJECTS = ['admissionregistration', 'apiextensions', 'apiregistration'].map((group) =>
  preceding(`applying object /<name> ${group}.k8s.io/<word>, Kind=<word>: `),
);
const APPLIED_SECRET = preceding('applying object <word>/<word> /v1, Kind=Secret: ');
const MANAGED_FIELD = /\.\n?(?:w\n?e\n?b|s\n?p\n?e\n?c|m\n?e\n?t\n?a|d\n?a\n?t\n?a|r\n?u\n?l\n?e)[^ \r]{1,400}/y;
const FIELD_LEAD = following('{ with subresource "<word>"}{ using <path>}{_at <name>}:');
const BULLET = /[\s-]{0,8}/y;
const NEXT_MANAGER = following(' conflict{s} with "<quoted>"');

function readField(manager: string, from: number, { text, limit }: Place): { conflict: Conflict; end: number } {
  const start = findAt(BULLET, text, findAt(FIELD_LEAD, text, from)?.end ?? from)?.end ?? from;
  const raw = text.slice(start, Math.min(findAt(MANAGED_FIELD, text, start)?.end ?? start, limit));
  // After the path may come kubectl's advice, the next field's bullet, or the next manager.
  const [path = ''] = raw.split(/\n(?=Please|-$|conflicts?$)/);
  const written = joinWraps(path).replace(/["']{1,8}/g, '"');
  const field = /^\.data\.[\w.-]{0,252}\w|^[\w.]{1,100}(?:\[[^\]]{1,300}\][\w.]{0,100})?/.exec(written)?.[0] ?? '';
  const webhook = /^\.webhooks\[name="([\w.-]{1,253})"\]/.exec(field)?.[1];
  return { conflict: { manager, field, webhook }, end: start + path.length };
}

export function readConflicts(
  [amount, manager = '']: string[],
  from: number,
  place: Place,
): { clues: Clue[]; end: number } {
  const total = Number(amount);
  const first = readField(manager, from, place);
  const others: Conflict[] = [];
  for (let last = first; others.length + 1 < total; others.push(last.conflict)) {
    const next = findAt(NEXT_MANAGER, place.text, last.end);
    last = readField(next?.slots[0] ?? last.conflict.manager, next?.end ?? last.end, place);
    if (!last.conflict.field) break;
  }
  const [, name, , kind] = APPLIED_OBJECTS.flatMap((pattern) => findAt(pattern, place.text, place.start)?.slots ?? []);
  const [, namespace, secret] = findAt(APPLIED_SECRET, place.text, place.start)?.slots ?? [];
  const registration = name && kind ? { kind, name } : undefined;
  const object = secret ? { kind: 'Secret', name: secret, namespace } : registration;
  return { clues: [{ type: 'conflict', ...first.conflict, object, total, others }], end: first.end };
}
