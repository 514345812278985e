// The chart's values that change what the guard's pod can reach.
import { afterEach, beforeAll, expect, it } from 'vitest';
import { cniDaemonSet, describeCluster, eventually, namespaceObject } from '../../support/cluster/index.ts';
import { CHART, entriesIn, podHook, sampleOf, stored } from '../../support/guarding.ts';
import { productCommand } from '../../support/product.ts';

const GUARD = { namespace: 'guard', labels: { 'app.kubernetes.io/component': 'guard' } };

describeCluster("the guard's chart", { programs: ['helm4'] }, (cluster) => {
  beforeAll(() => cluster.createNamespace('guard'));
  afterEach(async () => {
    await cluster.reset();
    await cluster.helm4(['uninstall', 'doctor', '-n', 'guard', '--no-hooks', '--wait']);
    await eventually(async () => (await cluster.pods(GUARD)).length === 0);
  });

  async function install(values: string) {
    await cluster.setBehaviour(GUARD, { command: await productCommand() });
    await cluster.helm4(['install', 'doctor', CHART, '-n', 'guard', '--wait', '--set', values]);
  }

  const guardPod = async () => (await cluster.waitForPods(GUARD))[0];
  const logged = async (event?: string) => entriesIn((await cluster.podProcess(await guardPod())).logs, event);

  it('with probe.direct, reads a served certificate and reviews through the proxy, with no access to Secrets', async () => {
    // The role allows no dry run that reaches these.
    const hooks = [
      podHook('expired', ['nowhere'], { certificate: 'expired' }),
      podHook('moved', ['nowhere'], { behaviour: { paths: ['/elsewhere'] } }),
    ];
    await cluster.install(...hooks);
    await install('probe.enabled=true,probe.direct=true');
    await eventually(async () => {
      const { body } = await cluster.fetchFromPod(await guardPod(), 8080, '/metrics');
      const expiry = sampleOf(body, 'certificate_expiry_timestamp_seconds', '"expired"', '"serving"');
      expect(expiry).toBeLessThan(Date.now() / 1000);
      expect(sampleOf(body, 'findings', 'path-not-served')).toBe(1);
    });
  });

  it('with hostNetwork, starts before the network plugin and heals the webhook that blocks that', async () => {
    const plugin = { namespace: 'plumbing', labels: { app: 'wires' } };
    await cluster.api.apply(namespaceObject('plumbing'), cniDaemonSet('wires', 'plumbing'));
    await cluster.waitForPods(plugin, 2);
    await cluster.requireCni(plugin);
    const hook = podHook('upstairs', ['plumbing']);
    await cluster.install(hook);
    const before = await stored(cluster, hook);
    await install('heal.enabled=true,heal.grace=1s,hostNetwork=true,tolerations[0].operator=Exists');

    await cluster.coldStart();
    await cluster.waitForPods(hook.pods);
    await eventually(async () => expect(await logged('healed')).toHaveLength(1));
    expect(await logged('guard-blocked')).toEqual([]);
    expect(await stored(cluster, hook)).toEqual(before);
  });
});
