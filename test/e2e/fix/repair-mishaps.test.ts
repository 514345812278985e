// What goes wrong around a repair or a heal while it is under way.

import { Writable } from 'node:stream';
import { afterEach, expect, it, onTestFinished } from 'vitest';
import { deadlocksOf } from '../../../src/analysis/restart/deadlocks.ts';
import { fix } from '../../../src/commands/fix/fix.ts';
import { Healer } from '../../../src/commands/guard/healer.ts';
import { Metrics } from '../../../src/commands/guard/metrics.ts';
import { readCluster } from '../../../src/io/cluster/read.ts';
import { identifyCluster, Journal } from '../../../src/io/journal/journal.ts';
import { connect } from '../../../src/io/kube/connect.ts';
import { remedyText } from '../../../src/model/remedy.ts';
import { Snapshot } from '../../../src/model/snapshot.ts';
import {
  createCa,
  describeCluster,
  eventually,
  type Manifest,
  podObject,
  scratchFolder,
  webhookFixture,
} from '../../support/cluster/index.ts';
import { frontOf } from '../../support/cluster/mock-servers.ts';
import { podHook, RECORD, startGuard, stored } from '../../support/guarding.ts';
import { labelWithChart } from '../../support/releases.ts';
import { admitted, contentsOf, operator, recreate, refused } from '../../support/repairing.ts';
import { startWriteProxy } from '../../support/write-proxy.ts';

