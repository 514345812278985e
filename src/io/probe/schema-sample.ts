import { textMatching } from './pattern-sample.ts';

/** The structural subset of OpenAPI that a CRD may use. */
export interface Schema {
  type?: string;
  format?: string;
  default?: unknown;
  enum?: unknown[];
  pattern?: string;
  minLength?: number;
  maxLength?: number;
  minimum?: number;
  maximum?: number;
  exclusiveMinimum?: boolean;
  exclusiveMaximum?: boolean;
  multipleOf?: number;
  items?: Schema;
  minItems?: number;
  maxItems?: number;
  required?: string[];
  properties?: Record<string, Schema>;
  additionalProperties?: Schema | boolean;
  minProperties?: number;
  allOf?: Schema[];
  anyOf?: Schema[];
  oneOf?: Schema[];
  'x-kubernetes-int-or-string'?: boolean;
  'x-kubernetes-embedded-resource'?: boolean;
  'x-kubernetes-validations'?: { rule?: string }[];
}

/** How many of the optional fields that a schema's CEL rules mention are filled in. */
export type Filling = 'none' | 'first' | 'all';

interface Place {
  filling: Filling;
  /** The position in a list, whose items may have to differ. */
  index: number;
  /** Values left to make, since nested minimum sizes multiply. */
  budget: { left: number };
}

const MAX_VALUES = 2000;
const MAX_TEXT = 4096;
const COMMON_TEXTS = ['probe', 'example.com', 'https://example.com', '1', '1s', '1Gi'];
const UUID = '00000000-0000-4000-8000-000000000000';
const FORMATTED: Record<string, string> = {
  byte: 'cHJvYmU=',
  cidr: '192.0.2.0/24',
  date: '2030-01-01',
  datetime: '2030-01-01T00:00:00Z',
  duration: '1h',
  email: 'probe@example.com',
  hostname: 'example.com',
  ipv4: '192.0.2.1',
  ipv6: '2001:db8::1',
  mac: '02:00:00:00:00:01',
  uri: 'https://example.com',
  uuid: UUID,
  uuid4: UUID,
  uuid3: UUID.replace('-4', '-3'),
  uuid5: UUID.replace('-4', '-5'),
  hexcolor: '#000000',
};

function merge(base: Schema, extra: Schema): Schema {
  const properties = { ...base.properties };
  for (const [name, inner] of Object.entries(extra.properties ?? {})) {
    properties[name] = Object.hasOwn(properties, name) ? merge(properties[name] ?? {}, inner) : inner;
  }
  return { ...base, ...extra, properties, required: [...(base.required ?? []), ...(extra.required ?? [])] };
}

/** One schema that stands for all of `allOf` and for the first of each choice. */
function flatten({ allOf, anyOf, oneOf, ...own }: Schema): Schema {
  return [...(allOf ?? []), ...(anyOf?.slice(0, 1) ?? []), ...(oneOf?.slice(0, 1) ?? [])]
    .map(flatten)
    .reduce(merge, own);
}

function numberFor(schema: Schema, index: number): number {
  const { minimum = -Infinity, maximum = Infinity, exclusiveMinimum, exclusiveMaximum, multipleOf } = schema;
  const step = multipleOf || 1;
  const fits = (value: number): boolean =>
    (exclusiveMinimum ? value > minimum : value >= minimum) && (exclusiveMaximum ? value < maximum : value <= maximum);
  const lowest = Math.ceil(minimum / step) * step + index * step;
  const highest = Math.floor(maximum / step) * step - index * step;
  const tried = [step * (1 + index), lowest, lowest + step, highest, highest - step];
  return tried.find((value) => Number.isFinite(value) && fits(value)) ?? (minimum + maximum) / 2;
}

