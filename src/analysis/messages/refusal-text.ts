// Reads the API server's refusal of a CRD or an APIService over its caBundle.
import type { FieldRefusal } from '../../model/snapshot.ts';
import { endOfLine, type Place } from './call-text.ts';
import type { Clue } from './clue.ts';
import { findAt, phrase, preceding } from './phrase.ts';

const NAME = preceding('"<word>" ');
const MAX_CAUSES = 400;
const CRD = 'CustomResourceDefinition';

const CAUSES = (
  [
    [CRD, 'placeholder', 'spec.conversion.webhookClientConfig.caBundle: Invalid value'],
    [CRD, 'stranded', 'spec.conversion.webhookClientConfig: Forbidden: should not be set'],
    ['APIService', 'stranded', 'may not be true if caBundle is present'],
    ['APIService', 'stranded', 'local APIServices may not have a caBundle'],
  ] satisfies [string, FieldRefusal, string][]
).map(([kind, refusal, text]) => ({ kind, refusal, pattern: new RegExp(phrase(text), 'i') }));

export function readRefusal(place: Place): { clues: Clue[]; start: number; end: number } | undefined {
  const { text, start, after, limit } = place;
  const [causes = ''] = text.slice(after, Math.min(after + MAX_CAUSES, limit)).split(' is invalid:');
  const cause = CAUSES.find(({ pattern }) => pattern.test(causes));
  const named = cause && findAt(NAME, text, start);
  const name = named?.slots[1];
  if (!cause || !name) return undefined;
  return {
    clues: [{ type: 'refused-field', refusal: cause.refusal, object: { kind: cause.kind, name } }],
    start: start - (named.raw[0]?.length ?? 0),
    end: endOfLine(place, after + causes.search(cause.pattern)),
  };
}
