// A webhook on Leases takes the controller manager down with it, and then nothing creates the webhook's pods.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterEach, expect, it } from 'vitest';
import { describeCluster, eventually, podObject, rule } from '../cluster/index.ts';
import { podHook, stored } from '../guarding.ts';
import { runProduct } from '../product.ts';
import { admitted, operator } from '../repairing.ts';

describeCluster('once the leader has lost its Lease', { electsLeader: true }, (cluster) => {
  afterEach(() => cluster.reset());

  const losses = () =>
    readFileSync(join(cluster.folder, 'kube-controller-manager.log'), 'utf8').split('leaderelection lost').length;

  async function lockOut(name: string) {
    const rules = [rule(['pods']), rule(['leases'], ['CREATE', 'UPDATE'], ['coordination.k8s.io'])];
    const hook = podHook(name, [name, 'kube-system'], { rules });
    await cluster.install(hook);
    const before = await stored(cluster, hook);
    const earlier = losses();
    await cluster.coldStart();
    await eventually(() => losses() > earlier);
    expect(await cluster.pods(hook.pods)).toEqual([]);
    return { hook, before };
  }

  it('fix brings back the leader and the backend', async () => {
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
});
