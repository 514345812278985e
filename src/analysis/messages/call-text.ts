// Reads the address and the cause of a failed call.
import { type CallFailure, classifyCallFailure } from '../backends/call-failure.ts';
import type { CalledService } from './clue.ts';
import { findAt, following } from './phrase.ts';
import { joinWraps, RECORD, WRAP } from './unwrap.ts';

/** An anchor in unwrapped text. `limit` is where the next message starts, at the latest. */
export interface Place {
  text: string;
  start: number;
  after: number;
  limit: number;
}

const MAX_WRAPPED_CAUSE = 200;
const MAX_WRAPS = 16;
const WIDEST_WRAP = 250;
// The rest of the sentence may still make these more precise.
const VAGUE: CallFailure[] = ['other', 'bad-certificate', 'timeout'];

export function endOfLine({ text, limit }: Place, from: number): number {
  const length = text.slice(from, limit).search(/[\n\r]/);
  return length < 0 ? Math.max(limit, from) : from + length;
}

function mayBeWrapped({ text, limit }: Place, end: number): boolean {
  if (end >= limit || text[end] !== WRAP) return false;
  const line = text.slice(Math.max(end - WIDEST_WRAP, 0), end);
  return end < WIDEST_WRAP || line.includes(WRAP) || line.includes(RECORD);
}

/** The ends of the line, and of the next ones that may continue it. */
export function endsOfLines(place: Place, from: number, reach: number): number[] {
  let end = endOfLine(place, from);
  const ends = [end];
  while (end - from < reach && ends.length <= MAX_WRAPS && mayBeWrapped(place, end)) {
    end = endOfLine(place, end + 1);
    ends.push(end);
  }
  return ends;
}

/** Reads on over wraps only until the cause is clear, since the next line may be about something else. */
function readCause(place: Place, from: number): { failure: CallFailure; end: number } {
  const upTo = (end: number): { failure: CallFailure; end: number } => ({
    failure: classifyCallFailure(place.text.slice(from, end)),
    end,
  });
  let best = upTo(endOfLine(place, from));
  const ends = VAGUE.includes(best.failure) ? endsOfLines(place, from, MAX_WRAPPED_CAUSE).slice(1) : [];
  const last = ends.at(-1);
  if (last === undefined || upTo(last).failure === best.failure) return best;
  for (const end of ends) {
    const longer = upTo(end);
    const refines = best.failure !== 'timeout' || /while\s?waiting/.test(place.text.slice(from, end));
    if (longer.failure !== best.failure && refines) best = longer;
    if (!VAGUE.includes(best.failure)) break;
  }
  return best;
}

const PREAMBLE = following('{:} {failed to call webhook: }{Post {"}https://}');
const URL_REST = /[^ \r"']{0,400}?(?=["']|: |:\n(?!\d))|[^\s"']{0,300}/y;

export function serviceIn(url: string): CalledService | undefined {
  const [, name, namespace] = /^([a-z\d-]{1,63})\.([a-z\d-]{1,63})\.svc\b/.exec(joinWraps(url)) ?? [];
  return name ? { name, namespace } : undefined;
}

/** Reads `: failed to call webhook: Post "URL": CAUSE`, of which older servers leave out parts. */
export function readCall(place: Place, from: number): { failure: CallFailure; service?: CalledService; end: number } {
  const { text } = place;
  const start = findAt(PREAMBLE, text, from)?.end ?? from;
  const hasUrl = joinWraps(text.slice(Math.max(start - 6, from), start)).endsWith('//');
  const cause = hasUrl ? (findAt(URL_REST, text, start)?.end ?? start) : start;
  return { ...readCause(place, cause), service: serviceIn(text.slice(start, cause)) };
}
