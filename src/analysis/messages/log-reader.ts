import type { Clue, Sighting } from './clue.ts';
import { isInCalmCondition } from './conditions.ts';
import { MESSAGES } from './messages.ts';
import { phrase } from './phrase.ts';
import { rejoin } from './rejoin.ts';
import { safeCut, unwrap } from './unwrap.ts';

export const MAX_SIGHTINGS = 200;
const PIECE = 1 << 16;
const MAX_MESSAGE = 1200;
/** What a reader may look at on either side of its anchor. */
const MARGIN = 3000;
const MAX_QUOTE = 500;

const ANCHORS = new RegExp(MESSAGES.map(({ anchor }) => `(${phrase(anchor)})`).join('|'), 'gi');
const OPENERS = new RegExp(MESSAGES.flatMap(({ anchor, opens }) => (opens ? [phrase(anchor)] : [])).join('|'), 'i');

function keyOf(clue: Clue): string {
  // One failure comes with its URL and without.
  return JSON.stringify(clue.type === 'call' && clue.webhook ? [clue.webhook, clue.failure] : clue);
}

/** The message, without what the log's own format put behind it. */
function quote(message: string): string {
  const line = rejoin(message)
    .replace(/\s+/g, ' ')
    .replace(/"{3,8}|""(?!\))/g, '"')
    .slice(0, MAX_QUOTE);
  const [own = ''] = line.split(/"(?:, ?"[\w.-]{1,40}":|\}| "?[\w.-]{1,40}"?=)/);
  const last = own.trimEnd().at(-1);
  const isUnpaired = (last === '"' || last === "'") && own.split(last).length % 2 === 0;
  return (isUnpaired ? own.trimEnd().slice(0, -1) : own).trim();
}

/** Whether another sighting says the same, and also of what. */
function isPartOf({ clue }: Sighting, { clue: other }: Sighting): boolean {
  if (clue.type === 'discovery')
    return !(clue.group ?? clue.service) && other.type === 'discovery' && Boolean(other.group ?? other.service);
  if (clue.type !== 'call' || clue.webhook || other.type !== 'call' || !other.webhook) return false;
  return clue.failure === other.failure && (!clue.service || clue.service.name === other.service?.name);
}

/** Finds the known messages in text of any length, in constant memory. */
export class LogReader {
  /** How many messages were left out, once there were too many different ones. */
  overflow = 0;
  isBlank = true;
  readonly #sightings = new Map<string, Sighting>();
  #raw = '';
  #text = '';
  #position = 0;

  write(chunk: string): void {
    this.isBlank &&= !/\S/.test(chunk);
    for (let at = 0; at < chunk.length; at += PIECE) {
      this.#raw += chunk.slice(at, at + PIECE);
      if (this.#raw.length < PIECE) continue;
      const cut = safeCut(this.#raw);
      this.#text += unwrap(this.#raw.slice(0, cut));
      this.#raw = this.#raw.slice(cut);
      this.#scan(this.#text.length - MARGIN);
    }
  }

  /** In the order in which they first appear. */
  end(): Sighting[] {
    this.#text += unwrap(this.#raw);
    this.#raw = '';
    this.#scan(this.#text.length);
    const all = [...this.#sightings.values()];
    return all.filter((sighting) => !all.some((other) => isPartOf(sighting, other)));
  }

  #scan(until: number): void {
    const text = this.#text;
    while (this.#position < until) {
      ANCHORS.lastIndex = this.#position;
      const match = ANCHORS.exec(text);
      if (!match || match.index >= until) break;
      this.#position = this.#read(text, match);
    }
    const position = Math.max(this.#position, until);
    const dropped = Math.max(position - MARGIN, 0);
    this.#text = text.slice(dropped);
    this.#position = position - dropped;
  }

  /** Gives the position after the message. */
  #read(text: string, match: RegExpExecArray): number {
    const after = match.index + match[0].length;
    let limit: number | undefined;
    const reading = MESSAGES[match.indexOf(match[0], 1) - 1]?.read({
      text,
      start: match.index,
      after,
      get limit(): number {
        if (limit !== undefined) return limit;
        const rest = text.slice(after, after + MAX_MESSAGE);
        const next = rest.search(OPENERS);
        limit = after + (next < 0 ? rest.length : next);
        return limit;
      },
    });
    if (!reading || isInCalmCondition(text, match.index)) return after;
    for (const clue of reading.clues) {
      const key = keyOf(clue);
      const seen = this.#sightings.get(key);
      if (seen) seen.count++;
      else if (this.#sightings.size >= MAX_SIGHTINGS) this.overflow++;
      else
        this.#sightings.set(key, {
          clue,
          text: quote(text.slice(reading.start ?? match.index, reading.end)),
          count: 1,
        });
    }
    return Math.max(reading.end, after);
  }
}