function textFor({ format, pattern, minLength = 0, maxLength = Infinity }: Schema, index: number): string {
  const key = format?.replaceAll('-', '') ?? '';
  const formatted = Object.hasOwn(FORMATTED, key) ? FORMATTED[key] : undefined;
  const word = `${index === 0 ? '' : String.fromCharCode(97 + (index % 26))}probe`;
  const plain = formatted ?? word.padEnd(Math.min(minLength, MAX_TEXT), 'a').slice(0, maxLength);
  return pattern ? (textMatching(pattern, [plain, ...COMMON_TEXTS], minLength, maxLength) ?? plain) : plain;
}

function mentionedByRules(schema: Schema, filling: Filling): string[] {
  if (filling === 'none') return [];
  return (schema['x-kubernetes-validations'] ?? []).flatMap(({ rule = '' }) => {
    const names = [...rule.matchAll(/\bself\.\??(\w+)/g)].map(([, name = '']) => name);
    const known = names.filter((name) => Object.hasOwn(schema.properties ?? {}, name));
    return filling === 'first' ? known.slice(0, 1) : known;
  });
}

function objectFor(schema: Schema, place: Place): Record<string, unknown> {
  const { properties = {}, additionalProperties, minProperties = 0 } = schema;
  const names = new Set([...(schema.required ?? []), ...mentionedByRules(schema, place.filling)]);
  const spare = Object.keys(properties);
  for (let index = 0; names.size < Math.min(minProperties, MAX_VALUES); index++) {
    names.add(spare[index] ?? `probe${index}`);
  }
  const other = typeof additionalProperties === 'object' ? additionalProperties : { type: 'string' };
  const fields = [...names].map((name) => [name, valueFor(properties[name] ?? other, place)]);
  const embedded = schema['x-kubernetes-embedded-resource'] && {
    apiVersion: 'v1',
    kind: 'ConfigMap',
    metadata: { name: 'probe' },
  };
  return { ...Object.fromEntries(fields), ...embedded };
}

function valueFor(written: Schema, place: Place): unknown {
  if (place.budget.left-- <= 0) return undefined;
  const schema = flatten(written);
  const { index } = place;
  if (schema.default != null && index === 0 && schema.type !== 'object') return schema.default;
  const choices = schema.enum?.filter((choice) => choice !== null && (choice !== '' || schema.enum?.length === 1));
  if (choices?.length) return choices[index % choices.length];
  if (schema['x-kubernetes-int-or-string'] || schema.type === 'integer' || schema.type === 'number') {
    return numberFor(schema, index);
  }
  if (schema.type === 'string') return textFor(schema, index);
  if (schema.type === 'boolean') return index % 2 === 1;
  if (schema.type !== 'array') return objectFor(schema, place);
  // A required list that is empty is rarely what its webhook expects.
  const length = Math.min(Math.max(schema.minItems ?? 0, 1), schema.maxItems ?? Infinity, place.budget.left);
  return Array.from({ length }, (_, position) => valueFor(schema.items ?? {}, { ...place, index: position }));
}

/** The fields of a custom resource that its schema accepts, beside `apiVersion`, `kind` and `metadata`. */
export function fieldsFor(root: Schema, filling: Filling): Record<string, unknown> {
  // Webhooks take a spec for granted, even where the schema does not.
  const schema = flatten(root.properties?.spec ? merge(root, { required: ['spec'] }) : root);
  const fields = objectFor(schema, { filling, index: 0, budget: { left: MAX_VALUES } });
  return Object.fromEntries(Object.entries(fields).filter(([name]) => !/^(apiVersion|kind|metadata)$/.test(name)));
}

/** A name that the schema accepts, where it restricts names. */
export function nameFor(root: Schema, preferred: string): string {
  const {
    enum: choices,
    pattern,
    minLength = 1,
    maxLength = 253,
  } = flatten(root.properties?.metadata?.properties?.name ?? {});
  if (typeof choices?.[0] === 'string') return choices[0];
  const singleton = (root['x-kubernetes-validations'] ?? [])
    .map(({ rule = '' }) => /self\.metadata\.name ?== ?['"]([\w.-]+)['"]/.exec(rule)?.[1])
    .find((name) => name !== undefined);
  return singleton ?? textMatching(pattern ?? 'a*', [preferred, 'probe'], minLength, maxLength) ?? preferred;
}
