import { createHash } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import { UserError } from '../model/errors.ts';
import { uniqueBy } from '../model/groups.ts';
import { isRecord, itemsOf } from '../model/objects.ts';
import { plainCopy } from '../model/plain-copy.ts';

/** A field's name, or the fields that tell one item of a list from the others, such as `{ name: 'a' }`. */
export type PathSegment = string | Record<string, unknown>;

/** One value that changes. It is plain JSON, and holds all that is needed to take it back. */
export interface Edit {
  path: PathSegment[];
  /** Absent where there was nothing. */
  from?: unknown;
  /** Absent where nothing is left. */
  to?: unknown;
  /** The index of a list's item, since the order of mutating webhooks matters. */
  index?: number;
}

/** Stands in an edit for a value that is not kept. It can tell that the value is there, but cannot put it there. */
export interface Digest {
  sha256: string;
  /** What a diff shows of the value. */
  shown: string;
}

export function sha256Of(value: unknown): string {
  return createHash('sha256').update(JSON.stringify(value)).digest('hex');
}

export function isDigest(value: unknown): value is Digest {
  return isRecord(value) && typeof value.sha256 === 'string' && typeof value.shown === 'string';
}

function isValue(current: unknown, expected: unknown): boolean {
  if (!isDigest(expected)) return isDeepStrictEqual(current, expected);
  return current !== undefined && sha256Of(current) === expected.sha256;
}

// The lists whose items can change one by one. Any other list is one value.
const ITEM_KEYS = new Map([
  ['webhooks', ['name']],
  ['matchConditions', ['name']],
  ['matchExpressions', ['key', 'operator', 'values']],
]);

function isItem(item: unknown, step: Record<string, unknown>): boolean {
  return isRecord(item) && Object.entries(step).every(([key, value]) => isDeepStrictEqual(item[key], value));
}

function child(value: unknown, step: PathSegment): unknown {
  if (typeof step !== 'string') return itemsOf(value).find((item) => isItem(item, step));
  return isRecord(value) && Object.hasOwn(value, step) ? (value[step] ?? undefined) : undefined;
}

export function valueAt(object: unknown, path: readonly PathSegment[]): unknown {
  return path.reduce(child, object);
}

function stepsOf(list: unknown, keys: string[]): Record<string, unknown>[] {
  return itemsOf(list).map((item) => Object.fromEntries(keys.map((key) => [key, child(item, key)])));
}

function distinct<T>(values: T[]): T[] {
  return uniqueBy(values, (value) => JSON.stringify(value));
}

function itemEdits(before: unknown, after: unknown, path: PathSegment[], keys: string[]): Edit[] {
  const [old, fresh] = [stepsOf(before, keys), stepsOf(after, keys)];
  if ([old, fresh].some((steps) => distinct(steps).length < steps.length)) return [{ path, from: before, to: after }];
  // Removals go from the end, so that each one's index is still right when it is taken back.
  return distinct([...old.toReversed(), ...fresh]).flatMap((step) => {
    const [from, to] = [child(before, step), child(after, step)];
    if (from !== undefined && to !== undefined) return compare(from, to, [...path, step]);
    const index = itemsOf(from === undefined ? after : before).indexOf(from ?? to);
    return [{ path: [...path, step], from, to, index }];
  });
}

function compare(before: unknown, after: unknown, path: PathSegment[]): Edit[] {
  if (isDeepStrictEqual(before, after)) return [];
  const field = path.at(-1);
  const keys = typeof field === 'string' ? ITEM_KEYS.get(field) : undefined;
  if (keys) return itemEdits(before, after, path, keys);
  const [old, fresh] = [before ?? {}, after ?? {}];
  if (!isRecord(old) || !isRecord(fresh)) return [{ path, from: before, to: after }];
  return Object.keys({ ...old, ...fresh }).flatMap((key) =>
    compare(child(old, key), child(fresh, key), [...path, key]),
  );
}

/** The smallest edits that turn one object into the other. */
export function editsBetween(before: object, after: object): Edit[] {
  return plainCopy(compare(plainCopy(before), plainCopy(after), []));
}

export function invertEdits(edits: readonly Edit[]): Edit[] {
  return edits.toReversed().map(({ from, to, ...rest }) => ({ ...rest, from: to, to: from }));
}

function isEmpty(value: unknown): boolean {
  return value === undefined || (typeof value === 'object' && Object.keys(value ?? {}).length === 0);
}

function put(parent: unknown, [step, ...rest]: readonly PathSegment[], edit: Edit): unknown {
  if (step === undefined) return edit.to;
  const old = child(parent, step);
  const value = put(old, rest, edit);
  const inner = rest.length > 0 && isEmpty(value) ? undefined : value;
  if (typeof step === 'string') {
    const fields = Object.entries({ ...(isRecord(parent) ? parent : {}), [step]: inner });
    return Object.fromEntries(fields.filter(([, field]) => field !== undefined));
  }
  const items = itemsOf(parent);
  const at = old === undefined ? (edit.index ?? items.length) : items.indexOf(old);
  return items.toSpliced(at, old === undefined ? 0 : 1, ...(inner === undefined ? [] : [inner]));
}

/** `open`: it can be made. `made`: the object already has the new value. `conflict`: somebody set a third value. */
export function standingOf(object: unknown, { path, from, to }: Edit): 'open' | 'made' | 'conflict' {
  const current = valueAt(object, path);
  if (isValue(current, to)) return 'made';
  const lostItem = path.some(
    (step, at) =>
      typeof step !== 'string' && at < path.length - 1 && valueAt(object, path.slice(0, at + 1)) === undefined,
  );
  return !lostItem && isValue(current, from) ? 'open' : 'conflict';
}

/** Makes the edits that are open, on a copy. What somebody else has changed since is left alone. */
export function applyEdits<T>(object: T, edits: readonly Edit[]): { result: T; made: Edit[]; conflicts: Edit[] } {
  const outcome = { result: object, made: [] as Edit[], conflicts: [] as Edit[] };
  for (const edit of edits) {
    const standing = standingOf(outcome.result, edit);
    if (standing === 'conflict') outcome.conflicts.push(edit);
    if (standing !== 'open') continue;
    if (isDigest(edit.to)) throw new UserError(`the value for ${formatPath(edit.path)} was not kept`);
    outcome.result = put(outcome.result, edit.path, edit) as T;
    outcome.made.push(edit);
  }
  return outcome;
}

/** `webhooks[a.example.com].failurePolicy`. */
export function formatPath(path: readonly PathSegment[]): string {
  const steps = path.map((step) => (typeof step === 'string' ? `.${step}` : `[${String(step.name ?? step.key)}]`));
  return steps.join('').slice(1);
}
