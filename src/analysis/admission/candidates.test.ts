import fc from 'fast-check';
import { expect, it } from 'vitest';
import { namespaceObject, rule, webhookFixture } from '../../../test/support/cluster/fixtures.ts';
import { snapshotOf } from '../../../test/support/snapshots.ts';
import { webhooksOf } from '../../model/callout.ts';
import { webhooksSelecting } from './candidates.ts';
import { matchWebhook } from './match.ts';
import { OPERATIONS, requestFor } from './request.ts';

const { configuration, webhook: base } = webhookFixture({ name: 'hook', rules: [] });
const key = fc.constantFrom('a', 'b', 'kubernetes.io/metadata.name');
const value = fc.constantFrom('x', 'y', '');
const labels = fc.dictionary(key, value, { maxKeys: 2 });
const requirement = fc.record({
  key,
  operator: fc.constantFrom('In', 'NotIn', 'Exists', 'DoesNotExist'),
  values: fc.array(value, { maxLength: 3 }),
});
const selector = fc.oneof(
  fc.constant({}),
  fc.record({ matchLabels: labels, matchExpressions: fc.array(requirement, { maxLength: 2 }) }, { requiredKeys: [] }),
);
const webhook = fc.record({
  objectSelector: selector,
  namespaceSelector: selector,
  rules: fc.constantFrom([rule(['*/*'], ['*'], ['*'])], [rule(['pods'], ['UPDATE'])], [rule(['namespaces'], ['*'])]),
});
const write = fc.record({
  kind: fc.constantFrom('Pod', 'Node', 'Namespace'),
  index: fc.constantFrom('x', 'y'),
  operation: fc.constantFrom(...OPERATIONS),
  subresource: fc.constantFrom(undefined, undefined, 'status', 'binding'),
  before: labels,
  after: labels,
});
const reading = fc.constantFrom<object>({}, { origin: 'manifests' }, { forbidden: ['Namespace'] });

it('gives just the webhooks that matching each one would, in their order', () => {
  let selected = 0;
  const check = (webhooks, writes, around, options) => {
    const named = webhooks.map((fields, index) => ({ ...base, ...fields, name: `${index}.example.com` }));
    const snapshot = snapshotOf([{ ...configuration, webhooks: named }, namespaceObject('x', around)], options);
    for (const { kind, index, operation, subresource, before, after } of writes) {
      const object = (own) => ({ apiVersion: 'v1', kind, metadata: { name: index, namespace: index, labels: own } });
      const request = requestFor(object(after), operation, snapshot, { subresource, oldObject: object(before) });
      const expected = webhooksOf(snapshot).filter(
        (callout) => matchWebhook(callout.webhook, request, snapshot).verdict !== 'skipped',
      );
      expect(webhooksSelecting(snapshot, request).map(({ name }) => name)).toEqual(expected.map(({ name }) => name));
      selected += expected.length;
    }
  };
  const many = { minLength: 12, maxLength: 12 };
  fc.assert(fc.property(fc.array(webhook, many), fc.array(write, many), labels, reading, check), { seed: 7 });
  expect(selected).toBeGreaterThan(1000);
});
