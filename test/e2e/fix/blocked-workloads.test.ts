import { afterEach, expect, it } from 'vitest';
import {
  base64,
  createCa,
  describeCluster,
  eventually,
  podObject,
  rule,
  webhookFixture,
  workloadObject,
} from '../../support/cluster/index.ts';
import { contentsOf, operator, refused } from '../../support/repairing.ts';
import { startWriteProxy } from '../../support/write-proxy.ts';

// A controller waits 5 ms after its first failure, and twice as long after each further one.
const TRIES_UNTIL_SECONDS = 10;
const MORE_UNTIL_MINUTES = 6;

describeCluster('fix, for the workloads behind a webhook', (cluster) => {
  afterEach(() => cluster.reset());

  function podHook(name: string, namespace: string) {
    const namespaceSelector = { matchLabels: { 'kubernetes.io/metadata.name': namespace } };
    return webhookFixture({ name, rules: [rule(['pods'])], webhook: { namespaceSelector } });
  }

  async function installUntrusted(hook: ReturnType<typeof podHook>) {
    hook.webhook.clientConfig.caBundle = base64(createCa().cert);
    await cluster.install(hook);
  }

  /** Returns once the controller of the one object of this kind will not try again for minutes. */
  async function buildBackOff(namespace: string, kind: string) {
    const events = `/api/v1/namespaces/${namespace}/events?fieldSelector=reason=FailedCreate,involvedObject.kind=${kind}`;
    const tried = (least: number) =>
      eventually(async () => {
        const tries = (await cluster.api.list(events)).reduce((sum, { count }) => sum + count, 0);
        return tries >= least && tries;
      });
    const before = await tried(TRIES_UNTIL_SECONDS);
    const [maker] = await cluster.api.list(`/apis/apps/v1/namespaces/${namespace}/${kind.toLowerCase()}s`);
    for (let more = 1; more <= MORE_UNTIL_MINUTES; more++) {
      await cluster.api.patch(maker, { metadata: { annotations: { more: String(more) } } });
      await tried(before + more);
    }
    // The retry that was already due stays so.
    await tried(before + MORE_UNTIL_MINUTES + 1);
  }

  async function strand(namespace: string, ...kinds: ('Deployment' | 'StatefulSet' | 'DaemonSet')[]) {
    await cluster.createNamespace(namespace);
    await refused(cluster, podObject('app', namespace));
    const apps = kinds.map((workloadKind) =>
      workloadObject({ name: workloadKind.toLowerCase(), namespace, workloadKind }),
    );
    await cluster.api.apply(apps);
    await Promise.all(apps.map(({ kind }) => buildBackOff(namespace, kind === 'Deployment' ? 'ReplicaSet' : kind)));
    return apps;
  }

  const podsIn = (namespace: string) => cluster.api.list(`/api/v1/namespaces/${namespace}/pods`);

  it('wakes each kind once both webhooks in its way are repaired, and leaves no trace', async () => {
    await installUntrusted(podHook('untrusted', 'shop'));
    await cluster.api.apply(podHook('orphan', 'shop').configuration);
    const apps = await strand('shop', 'Deployment', 'StatefulSet', 'DaemonSet');
    const before = await contentsOf(cluster, ...apps);
    const user = operator(cluster);

    expect((await user.text('fix', 'orphan', 'untrusted')).stdout).toMatch(
      /@ wake the controllers of .*Deployment shop\/deployment/,
    );
    await user.fixes(['delete-orphan', 'set-ca-bundle'], 'orphan', 'untrusted');
    expect(new Set((await podsIn('shop')).map(({ metadata }) => metadata.labels.app)).size).toBe(3);
    expect(await contentsOf(cluster, ...apps)).toEqual(before);
    expect((await user.json('scan')).stdout).not.toContain('cannot create pods');
  });

  it('wakes them after failing open, and prints an undo that names the cluster', async () => {
    await installUntrusted(podHook('opened', 'till'));
    await strand('till', 'Deployment');
    const user = operator(cluster);
    const context = (await cluster.kubectl(['config', 'current-context'])).stdout.trim();
    const choice = ['--kubeconfig', cluster.kubeconfig, '--context', context];

    const { stdout } = await user.text('fix', 'opened', '--fail-open', '--yes', ...choice);
    expect(await podsIn('till')).toHaveLength(1);
    const [, ...pasted] = stdout.trim().split('\n').at(-1)!.trim().split(' ');
    expect(pasted.slice(0, 5), stdout).toEqual([...choice, 'undo']);
    expect((await user.text(...pasted, '--yes')).code).toBe(0);
    expect((await user.text('undo', 'mistyped', ...choice)).stderr).toContain(`${choice.join(' ')} undo --list`);
  });

  it('verifies the repair though no wake gets through, and a scan then shows no fault', async () => {
    await installUntrusted(podHook('modest', 'depot'));
    await strand('depot', 'Deployment');
    const proxy = await startWriteProxy(cluster);
    let dropped = 0;
    proxy.intercept = ({ path }) => (path.includes('/replicasets/') && ++dropped ? 'drop' : undefined);
    const user = operator(cluster, proxy.kubeconfig);

    await user.fixes(['set-ca-bundle']);
    expect(dropped).toBeGreaterThan(0);
    const { code, stdout } = await user.json('scan');
    expect(code).toBe(0);
    expect(stdout).not.toContain('cannot create pods');
    proxy.close();
  });
});
