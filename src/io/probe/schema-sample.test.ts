import { expect, it } from 'vitest';
import { fieldsFor, nameFor, type Schema } from './schema-sample.ts';

const text = { type: 'string' };

it('fills the required fields and the spec, and no more', () => {
  const spec = {
    type: 'object',
    required: ['size'],
    properties: { size: { type: 'integer', minimum: 3 }, note: text },
  };
  const root = {
    type: 'object',
    required: ['metadata'],
    properties: { metadata: { type: 'object' }, spec, status: spec },
  };
  expect(fieldsFor(root, 'none')).toEqual({ spec: { size: 3 } });
});

it('fills more and more of the fields that CEL rules mention', () => {
  const root = {
    properties: { a: text, b: text, c: text },
    'x-kubernetes-validations': [{ rule: 'has(self.b) || has(self.a)' }],
  };
  const filled = (['none', 'first', 'all'] as const).map((filling) => Object.keys(fieldsFor(root, filling)));
  expect(filled).toEqual([[], ['b'], ['b', 'a']]);
});

it('stays small whatever sizes the schema demands', () => {
  let items: Schema = { type: 'string', minLength: 1e9 };
  for (let depth = 0; depth < 6; depth++) items = { type: 'array', minItems: 1e6, items };
  expect(JSON.stringify(fieldsFor({ required: ['x'], properties: { x: items } }, 'none')).length).toBeLessThan(1e7);
});

it('takes the one name that a singleton allows', () => {
  expect(nameFor({ 'x-kubernetes-validations': [{ rule: "self.metadata.name == 'cluster'" }] }, 'sample')).toBe(
    'cluster',
  );
  expect(nameFor({ properties: { metadata: { properties: { name: { enum: ['main'] } } } } }, 'sample')).toBe('main');
  expect(nameFor({}, 'sample')).toBe('sample');
});
