import { compilePattern } from '../../analysis/admission/pattern.ts';

const MAX_TEXT = 1024;
// The characters that are tried for a class, the most innocuous first.
const ALPHABET = [
  ...Array.from('a1A0'),
  ...Array.from({ length: 95 }, (_, index) => String.fromCharCode(126 - index)),
  '\n',
  '\t',
];
const TOKEN =
  /\\Q.*?\\E|\\[pPx]\{[^}]*\}|\\x..|\\[pP].|\\.|\[\^?\]?(?:\[:\^?\w+:\]|\\.|[^\]\\])*\]|\(\?[a-zA-Z-]+\)|\((?:\?P?<\w+>|\?[a-zA-Z-]*:)?|\{\d+(?:,\d*)?\}\??|[*+?]\??|./gs;
const MATCHES_NOTHING = /^(\^|\$|\\[AzbB]|\(\?[a-zA-Z-]+\))$/;

function textFor(token: string): string {
  if (MATCHES_NOTHING.test(token)) return '';
  if (token.startsWith('\\Q')) return token.slice(2, -2);
  if (token.length === 1 && token !== '.') return token;
  const single = compilePattern(token);
  return ALPHABET.find((character) => single?.matches(character)) ?? '';
}

function boundsOf(token: string): [least: number, most: number] | undefined {
  if (/^[*+?]/.test(token)) return [token.startsWith('+') ? 1 : 0, token.startsWith('?') ? 1 : Infinity];
  const [, least, comma, most] = /^\{(\d+)(,?)(\d*)\}/.exec(token) ?? [];
  return least === undefined ? undefined : [Number(least), comma ? Number(most || Infinity) : Number(least)];
}

/** Takes the first of each choice, and repeats what may repeat `extra` times more than it must. */
function expand(pattern: string, extra: number): string {
  const groups = [{ parts: [] as string[], isChosen: false }];
  for (const [token] of pattern.matchAll(TOKEN)) {
    const group = groups.at(-1);
    if (!group) break;
    const bounds = boundsOf(token);
    if (token.startsWith('(') && !MATCHES_NOTHING.test(token)) groups.push({ parts: [], isChosen: false });
    else if (token === ')') {
      groups.pop();
      const outer = groups.at(-1);
      if (outer && !outer.isChosen) outer.parts.push(group.parts.join(''));
    } else if (token === '|') group.isChosen ||= group.parts.join('') !== '';
    else if (group.isChosen) continue;
    else if (!bounds) group.parts.push(textFor(token));
    else {
      const times = Math.min(bounds[0] + extra, bounds[1], MAX_TEXT);
      group.parts.push((group.parts.pop() ?? '').repeat(times).slice(0, MAX_TEXT));
    }
  }
  return groups[0]?.parts.join('') ?? '';
}

/** A text that the RE2 pattern accepts, within the lengths. The `preferred` ones are tried first. */
export function textMatching(
  pattern: string,
  preferred: readonly string[],
  least: number,
  most: number,
): string | undefined {
  const expression = compilePattern(pattern);
  const fits = (text: string): boolean =>
    text.length >= least && text.length <= most && expression !== undefined && expression.matcher(text).find();
  const ready = preferred.find(fits);
  if (ready !== undefined) return ready;
  const made = [0, 1, 2, 4, Math.ceil(least / 2), least - 1, least].map((extra) => expand(pattern, Math.max(extra, 0)));
  const texts = made.flatMap((text) => [text, text.padEnd(Math.min(least, MAX_TEXT), 'a')]);
  return texts.find((text) => text !== '' && fits(text)) ?? texts.find(fits);
}
