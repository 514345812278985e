import { afterAll, afterEach, beforeAll, expect, it } from 'vitest';
import {
  describeCluster,
  eventually,
  type Manifest,
  podObject,
  rule,
  webhookFixture,
} from '../../support/cluster/index.ts';
import { admitted, contentsOf, killAt, operator, refused } from '../../support/repairing.ts';
import { startWriteProxy, type WriteProxy } from '../../support/write-proxy.ts';

describeCluster('fix and undo, killed at each write', (cluster) => {
  let proxy: WriteProxy;

  beforeAll(async () => {
    proxy = await startWriteProxy(cluster);
  });
  afterAll(() => proxy.close());
  afterEach(() => cluster.reset());

  /** The same through kubectl, so that no controller is suspected of owning them. */
  function deliver(...objects: Manifest[]) {
    return cluster.kubectl(['apply', '--server-side', '-f', '-'], {
      input: objects.map((object) => JSON.stringify(object)).join('\n'),
    });
  }

  it('undo restores all that a killed fix had done, also if it is killed itself', async () => {
    const hook = webhookFixture({ name: 'old', certificate: 'expired' });
    const orphan = webhookFixture({ name: 'orphan' });
    await cluster.api.apply(hook.backend);
    await cluster.waitForEndpoints(hook.service);
    await deliver(hook.configuration, orphan.configuration);
    const objects = [hook.configuration, hook.secret, hook.workload, orphan.configuration];
    const before = await contentsOf(cluster, ...objects);

    let nth = 0;
    for (let wasKilled = true; wasKilled; ) {
      const user = operator(cluster);
      await refused(cluster, hook.sample, 'expired');
      wasKilled = await killAt(proxy, user, ['fix', 'old', 'orphan'], ++nth, 'after');
      await killAt(proxy, user, ['undo'], Math.ceil(nth / 2), nth % 3 === 0 ? 'before' : 'after');
      expect((await user.text('undo', '--yes')).code, `killed at write ${nth}`).toBe(0);
      expect(await contentsOf(cluster, ...objects), `killed at write ${nth}`).toEqual(before);
    }
    // A delete, and four updates that each take two writes.
    expect(nth).toBeGreaterThan(9);
  });

  it('a second fix finishes a certificate, and one undo takes back both runs', async () => {
    const hook = webhookFixture({ name: 'resumed', certificate: 'expired' });
    await cluster.api.apply(hook.backend);
    await cluster.waitForEndpoints(hook.service);
    await deliver(hook.configuration);
    const objects = [hook.configuration, hook.secret, hook.workload];
    const before = await contentsOf(cluster, ...objects);
    await refused(cluster, hook.sample, 'expired');
    const user = operator(cluster);

    // The new key dies with a run that has not written the Secret, so the next one issues another, even with no name.
    expect(await killAt(proxy, user, ['fix', 'resumed'], 3, 'before')).toBe(true);
    expect(await killAt(proxy, user, ['fix'], 3, 'after')).toBe(true);
    const newKey = (await cluster.api.get(hook.secret)).data['tls.key'];
    expect(newKey).not.toBe(hook.secret.data['tls.key']);
    expect(user.journal()).not.toContain(newKey);
    // From there each run gets one write further than the last, and is first killed just short of it.
    let kills = 0;
    while (
      (await killAt(proxy, user, ['fix', 'resumed'], 1, 'before')) &&
      (await killAt(proxy, user, ['fix', 'resumed'], 1, 'after'))
    )
      kills++;
    expect(kills).toBeGreaterThanOrEqual(5);
    await admitted(cluster, hook.sample);
    const [configuration, secret] = (await contentsOf(cluster, ...objects)) as any[];
    expect(configuration.webhooks[0].clientConfig.caBundle).toBe(secret.data['ca.crt']);
    await user.undoes();
    expect(await contentsOf(cluster, ...objects)).toEqual(before);
  });

  async function selfBlocking(name: string) {
    const hook = webhookFixture({
      name,
      workloadKind: 'StatefulSet',
      rules: [rule(['pods']), rule(['*/*'], ['*'], ['apps'])],
    });
    await cluster.api.apply(hook.backend);
    await cluster.waitForEndpoints(hook.service);
    await deliver(hook.configuration);
    const objects = [hook.configuration, hook.workload];
    return {
      hook,
      contents: () => contentsOf(cluster, ...objects),
      stored: async () => JSON.stringify(await Promise.all(objects.map((object) => cluster.api.get(object)))),
    };
  }

  it.each(['fix', 'undo'])(
    '%s cleans up after a fix of a deadlock that was killed at any write',
    async (verb) => {
      const { hook, contents, stored } = await selfBlocking(`stuck-${verb}`);
      const before = await contents();
      let leftOpen = 0;
      let killedWaking = 0;

      let nth = 0;
      for (let wasKilled = true; wasKilled; ) {
        // The webhook refuses its own replacement, as after a cold start.
        await cluster.settle();
        for (const pod of await cluster.pods(hook.pods)) await cluster.api.delete(pod);
        await eventually(async () => (await cluster.pods(hook.pods)).length === 0);
        await refused(cluster, podObject('app'));
        const user = operator(cluster);
        wasKilled = await killAt(proxy, user, ['fix', hook.configuration.metadata.name], ++nth, 'after');
        if ((await stored()).includes('passage')) leftOpen++;
        if (wasKilled && proxy.writes.at(-1)?.path.includes('/status')) killedWaking++;
        if (verb === 'fix' && wasKilled) {
          await user.fixes(['exempt-pods'], hook.configuration.metadata.name);
          await admitted(cluster, podObject('app'));
          expect(await stored(), `killed at write ${nth}`).not.toMatch(/passage|WebhookDoctorWake/);
        }
        await user.undoes();
        expect(await contents(), `killed at write ${nth}`).toEqual(before);
        expect(await stored(), `killed at write ${nth}`).not.toContain('WebhookDoctorWake');
      }
      // The exemption, the passage and a wake take two writes each, and the closing one.
      expect(nth).toBeGreaterThan(7);
      expect(leftOpen).toBeGreaterThan(0);
      expect(killedWaking).toBeGreaterThan(0);
    },
    300_000,
  );
});
