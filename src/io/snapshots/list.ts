// The language in which the fields of a saved snapshot are listed.
import { isRecord } from '../../model/objects.ts';

/** The names that the snapshot holds anyway. A word from a container's arguments is saved only if it is one of them. */
export type PublicNames = ReadonlySet<string>;

type Scalar = string | number | boolean;
type Declared<T> = { [K in keyof T as string extends K ? never : K]-?: NonNullable<T[K]> };
type Fields<T> = { [K in keyof T]: Keep<T[K]> };

export type Derive<T> = (value: T, names: PublicNames) => unknown;

/**
 * What is saved of a value. `true` keeps a scalar or a list of scalars, `false` keeps nothing, and a function gives what
 * stands in its place. A record names every field of its type, so a field that the model gains has to be added here.
 */
export type Keep<T> = false | Derive<T> | ([T] extends [Scalar | Scalar[]] ? true : ListOf<ItemOf<T>>);
export type ListOf<T> = Fields<Declared<T>>;
type ItemOf<T> = T extends (infer Item)[] ? Item : T;

function isScalar(value: unknown): boolean {
  return typeof value === 'string' || typeof value === 'number' || typeof value === 'boolean';
}

function select(keep: unknown, value: unknown, names: PublicNames): unknown {
  if (!keep || value === undefined || value === null) return undefined;
  if (typeof keep === 'function') return keep(value, names);
  if (Array.isArray(value)) return value.map((item) => select(keep, item, names)).filter((item) => item !== undefined);
  if (!isRecord(keep)) return isScalar(value) ? value : undefined;
  if (!isRecord(value)) return undefined;
  return Object.fromEntries(Object.entries(keep).map(([field, inner]) => [field, select(inner, value[field], names)]));
}

export function kept<T>(list: ListOf<T>, value: T, names: PublicNames): T {
  return select(list, value, names) as T;
}

/** For a map whose keys are names, such as labels. */
export function eachValue<T>(keep: Keep<T>): Derive<Record<string, T>> {
  return (map, names) =>
    Object.fromEntries(Object.entries(isRecord(map) ? map : {}).map(([key, item]) => [key, select(keep, item, names)]));
}