describeCluster('mishaps', (cluster) => {
  afterEach(() => cluster.reset());

  /** Runs `fix`, agrees once the cluster has changed, and expects it to write nothing to the object. */
  async function changesWhileAsking(names: string[], action: string, object: Manifest, change: () => Promise<unknown>) {
    const client = connect({ kubeconfig: cluster.kubeconfig });
    onTestFinished(() => client.close());
    const journal = new Journal(scratchFolder(), await identifyCluster(client));
    const before = await contentsOf(cluster, object);
    const confirm = () => change().then(() => true);
    const { report } = await fix({ client, journal, confirm, timeoutMs: 30_000 }, { names, failOpen: false });
    expect(report.repairs.map((repair) => ({ ...repair, why: remedyText(repair.why) }))).toMatchObject([
      { action, state: 'failed', why: expect.stringContaining('no longer proven') },
    ]);
    expect(await contentsOf(cluster, object)).toEqual(before);
  }

  it('fix does not delete an orphan whose backend came back while it asked', async () => {
    const hook = webhookFixture({ name: 'returning' });
    await cluster.api.apply(hook.configuration);
    await refused(cluster, hook.sample);
    await changesWhileAsking(['returning'], 'delete-orphan', hook.configuration, async () => {
      await cluster.api.apply(hook.backend);
      await cluster.waitForEndpoints(hook.service);
    });
  });

  it('fix does not delete a proven orphan whose path came to be served while it asked', async () => {
    const hook = webhookFixture({ name: 'proven', behaviour: { paths: [] } });
    labelWithChart(hook.configuration, '1.0.0');
    labelWithChart(hook.workload, '2.0.0');
    await cluster.install(hook);
    await refused(cluster, hook.sample, 'could not find');
    await changesWhileAsking([], 'delete-orphan', hook.configuration, () =>
      cluster.setBehaviour(hook.pods, { paths: [hook.webhook.clientConfig.service.path] }),
    );
  });

  it('fix does not restart pods that were replaced while it asked', async () => {
    const hook = webhookFixture({ name: 'stale' });
    await cluster.install(hook);
    const renewed = webhookFixture({ name: 'stale', ca: createCa() });
    await cluster.api.apply(renewed.secret, renewed.configuration);
    await refused(cluster, hook.sample, 'unknown authority');
    await changesWhileAsking([], 'restart-pods', hook.workload, async () => {
      for (const pod of await cluster.pods(hook.pods)) await cluster.api.delete(pod);
      await eventually(() => admitted(cluster, hook.sample));
    });
  });

  it('fix reads the evidence for each deletion of a run by itself, after its dry run', async () => {
    const hooks = ['first', 'second'].map((name) => webhookFixture({ name }));
    await cluster.api.apply(hooks.map(({ configuration }) => configuration));
    await refused(cluster, hooks[1]!.sample);
    const proxy = await startWriteProxy(cluster);
    onTestFinished(() => proxy.close());
    let returned: string | undefined;
    proxy.intercept = async ({ method, path, isDryRun }, moment) => {
      const hasDeleted = proxy.writes.some((write) => write.method === 'DELETE' && !write.isDryRun);
      if (returned || !hasDeleted || method !== 'DELETE' || !isDryRun || moment === 'before') return;
      const hook = hooks.find(({ configuration }) => path.includes(`/${configuration.metadata.name}`))!;
      returned = hook.configuration.metadata.name;
      await cluster.api.apply(hook.backend);
      await cluster.waitForEndpoints(hook.service);
    };
    const { code, json } = await operator(cluster, proxy.kubeconfig).json('fix', 'first', 'second', '--yes');
    expect(code).toBe(1);
    expect(json.repairs).toMatchObject([
      { state: 'verified' },
      { state: 'failed', object: { name: returned }, why: expect.stringContaining('left alone') },
    ]);
    expect(
      await cluster.api.exists(hooks.find((hook) => hook.configuration.metadata.name === returned)!.configuration),
    ).toBe(true);
  });

  it('the guard adds no exemption for a deadlock that ended after the pass had read it', async () => {
    const hook = podHook('ended', ['ended']);
    await cluster.install(hook);
    await cluster.coldStart();
    await refused(cluster, podObject('bare', 'ended'));
    const client = connect({ kubeconfig: cluster.kubeconfig });
    onTestFinished(() => client.close());
    const stale = await eventually(async () => {
      const data = await readCluster(client);
      return deadlocksOf(new Snapshot(data)).some(({ active }) => active) && data;
    });
    await cluster.api.patch(hook.workload, { spec: { replicas: 0 } });
    const before = await cluster.api.get(hook.configuration);
    const events: string[] = [];
    const settings = { graceMs: 0, timeoutMs: 10_000, only: [] };
    const healer = new Healer(client, ({ event }) => events.push(event), new Metrics(), settings);
    for (const later of [0, 1000])
      await healer.reconcile(new Snapshot({ ...stale, capturedAt: new Date(Date.now() + later).toISOString() }));
    expect(events).toEqual(['heal-skipped']);
    expect(await cluster.api.get(hook.configuration)).toEqual(before);
  });

  /** A guard, behind a front that may answer in the server's place, and a deadlock whose heal cannot succeed. */
  async function healing(name: string, intercept: Parameters<typeof frontOf>[1], ...flags: string[]) {
    const hook = podHook(name, [name]);
    await cluster.install(hook);
    await cluster.setBehaviour(hook.pods, { state: 'image-pull-failure' });
    const before = await stored(cluster, hook);
    const front = await frontOf(cluster, intercept);
    const guard = await startGuard(front.kubeconfig, '--heal', '--grace', '0', ...flags);
    onTestFinished(() => void guard.child.kill('SIGKILL'));
    await cluster.coldStart();
    await eventually(async () => RECORD in (await stored(cluster, hook)).metadata.annotations);
    return { hook, before, guard };
  }

  it('the guard keeps the deadline when it can read nothing but the configurations', async () => {
    let hasWritten = false;
    const { hook, before, guard } = await healing(
      'unread',
      ({ request, response, method }, pass) => {
        const isConfiguration = request.url!.includes('webhookconfigurations');
        hasWritten ||= isConfiguration && method === 'PATCH';
        return hasWritten && !isConfiguration ? response.destroy() : pass();
      },
      '--heal-timeout=4s',
    );
    await guard.logged('heal-expired');
    expect(await stored(cluster, hook)).toEqual(before);
  });

  it('the guard restores a configuration that was created again in the middle of a heal', async () => {
    const { hook, before } = await healing('copied', (_call, pass) => pass(), '--heal-timeout=4s');
    await recreate(cluster, await cluster.api.get(hook.configuration));
    await eventually(async () => {
      const { metadata, webhooks } = await stored(cluster, hook);
      expect([metadata.annotations, webhooks]).toEqual([before.metadata.annotations, before.webhooks]);
    });
  });

  it('the guard restores on a hang-up, even if its update was never answered', async () => {
    let patches = 0;
    const { hook, before, guard } = await healing('unanswered', ({ request, response, method }, pass) => {
      const isFirst = method === 'PATCH' && request.url!.includes('webhookconfigurations') && ++patches === 1;
      if (isFirst) response.writeHead = () => new Writable({ write: (_chunk, _encoding, done) => done() }) as any;
      pass();
    });
    expect((await guard.stop('SIGHUP')).code).toBe(0);
    expect(await stored(cluster, hook)).toEqual(before);
    await refused(cluster, podObject('bare', 'unanswered'));
  });
});
