import { afterEach, expect, it, vi } from 'vitest';
import { namespaceObject, rule, webhookFixture } from '../../../test/support/cluster/fixtures.ts';
import { snapshotOf } from '../../../test/support/snapshots.ts';
import { calloutsOf } from '../../model/callout.ts';
import { probeCallouts } from './probe.ts';

afterEach(() => vi.useRealTimers());

it('stops trying to get past a webhook that slowly denies everything', async () => {
  vi.useFakeTimers({ toFake: ['performance'] });
  const common = { rules: [rule(['*'], ['*'], ['*'])], webhook: { clientConfig: { url: 'https://hook.example.com' } } };
  const snapshot = snapshotOf([
    ...['default', 'a', 'b'].map((name) => namespaceObject(name)),
    webhookFixture({ ...common, name: 'slow', type: 'mutating' }).configuration,
    webhookFixture({ ...common, name: 'behind' }).configuration,
  ]);
  const client: any = {
    namespace: 'default',
    text: async () => '',
    list: async () => [],
    send: async () => {
      vi.advanceTimersByTime(9000);
      return { status: 400, text: 'admission webhook "slow.example.com" denied the request', elapsedMs: 9000 };
    },
  };
  const started = performance.now();
  const probes = await probeCallouts(client, snapshot, calloutsOf(snapshot).slice(1));
  expect(Object.values(probes)).toMatchObject([
    { state: 'unknown', detail: expect.stringContaining('denied by slow.example.com first') },
  ]);
  expect(performance.now() - started).toBe(63_000);
});
