import { constructFromEvents, EVENT_ID, type Event, getScalarValue, parseEvents, YAMLException } from 'js-yaml';
import type { Location } from '../../model/objects.ts';
import { checkAliases } from './aliases.ts';
import { KUBERNETES_SCHEMA } from './dialect.ts';
import { ParseError, TRUNCATED, UNRENDERED } from './input-error.ts';
import { MAX_LEVELS, TOO_DEEP } from './limits.ts';
import { lineCounter } from './lines.ts';

export type FieldPath = readonly (string | number)[];

export interface YamlDocument {
  value: unknown;
  start: Location;
  /** Where the field is written, or else the nearest field around it. */
  locate: (path: FieldPath) => Location;
  /** Where a second object begins without `---`: the top level repeats both `apiVersion` and `kind`. */
  joinedAt?: Location;
}

/** Reads one YAML or JSON document, whose text begins at `start`. */
export function parseYaml(text: string, start: Location): YamlDocument {
  try {
    const { source, events } = parseLeniently(text);
    checkAliases(events, source);
    const [value] = constructFromEvents(events, {
      source,
      schema: KUBERNETES_SCHEMA,
      json: true,
    });
    return { value, start, locate: locator(events, source, start), joinedAt: jointOf(events, source, start) };
  } catch (error) {
    // A malformed escape in a tag surfaces as a URIError.
    if (error instanceof URIError) throw new ParseError(start, 'invalid YAML: a tag is malformed.');
    throw error instanceof YAMLException ? explain(error, text, start) : error;
  }
}

/** The text in standard YAML, if the error is one that Kubernetes forgives. No line moves. */
function mended(source: string, { reason, mark }: YAMLException): string | undefined {
  if (!mark || mark.position >= source.length) return undefined;
  const { position } = mark;
  const lineStart = source.lastIndexOf('\n', position - 1) + 1;
  // Quoted text, [ ] and { } may go on at any indentation.
  if (reason === 'deficient indentation' && lineStart > 0) {
    const previous = source.slice(source.lastIndexOf('\n', lineStart - 2) + 1, lineStart);
    return source.slice(0, lineStart) + ' '.repeat(previous.search(/[^ -]/) + 1) + source.slice(lineStart);
  }
  const around = source.slice(position - 1, position + 1);
  if (around === "\\'") return source.slice(0, position - 1) + source.slice(position);
  return /^\S#$/.test(around) ? `${source.slice(0, position)} ${source.slice(position)}` : undefined;
}

function parseLeniently(text: string): { source: string; events: Event[] } {
  let source = text;
  for (let allowance = 20_000_000 + 5 * text.length; ; allowance -= source.length + 5000) {
    try {
      return { source, events: parseEvents(source, { maxDepth: MAX_LEVELS + 1 }) };
    } catch (error) {
      const next = error instanceof YAMLException && allowance > 0 ? mended(source, error) : undefined;
      if (next === undefined) throw error;
      source = next;
    }
  }
}

