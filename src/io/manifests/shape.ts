// Checks a value in place. A schema library would copy every object, and would keep the nulls that templates leave.
import { isRecord } from '../../model/objects.ts';
import type { FieldPath } from './yaml.ts';

export interface FieldError {
  path: FieldPath;
  problem: string;
}

export interface Shape {
  (value: unknown): FieldError | undefined;
  required?: boolean;
  /** What a null in a list or a map stands for. Without it the entry is dropped. */
  zero?: string;
  /** What a null field stands for, where that is not the same as leaving it out. */
  nullAs?: string;
}

function typeOf(value: unknown): string {
  if (Array.isArray(value)) return 'a list';
  if (typeof value === 'boolean') return 'true or false';
  return isRecord(value) ? 'a mapping' : `a ${typeof value}`;
}

export function fieldError(problem: string, ...path: FieldPath): FieldError {
  return { path, problem };
}

/** Such as `webhooks[0].name is missing`. */
export function describeFieldError({ path, problem }: FieldError): string {
  const field = path.map((step) => (typeof step === 'number' ? `[${step}]` : `.${step}`)).join('');
  return `${field.slice(1)} ${problem}`;
}

export function mismatch(wanted: string, value: unknown): FieldError {
  const quote = wanted === 'a string' && typeof value !== 'object' ? ': put it in quotes' : '';
  return fieldError(`must be ${wanted}, but is ${typeOf(value)}${quote}`);
}

function within(step: string | number, inner: FieldError): FieldError {
  return fieldError(inner.problem, step, ...inner.path);
}

function typed(wanted: string, test: (value: unknown) => boolean): Shape {
  return (value) => (test(value) ? undefined : mismatch(wanted, value));
}

export const string: Shape = Object.assign(
  typed('a string', (value) => typeof value === 'string'),
  { zero: '' },
);
export const boolean: Shape = typed('true or false', (value) => typeof value === 'boolean');
export const integer: Shape = typed('a whole number', Number.isInteger);
export const integerOrString: Shape = typed(
  'a whole number or a name',
  (value) => typeof value === 'string' || Number.isInteger(value),
);

/** A shape with one more condition, which is tried once the value has that shape. */
export function refined<T>(shape: Shape, check: (value: T) => FieldError | undefined): Shape {
  return Object.assign((value: unknown) => shape(value) ?? check(value as T), { zero: shape.zero });
}

export function required(shape: Shape): Shape {
  return Object.assign((value: unknown) => shape(value), { required: true });
}

export function oneOf(...choices: string[]): Shape {
  return refined<string>(string, (value) =>
    choices.includes(value) ? undefined : fieldError(`must be one of ${choices.join(', ')}`),
  );
}

export function list(item: Shape): Shape {
  return (value) => {
    if (!Array.isArray(value)) return mismatch('a list', value);
    let kept = 0;
    for (const [index, written] of value.entries()) {
      const entry: unknown = written ?? item.zero;
      if (entry === undefined) continue;
      const inner = item(entry);
      if (inner) return within(index, inner);
      value[kept++] = entry;
    }
    value.length = kept;
    return undefined;
  };
}

export function map(item: Shape): Shape {
  return (value) => {
    if (!isRecord(value)) return mismatch('a mapping', value);
    for (const key of Object.keys(value)) {
      if (value[key] === null && item.zero === undefined) {
        delete value[key];
        continue;
      }
      const inner = item((value[key] ??= item.zero));
      if (inner) return within(key, inner);
    }
    return undefined;
  };
}

/** Fields that are not named pass unchecked. */
export function fields(shapes: Record<string, Shape>): Shape {
  const entries = Object.entries(shapes);
  return (value) => {
    if (!isRecord(value)) return mismatch('a mapping', value);
    let missing: FieldError | undefined;
    for (const [key, shape] of entries) {
      if (value[key] === null && shape.nullAs !== undefined) value[key] = shape.nullAs;
      if (value[key] === null) delete value[key];
      const inner = value[key] === undefined ? undefined : shape(value[key]);
      if (inner) return within(key, inner);
      if (shape.required && value[key] === undefined) missing ??= fieldError(MISSING, key);
    }
    return missing;
  };
}

export const MISSING = 'is missing';
