import { expect, it } from 'vitest';
import { mockApiServer, serving } from '../../../test/support/cluster/mock-servers.ts';
import { podHook } from '../../../test/support/guarding.ts';
import { liveWebhook, snapshotOf } from '../../../test/support/snapshots.ts';
import { connect } from '../../io/kube/connect.ts';
import { Snapshot } from '../../model/snapshot.ts';
import { withRecord } from '../../repairs/heal-record.ts';
import { Metrics } from './metrics.ts';
import { Reconciler } from './reconcile.ts';

it('ends an overdue heal although its own pod cannot be read', async () => {
  const { configuration } = liveWebhook();
  const server = await mockApiServer(({ method, response }) =>
    response.writeHead(method === 'PATCH' ? 200 : 500).end(JSON.stringify(configuration)),
  );
  const past = '2020-01-01T00:00:00.000Z';
  const record = { version: 1, startedAt: past, deadline: past, added: [], waitsFor: [], wakes: [] };
  const settings = { heal: { graceMs: 0, timeoutMs: 1000, only: [] }, podName: 'guard', intervalMs: 1000 };
  const client = connect({ kubeconfig: server.kubeconfig });

  await new Reconciler(client, () => {}, new Metrics(), settings).act(snapshotOf([withRecord(configuration, record)]));
  client.close();
  expect(server.calls.filter(({ method }) => method === 'PATCH')).toHaveLength(1);
});

it('heals only a deadlock that two reconciles have seen, even without a grace period', async () => {
  const hook = podHook('self', ['self']);
  const server = await mockApiServer(serving(hook.objects));
  const client = connect({ kubeconfig: server.kubeconfig });
  const reconciler = new Reconciler(client, () => {}, new Metrics(), {
    heal: { graceMs: 0, timeoutMs: 1000, only: [] },
    intervalMs: 1000,
  });
  const first = snapshotOf(hook.objects);

  const { dueAt } = await reconciler.act(first);
  expect(server.calls).toEqual([]);
  expect(dueAt - first.now).toBe(1);
  await reconciler.act(new Snapshot({ ...first.data, capturedAt: new Date(dueAt).toISOString() }));
  await reconciler.healer.heals.requeuer.idle();
  client.close();
  expect(server.calls.map(({ method }) => method)).toContain('PATCH');
});
