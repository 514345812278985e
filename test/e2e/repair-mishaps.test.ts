// What goes wrong around a repair or a heal while it is under way.
import { Writable } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import { afterEach, expect, it, onTestFinished } from 'vitest';
import { connect } from '../../src/kube/connect.ts';
import { fix } from '../../src/repair/fix.ts';
import { identifyCluster, Journal } from '../../src/repair/journal.ts';
import { describeCluster, eventually, podObject, scratchFolder, webhookFixture } from '../cluster/index.ts';
import { frontOf } from '../cluster/mock-servers.ts';
import { podHook, RECORD, startGuard, stored } from '../guarding.ts';
import { refused } from '../repairing.ts';

describeCluster('mishaps', (cluster) => {
  afterEach(() => cluster.reset());

  it('fix does not delete an orphan whose backend came back while it asked', async () => {
    const hook = webhookFixture({ name: 'returning' });
    await cluster.api.apply(hook.configuration);
    await refused(cluster, hook.sample);
    const client = connect({ kubeconfig: cluster.kubeconfig });
    onTestFinished(() => client.close());
    const journal = new Journal(scratchFolder(), await identifyCluster(client));
    const confirm = async () => {
      await cluster.api.apply(hook.backend);
      await Promise.all([cluster.waitForEndpoints(hook.service), sleep(2500)]);
      return true;
    };
    const { report } = await fix(
      { client, journal, confirm, timeoutMs: 30_000 },
      { names: ['returning'], failOpen: false },
    );
    expect(report.repairs).toMatchObject([{ state: 'failed', why: expect.stringContaining('no longer proven') }]);
    expect(await cluster.api.exists(hook.configuration)).toBe(true);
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