const STRAY_TEXT: [RegExp, string][] = [
  [/^(?:<{7}|>{7}) /, 'a merge conflict is unresolved.'],
  [/^```/, 'this is a Markdown fence, not YAML or JSON. Remove it.'],
  [/^\/\//, 'a comment starts with #, not with //.'],
  [/^[ -]*(?:[\w./-]+:)?\u00A0/, 'a no-break space stands where YAML needs a plain one.'],
];

function explain({ reason, mark }: YAMLException, text: string, start: Location): ParseError {
  const lines = text.trimEnd().split('\n');
  const index = Math.min(mark?.line ?? 0, lines.length - 1);
  const at = (line: number): Location => ({ file: start.file, line: start.line + line });
  if (reason.includes('maxDepth')) return new ParseError(at(index), `the document ${TOO_DEEP}.`);
  if (reason.includes('null byte')) return new ParseError(at(index), 'this is binary data, not YAML or JSON.');

  // Double braces can parse, as a mapping whose key is a mapping, and that error comes with no place.
  const last = reason.includes('complex keys') ? lines.length : index;
  const template = lines.findIndex((line, i) =>
    i === last ? line.includes('{{') : i < last && /^(?:[ -]*|[^:#]*: +)\{\{/.test(line),
  );
  if (template >= 0) return new ParseError(at(template), UNRENDERED);
  for (const [pattern, cause] of STRAY_TEXT) {
    const stray = lines.findIndex((line, i) => i <= index + 1 && pattern.test(line));
    if (stray >= 0) return new ParseError(at(stray), cause);
  }
  // The parser quotes aliases and tags, and an unquoted password can look like either.
  const cause = reason.replace(/ ?(?:!<|"|: ).*/s, '');
  const atEnd = index === lines.length - 1 && (cause.includes('unexpected end') || !text.endsWith('\n'));
  return new ParseError(at(index), `invalid YAML or JSON: ${cause}.${atEnd ? TRUNCATED : ''}`);
}

interface Child {
  /** Of the value's event. */
  index: number;
  offset: number;
}

function offsetOf(event: Event | undefined): number {
  if (event?.type === EVENT_ID.SCALAR) return event.valueStart;
  if (event?.type === EVENT_ID.ALIAS) return event.anchorStart;
  return event && 'start' in event ? event.start : -1;
}

function indexAfter(events: Event[], start: number): number {
  let index = start;
  let depth = 0;
  do {
    const type = events[index++]?.type ?? EVENT_ID.POP;
    if (type === EVENT_ID.MAPPING || type === EVENT_ID.SEQUENCE) depth++;
    else if (type === EVENT_ID.POP) depth--;
  } while (depth > 0);
  return index;
}

function childrenOf(events: Event[], source: string, parent: number): Map<string | number, Child> {
  const children = new Map<string | number, Child>();
  const type = events[parent]?.type;
  if (type !== EVENT_ID.MAPPING && type !== EVENT_ID.SEQUENCE) return children;
  for (let index = parent + 1; ; index = indexAfter(events, index)) {
    const event = events[index];
    if (!event || event.type === EVENT_ID.POP) return children;
    if (type === EVENT_ID.MAPPING) index = indexAfter(events, index);
    const child = { index, offset: offsetOf(event) };
    if (type === EVENT_ID.SEQUENCE) children.set(children.size, child);
    else if (event.type === EVENT_ID.SCALAR) children.set(getScalarValue(source, event), child);
  }
}

function jointOf(events: Event[], source: string, start: Location): Location | undefined {
  if (events[1]?.type !== EVENT_ID.MAPPING) return undefined;
  const seen = new Set<string>();
  const repeats = new Map<string, number>();
  for (let index = 2; ; index = indexAfter(events, indexAfter(events, index))) {
    const event = events[index];
    if (!event || event.type === EVENT_ID.POP) return undefined;
    const key = event.type === EVENT_ID.SCALAR ? getScalarValue(source, event) : '';
    if (key !== 'apiVersion' && key !== 'kind') continue;
    if (seen.has(key) && !repeats.has(key)) repeats.set(key, offsetOf(event));
    seen.add(key);
    if (repeats.size === 2)
      return { file: start.file, line: lineCounter(source, start.line)(Math.min(...repeats.values())) };
  }
}

function locator(events: Event[], source: string, start: Location): YamlDocument['locate'] {
  const lineAt = lineCounter(source, start.line);
  const known = new Map<number, Map<string | number, Child>>();
  return (path) => {
    let node: Child = { index: 1, offset: offsetOf(events[1]) };
    for (const step of path) {
      if (!known.has(node.index)) known.set(node.index, childrenOf(events, source, node.index));
      const child = known.get(node.index)?.get(step);
      if (!child || child.offset < 0) break;
      node = child;
    }
    return { file: start.file, line: lineAt(node.offset) };
  };
}
