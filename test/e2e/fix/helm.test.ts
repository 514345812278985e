import { gunzipSync, gzipSync } from 'node:zlib';
import { expect, it } from 'vitest';
import {
  base64,
  createCa,
  describeCluster,
  type Manifest,
  podObject,
  webhookFixture,
} from '../../support/cluster/index.ts';
import { blockedUninstall } from '../../support/incidents/stage.ts';
import { admitted, chartOf, contentsOf, operator } from '../../support/repairing.ts';

describeCluster('fix, among Helm releases', { programs: ['helm3', 'helm4', 'kubectl'] }, (cluster) => {
  const deliver = (helm: 'helm3' | 'helm4', name: string, objects: Manifest[], options = {}) =>
    cluster[helm](['upgrade', '--install', name, chartOf(...objects), '-n', name, '--create-namespace'], options);

  /** Makes a revision read as if Helm had run on a machine whose clock is ahead. */
  async function postdate(name: string, revision: number, aheadMs: number) {
    const secret = await cluster.api.get(`/api/v1/namespaces/${name}/secrets/sh.helm.release.v1.${name}.v${revision}`);
    const release = JSON.parse(gunzipSync(Buffer.from(atob(secret.data.release), 'base64')).toString());
    release.info.last_deployed = new Date(Date.parse(release.info.last_deployed) + aheadMs).toISOString();
    await cluster.api.patch(secret, { data: { release: btoa(gzipSync(JSON.stringify(release)).toString('base64')) } });
  }

  it.each(['kept', 'undone'])('causes no conflict in a Helm 4 upgrade after repairs that are %s', async (fate) => {
    const hook = webhookFixture({ name: fate, certificate: 'expired' });
    const deaf = { ...hook.webhook, name: 'deaf.example.com', clientConfig: { url: 'https://10.244.200.1:1/' } };
    hook.configuration.webhooks.push(deaf);
    await deliver('helm4', fate, hook.objects);
    await cluster.waitForEndpoints(hook.service);
    const user = operator(cluster);

    const opened = await user.json('fix', 'deaf.example.com', '--fail-open', '--yes');
    expect(opened.json.repairs[0].notes.join()).toContain('The next upgrade of Helm release');
    await user.fixes(['reissue-certificate'], hook.webhook.name);
    if (fate === 'undone') for (const _fix of [1, 2]) await user.undoes();

    // The chart now changes every field that was repaired.
    const next = webhookFixture({ name: fate });
    next.configuration.webhooks.push({ ...deaf, failurePolicy: fate === 'undone' ? 'Ignore' : 'Fail' });
    next.workload.spec.template.metadata.annotations = { 'kubectl.kubernetes.io/restartedAt': 'never' };
    await deliver('helm4', fate, next.objects);
    expect((await cluster.api.get(hook.configuration)).webhooks).toMatchObject(next.configuration.webhooks);

    // Helm still owns what it did: an entry that the chart drops goes.
    next.configuration.webhooks.pop();
    await deliver('helm4', fate, next.objects);
    expect((await cluster.api.get(hook.configuration)).webhooks).toHaveLength(1);

    // The same edit by hand does conflict.
    await cluster.api.patch(
      hook.configuration,
      { webhooks: [{ name: hook.webhook.name, failurePolicy: 'Ignore' }] },
      'strategic',
    );
    expect((await deliver('helm4', fate, next.objects, { allowFailure: true })).stderr).toContain('conflict');
    await cluster.reset();
  });

  it('deletes an orphan that still answers only by name, and Helm 4 can take it over again after undo', async () => {
    const hook = webhookFixture({ name: 'kept-on' });
    hook.configuration.metadata.annotations = { 'helm.sh/resource-policy': 'keep' };
    await deliver('helm4', 'kept-on', hook.objects);
    await cluster.waitForEndpoints(hook.service);
    await deliver('helm4', 'kept-on', hook.backend);
    const { managedFields } = (await cluster.api.get(hook.configuration)).metadata;
    const user = operator(cluster);

    await user.leavesAlone();
    await user.fixes(['delete-orphan'], 'kept-on');
    await user.undoes();
    expect((await cluster.api.get(hook.configuration)).metadata.managedFields).toEqual(managedFields);
    hook.webhook.clientConfig.caBundle = base64(hook.ca.cert + createCa().cert);
    await deliver('helm4', 'kept-on', hook.objects);
    await admitted(cluster, hook.sample);
    await cluster.reset();
  });

  it('deletes the leftover hooks that block Helm, but no Secret, and restores a Job without running it', async () => {
    const hook = webhookFixture({ name: 'hooked' });
    const annotations = { 'helm.sh/hook': 'pre-install,pre-upgrade', 'helm.sh/hook-delete-policy': 'hook-failed' };
    const metadata = { name: 'setup', namespace: 'hooked', annotations };
    const account = { apiVersion: 'v1', kind: 'ServiceAccount', metadata };
    const secret = { apiVersion: 'v1', kind: 'Secret', metadata };
    const spec = {
      template: { spec: { restartPolicy: 'Never', containers: [{ name: 'main', image: 'registry.example/setup:1' }] } },
    };
    const job = { apiVersion: 'batch/v1', kind: 'Job', metadata, spec };
    await deliver('helm3', 'hooked', [...hook.objects, account, secret, job]);
    await cluster.waitForEndpoints(hook.service);
    const before = await contentsOf(cluster, account);
    const user = operator(cluster);
    const upgrade = async (...more: Manifest[]) =>
      (await deliver('helm3', 'hooked', [...hook.objects, account, job, ...more], { allowFailure: true })).stderr;

    // So far they are in nobody's way.
    expect((await user.leavesAlone()).code).toBe(0);
    expect(await upgrade(secret)).toContain('already exists');
    const { code, json } = await user.json('fix', '--yes');
    expect(json.repairs.map(({ object, state }: any) => `${object.kind} ${state}`).sort()).toEqual([
      'Job verified',
      'ServiceAccount verified',
    ]);
    expect({ code, left: json.findings }).toMatchObject({ code: 1, left: [{ object: { kind: 'Secret' } }] });
    await user.undoes();
    expect(await contentsOf(cluster, account)).toEqual(before);
    expect((await cluster.api.get(job)).spec.suspend).toBe(true);
    await cluster.remove(job, secret);
    expect(await upgrade()).toContain('already exists');

    await user.fixes(['delete-hook']);
    await deliver('helm3', 'hooked', [...hook.objects, account, job]);
    await cluster.helm3(['uninstall', 'hooked', '-n', 'hooked']);
  });

  it('deletes a hook that blocks an upgrade only by name while something uses it, or may', async () => {
    const hook = webhookFixture({ name: 'busy' });
    const annotations = { 'helm.sh/hook': 'pre-install,pre-upgrade', 'helm.sh/hook-delete-policy': 'hook-failed' };
    const rbac = 'rbac.authorization.k8s.io/v1';
    const hooks = [
      { apiVersion: rbac, kind: 'ClusterRole', metadata: { name: 'lent', annotations } },
      { apiVersion: 'v1', kind: 'ServiceAccount', metadata: { name: 'nightly', annotations } },
      { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'owning', namespace: 'busy', annotations } },
      { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'spare', annotations } },
    ];
    await deliver('helm3', 'busy', [...hook.objects, ...hooks]);
    await cluster.waitForEndpoints(hook.service);
    const spec = { ...podObject('task').spec, serviceAccountName: 'nightly', restartPolicy: 'Never' };
    const { uid } = (await cluster.api.get(hooks[2])).metadata;
    const ownerReferences = [{ apiVersion: 'v1', kind: 'ConfigMap', name: 'owning', uid }];
    await cluster.api.apply(
      {
        apiVersion: rbac,
        kind: 'RoleBinding',
        metadata: { name: 'borrower', namespace: 'default' },
        roleRef: { apiGroup: 'rbac.authorization.k8s.io', kind: 'ClusterRole', name: 'lent' },
      },
      {
        apiVersion: 'batch/v1',
        kind: 'CronJob',
        metadata: { name: 'task', namespace: 'busy' },
        spec: { schedule: '@daily', suspend: true, jobTemplate: { spec: { template: { spec } } } },
      },
      { apiVersion: 'v1', kind: 'LimitRange', metadata: { name: 'owned', namespace: 'busy', ownerReferences } },
    );
    const { stderr } = await deliver('helm3', 'busy', [...hook.objects, ...hooks], { allowFailure: true });
    expect(stderr).toContain('already exists');
    const remedies = ({ json }) => Object.fromEntries(json.findings.map(({ object, remedy }) => [object.name, remedy]));

    const narrow = await cluster.kubeconfigForUser('narrow', [
      { apiGroups: ['*'], resources: ['*'], verbs: ['get', 'create', 'delete'] },
      {
        apiGroups: ['', 'apps', 'admissionregistration.k8s.io', 'discovery.k8s.io'],
        resources: ['*'],
        verbs: ['list'],
      },
    ]);
    expect(remedies(await operator(cluster, narrow).leavesAlone()).spare).toMatch(/not confirmed.*forbidden/);

    const user = operator(cluster);
    const result = await user.json('fix', '--yes');
    expect(result.json.repairs).toMatchObject([{ object: { name: 'spare' }, state: 'verified' }]);
    expect(remedies(result)).toEqual({
      lent: expect.stringContaining('RoleBinding default/borrower uses it'),
      nightly: expect.stringContaining('CronJob busy/task uses it'),
      owning: expect.stringContaining('LimitRange busy/owned uses it'),
    });
    const { json } = await user.fixes(['delete-hook'], 'ServiceAccount/nightly');
    expect(json.repairs[0].notes[0]).toContain('CronJob busy/task uses it');
    await cluster.helm3(['uninstall', 'busy', '-n', 'busy']);
  });

  it('lets an uninstall that has stopped at its hooks go through', async () => {
    await blockedUninstall(cluster, 'leaver', 'broken');
    const { json } = await operator(cluster).fixes(['delete-hook']);
    expect(json.repairs).toHaveLength(3);
    await cluster.helm3(['uninstall', 'leaver', '-n', 'leaver']);
    await cluster.reset();
  });

  it.each([
    ['settings', 0],
    ['clock-ahead', 600_000],
  ])('rolls pods that run on settings from before an upgrade: %s', async (name, aheadMs) => {
    const hook = webhookFixture({ name, container: { envFrom: [{ configMapRef: { name: 'settings' } }] } });
    const settings = (mode: string) => ({
      apiVersion: 'v1',
      kind: 'ConfigMap',
      metadata: { name: 'settings', namespace: name },
      data: { mode },
    });
    await deliver('helm4', name, [...hook.objects, settings('audit')]);
    await cluster.waitForEndpoints(hook.service);
    const [old] = await cluster.pods(hook.pods);
    await cluster.outliveStart(hook.pods);
    await deliver('helm4', name, [...hook.objects, settings('enforce')]);
    if (aheadMs > 0) await postdate(name, 2, aheadMs);
    const before = await contentsOf(cluster, hook.workload);
    const user = operator(cluster);

    await user.fixes(['restart-pods']);
    expect((await cluster.readyPods(hook.pods)).map(({ metadata }) => metadata.name)).not.toContain(old.metadata.name);
    await user.leavesAlone();
    await user.undoes();
    expect(await contentsOf(cluster, hook.workload)).toEqual(before);
  });
});
