import { expect, it } from 'vitest';
import { apiServiceFixture, conversionFixture, webhookFixture } from '../../../test/support/cluster/fixtures.ts';
import { applyEdits } from '../../repairs/edits.ts';
import { invertUpdate, updating } from '../../repairs/step.ts';
import { holdsChange, traceOf } from './copies.ts';

const { configuration, webhook, secret, workload } = webhookFixture({ name: 'hook' });
const ENTRY = ['webhooks', { name: webhook.name }];

function set(object, path, to) {
  const from = path.reduce(
    (value, step) => (step.name ? value.find(({ name }) => name === step.name) : value?.[step]),
    object,
  );
  return applyEdits(object, [{ path, from, to }]).result;
}

function reversalOf(before, after) {
  const step = updating(before, after);
  return invertUpdate({ ...step, leftAs: traceOf(after, step) });
}

it.each([
  [configuration, [...ENTRY, 'clientConfig', 'caBundle']],
  [conversionFixture({ name: 'crd' }).crd, ['spec', 'conversion', 'webhook', 'clientConfig', 'service', 'namespace']],
  [apiServiceFixture({ name: 'api' }).apiService, ['spec', 'caBundle']],
  [secret, ['data', 'tls.key']],
  [workload, ['spec', 'template', 'metadata', 'annotations', 'kubectl.kubernetes.io/restartedAt']],
])('knows a copy by the value that was set (%#)', (object, path) => {
  const reversal = reversalOf(object, set(object, path, 'ours'));
  const copies = [set(object, path, 'ours'), set(object, path, 'theirs'), object];
  expect(copies.map((copy) => holdsChange(copy, reversal))).toEqual([true, false, false]);
});

it('knows a webhook that fails open by its annotation, and not by its policy', () => {
  const ignoring = set(configuration, [...ENTRY, 'failurePolicy'], 'Ignore');
  const mark = (value) => set(ignoring, ['metadata', 'annotations', 'webhook-doctor/fail-open'], value);
  const reversal = reversalOf(configuration, mark('ours'));
  expect([mark('ours'), mark('theirs'), ignoring].map((copy) => holdsChange(copy, reversal))).toEqual([
    true,
    false,
    false,
  ]);
});

it('puts a removed entry back only into a copy that is the same in all else', () => {
  const before = { ...configuration, webhooks: [webhook, { ...webhook, name: 'dead.example.com' }] };
  const reversal = reversalOf(before, configuration);
  expect(holdsChange(configuration, reversal)).toBe(true);
  expect(holdsChange(set(configuration, [...ENTRY, 'timeoutSeconds'], 29), reversal)).toBe(false);
  expect(holdsChange(configuration, { ...reversal, leftAs: undefined })).toBe(false);
});
