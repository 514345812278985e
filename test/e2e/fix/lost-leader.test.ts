// A webhook on Leases takes the controller manager down with it, and then nothing creates the webhook's pods.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterEach, expect, it, onTestFinished } from 'vitest';
import { describeCluster, eventually, podObject, rule } from '../../support/cluster/index.ts';
import { podHook, stored } from '../../support/guarding.ts';
import { runProduct } from '../../support/product.ts';
import { admitted, chartOf, operator } from '../../support/repairing.ts';
import { startWriteProxy } from '../../support/write-proxy.ts';

const LEASES = rule(['leases'], ['CREATE', 'UPDATE'], ['coordination.k8s.io']);
const LEADER = '/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/kube-controller-manager';

describeCluster('with a leader that needs its Lease', { electsLeader: true, programs: ['helm4'] }, (cluster) => {
  afterEach(() => cluster.reset());

  const losses = () =>
    readFileSync(join(cluster.folder, 'kube-controller-manager.log'), 'utf8').split('leaderelection lost').length;

  async function lockOut(name: string) {
    const hook = podHook(name, [name, 'kube-system'], { rules: [rule(['pods']), LEASES] });
    await cluster.install(hook);
    const before = await stored(cluster, hook);
    const earlier = losses();
    await cluster.coldStart();
    await eventually(() => losses() > earlier);
    expect(await cluster.pods(hook.pods)).toEqual([]);
    return { hook, before };
  }

  it('fix brings back a lost leader, and the backend', async () => {
    await lockOut('fixed');
    await operator(cluster).fixes(['exclude-control-plane', 'exempt-pods']);
    await admitted(cluster, podObject('app', 'fixed'));
  });

  it('the guard does too, and then restores the configuration', async () => {
    const { hook, before } = await lockOut('healed');
    const flags = ['--once', '--heal', '--grace', '0', '--heal-timeout', '1m'];
    const { code, stderr } = await runProduct(['guard', ...flags], { kubeconfig: cluster.kubeconfig });
    expect({ code, stderr }).toEqual({ code: 0, stderr: expect.stringContaining('"healed"') });
    expect(await stored(cluster, hook)).toEqual(before);
    await admitted(cluster, podObject('app', 'healed'));
  });

  it("fix keeps the leader while it replaces the webhook's only pod", async () => {
    const container = { envFrom: [{ configMapRef: { name: 'settings' } }] };
    const hook = podHook('rolled', ['kube-system'], { rules: [LEASES], container });
    hook.workload.spec.strategy = { type: 'Recreate' };
    const deliver = (mode: string) => {
      const settings = { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'settings' }, data: { mode } };
      const chart = chartOf(...hook.backend, settings);
      return cluster.helm4(['upgrade', '--install', 'rolled', chart, '-n', 'rolled', '--create-namespace']);
    };
    await deliver('audit');
    await cluster.waitForEndpoints(hook.service);
    await cluster.api.apply(hook.configuration);
    const [old] = await cluster.pods(hook.pods);
    await cluster.outliveStart(hook.pods);
    await deliver('enforce');
    const before = await stored(cluster, hook);
    const proxy = await startWriteProxy(cluster);
    onTestFinished(proxy.close);
    proxy.intercept = async ({ path, isDryRun }) => {
      if (path.includes('/deployments/') && !isDryRun) await cluster.setBehaviour(hook.pods, { state: 'never-ready' });
    };

    const startSlowly = async () => {
      await eventually(async () =>
        (await cluster.pods(hook.pods)).some(({ metadata }) => metadata.uid !== old.metadata.uid),
      );
      const downAt = Date.now();
      await eventually(async () => Date.parse((await cluster.api.get(LEADER)).spec.renewTime) > downAt + 2000);
      await cluster.setBehaviour(hook.pods, {});
    };

    await Promise.all([operator(cluster, proxy.kubeconfig).fixes(['restart-pods']), startSlowly()]);
    expect((await stored(cluster, hook)).webhooks).toEqual(before.webhooks);
  });
});
