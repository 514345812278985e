// Finds the documents in text as people save it, with whatever Helm or kubectl printed around them.
import { nextLine } from './lines.ts';

export interface Range {
  start: number;
  end: number;
}

export interface Piece extends Range {
  format: 'yaml' | 'json';
  /** The chart file that Helm's `# Source:` comment names. */
  source?: string;
}

const NOISE = new RegExp(
  [
    String.raw`(?:Pulled|Digest|WARNING|Warning|warning|WARN|INFO|DEBUG):`,
    String.raw`(?:\d{4}/\d\d/\d\d [\d:]+ |[\w-]+\.go:\d+: |[IWE]\d{4} [\d:.]+ |(?:time|level)=)`,
    String.raw`Release "[^"\n]*" (?:does not exist|has been upgraded)`,
  ].join('|'),
  'y',
);
const BLANK = /[ \t]*(?:#[^\n]*)?\r?(?:\n|$)/y;
const JSON_START = /\s*(?:\[\s*)?\{\s*["}]/y;
// A key that every object has, at the top of a document.
const OBJECT_KEY = /^ *(?:- +)?["']?(?:apiVersion|kind|metadata)["']? *:|^\s?\{/m;

/** Files that `cat` has joined bring their byte-order marks along, and decoding takes only the first. */
export function withoutInnerMarks(text: string): string {
  return text.replace(/([\r\n])\uFEFF+/g, '$1');
}

function startsWith(pattern: RegExp, text: string, offset: number): boolean {
  pattern.lastIndex = offset;
  return pattern.test(text);
}

function skipLines(text: string, { start, end }: Range, ...patterns: RegExp[]): number {
  let offset = start;
  while (offset < end && patterns.some((pattern) => startsWith(pattern, text, offset))) offset = nextLine(text, offset);
  return Math.min(offset, end);
}

interface ReleaseListing {
  namespace?: string;
  /** Ordinary objects and then hooks, as `helm template` orders them. */
  sections: Range[];
}

/** The output of `helm get all` or `helm install --dry-run`. */
export function releaseListing(text: string): ReleaseListing | undefined {
  const top = skipLines(text, { start: 0, end: text.length }, BLANK, NOISE);
  if (!text.startsWith('NAME: ', top)) return undefined;
  const manifest = /^MANIFEST:\r?$/m.exec(text)?.index;
  if (manifest === undefined) return undefined;
  const header = text.slice(0, manifest);
  const hooks = [...header.matchAll(/^HOOKS:\r?$/gm)].at(-1)?.index;
  const notes = text.slice(manifest).search(/^NOTES:\r?$/m);
  const sections = [{ start: nextLine(text, manifest), end: notes < 0 ? text.length : manifest + notes }];
  if (hooks !== undefined) sections.push({ start: nextLine(text, hooks), end: manifest });
  return { namespace: /^NAMESPACE: (\S+)/m.exec(header)?.[1], sections };
}

/** The offset of an error that Helm, kubectl or kustomize printed among its output. A release's notes may hold any text. */
export function failureIn(text: string): number | undefined {
  const offset = text.search(/(?:^|\n)(?:[Ee]rror: |Error from server)/);
  return offset < 0 || releaseListing(text) ? undefined : offset + 1;
}

function betweenSeparators(text: string, section: Range): Range[] {
  const ranges: Range[] = [];
  const separator = /(?:^|\n)(?:---|\.\.\.)(?=\s|$)/g;
  let start = section.start;
  separator.lastIndex = Math.max(0, start - 1);
  for (let match = separator.exec(text); match && match.index + 1 < section.end; match = separator.exec(text)) {
    ranges.push({ start, end: match.index + (match[0].startsWith('\n') ? 1 : 0) });
    const after = separator.lastIndex;
    start = startsWith(BLANK, text, after) ? nextLine(text, after) : after;
  }
  return [...ranges, { start, end: section.end }];
}

/** Where the JSON value that opens at `start` closes, or `end` if it never does. */
function endOfJson(text: string, { start, end }: Range): number {
  let depth = 0;
  let quoted = false;
  for (let offset = start; offset < end; offset++) {
    const char = text[offset];
    if (char === '"') quoted = !quoted;
    else if (quoted) offset += char === '\\' ? 1 : 0;
    else if (char === '{' || char === '[') depth++;
    else if ((char === '}' || char === ']') && --depth === 0) return offset + 1;
  }
  return end;
}

function piecesIn(text: string, range: Range, source: string | undefined): Piece[] {
  const pieces: Piece[] = [];
  const { end } = range;
  let { start } = range;
  for (let content = skipLines(text, range, BLANK); content < end; content = skipLines(text, { start, end }, BLANK)) {
    if (startsWith(NOISE, text, content)) {
      start = nextLine(text, content);
    } else if (startsWith(JSON_START, text, content)) {
      start = endOfJson(text, { start: content, end });
      pieces.push({ start: content, end: start, format: 'json', source });
    } else if (text.startsWith('%YAML', content)) {
      start = nextLine(text, content);
    } else {
      return [...pieces, { start, end, format: 'yaml', source }];
    }
  }
  return pieces;
}

/** The documents that are not empty. A range leaves out the `---` lines around it. */
export function splitDocuments(text: string): Piece[] {
  const sections = releaseListing(text)?.sections ?? [{ start: 0, end: text.length }];
  const ranges = sections.flatMap((section) => betweenSeparators(text, section));
  // Any message at all may stand above the first separator.
  const [first, second] = ranges;
  if (first && second && !OBJECT_KEY.test(text.slice(first.start, first.end))) ranges.shift();

  // A file under crds/ may hold many documents, and only its first is marked.
  let source: string | undefined;
  return ranges.flatMap((range) => {
    source = /^# Source: (.+)/.exec(text.slice(range.start, nextLine(text, range.start)))?.[1] ?? source;
    return piecesIn(text, range, source);
  });
}
