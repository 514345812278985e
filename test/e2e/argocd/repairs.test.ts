// The commands that write, against the self-heal of real Argo CD.
import { loadAll } from 'js-yaml';
import { expect, it } from 'vitest';
import {
  Application,
  createCa,
  describeCluster,
  eventually,
  issueCertificate,
  webhookFixture,
} from '../../support/cluster/index.ts';
import { folderWith } from '../../support/folder-with.ts';
import { writeManifests } from '../../support/generated-charts.ts';
import { CHART, podHook } from '../../support/guarding.ts';
import { productCommand, runProduct } from '../../support/product.ts';
import { contentsOf, killAt, operator, refused } from '../../support/repairing.ts';
import { startWriteProxy } from '../../support/write-proxy.ts';

const CLIENT_SIDE = { automated: { selfHeal: true } };
const SERVER_SIDE = { ...CLIENT_SIDE, syncOptions: ['ServerSideApply=true'] };
const NAME = 'app.kubernetes.io/name';
const DAY = 86_400_000;

describeCluster('repairs under real Argo CD', { argocd: true, programs: ['kubectl'] }, (cluster) => {
  async function deliver(fixture, syncPolicy: any, spec = {}) {
    const { name } = fixture.configuration.metadata;
    const objects = fixture.objects.filter(({ kind }) => kind !== 'Namespace');
    await cluster.createNamespace(name);
    const application = new Application(cluster, name);
    await application.point(writeManifests(objects), { syncPolicy, ...spec });
    await (syncPolicy.automated ? application.synced() : application.sync());
    await cluster.waitForEndpoints(fixture.service);
    await application.inSync();
    return { application, objects };
  }

  /** Runs `fix`, and lets Argo CD react to its change before it goes on. */
  async function fixWhile(reaction: () => Promise<unknown>, ...args: string[]) {
    const proxy = await startWriteProxy(cluster);
    proxy.intercept = async ({ body }, moment) => {
      if (moment === 'after' && body?.metadata?.managedFields) await reaction();
    };
    const user = operator(cluster, proxy.kubeconfig);
    const result = await user.json('fix', '--yes', ...args).finally(proxy.close);
    user.options.kubeconfig = cluster.kubeconfig;
    return { ...result, user };
  }

  // Each has a webhook of its own, and spends most of its time waiting for Argo CD.
  it.concurrent('gates a sync with the Job that wait prints', async () => {
    const hook = webhookFixture({ name: 'gated' });
    const { application, objects } = await deliver(hook, {});
    await cluster.setBehaviour(
      { namespace: 'gated', labels: { [NAME]: 'webhook-doctor-wait' } },
      { command: await productCommand() },
    );
    const syncWaiting = async (timeout: string) => {
      const flags = ['-n', 'gated', '--print-job', '--image', 'registry.example/doctor:1', '--timeout', timeout];
      const { stdout } = await runProduct(['wait', '-f', writeManifests(objects), ...flags]);
      await application.point(writeManifests([...objects, ...loadAll(stdout).filter(Boolean)]));
      return (await application.sync()).status.operationState.phase;
    };
    expect(await syncWaiting('1m')).toBe('Succeeded');
    const expectNoRole = () =>
      eventually(async () =>
        expect(await cluster.api.list('/apis/rbac.authorization.k8s.io/v1/namespaces/gated/roles')).toEqual([]),
      );
    await expectNoRole();
    await cluster.setBehaviour(hook.pods, { answer: 404 });
    expect(await syncWaiting('0')).toBe('Failed');
    await expectNoRole();
    expect(await cluster.api.list('/apis/batch/v1/namespaces/gated/jobs')).toHaveLength(1);
  });

  it.concurrent('says that self-heal has closed a webhook again, and takes back the annotation that stays', async () => {
    const hook = webhookFixture({
      name: 'closed',
      behaviour: { listening: false },
      webhook: { failurePolicy: 'Fail' },
    });
    await deliver(hook, SERVER_SIDE);
    const before = await contentsOf(cluster, hook.configuration);
    const isClosed = async () => (await cluster.api.get(hook.configuration)).webhooks[0].failurePolicy === 'Fail';

    const { code, json, user } = await fixWhile(() => eventually(isClosed), 'closed', '--fail-open');
    expect(json.repairs).toMatchObject([{ state: 'failed', why: expect.stringContaining('by "argocd-controller"') }]);
    expect(code).toBe(1);
    expect((await cluster.api.get(hook.configuration)).metadata.annotations).toHaveProperty('webhook-doctor/fail-open');
    const { findings } = (await user.json('scan')).json;
    expect(findings.filter(({ object, severity }) => object.name === 'closed' && severity !== 'info')).toMatchObject([
      { rule: 'backend-unreachable', severity: 'error' },
    ]);
    await user.undoes();
    expect(await contentsOf(cluster, hook.configuration)).toEqual(before);
  });

  it.concurrent('verifies a change to a field that Git does not set', async () => {
    const hook = webhookFixture({ name: 'unset', behaviour: { listening: false } });
    delete hook.webhook.failurePolicy;
    const { application } = await deliver(hook, SERVER_SIDE);
    const { json } = await fixWhile(() => application.refresh(), 'unset', '--fail-open');
    expect(json.repairs).toMatchObject([{ state: 'verified' }]);
  });

  it.concurrent('does not verify what a paused self-heal has yet to revert, and prints a patch that lasts', async () => {
    const hook = webhookFixture({ name: 'late' });
    hook.webhook.clientConfig.service.port = 8443;
    const { application, objects } = await deliver(hook, CLIENT_SIDE);
    await application.backOff();

    const noticed = () => eventually(async () => (await application.refresh()).status.sync.status === 'OutOfSync');
    const { code, json, user } = await fixWhile(noticed, 'late');
    expect(json.repairs).toMatchObject([{ state: 'failed', why: expect.stringContaining('will be reverted') }]);
    expect(code).toBe(1);
    await application.sync();
    await refused(cluster, hook.sample);

    const kustomization = folderWith({
      'kustomization.yaml': 'resources: [all.yaml]\npatches: [{ path: patch.yaml }]\n',
      'all.yaml': objects.map((object) => JSON.stringify(object)).join('\n---\n'),
      'patch.yaml': json.repairs[0].patch,
    });
    await application.point(
      writeManifests(loadAll((await cluster.kubectl(['kustomize', kustomization])).stdout) as any[]),
    );
    await application.synced();
    await eventually(() => cluster.api.create(hook.sample, { dryRun: true }));
    expect((await user.text('undo')).stdout).toMatch(/If its patch was committed/);
  });

  it.concurrent('does not verify it either when it resumes a fix that was killed', async () => {
    const hook = webhookFixture({ name: 'resumed' });
    hook.webhook.clientConfig.service.port = 8443;
    const { application } = await deliver(hook, CLIENT_SIDE);
    await application.backOff();
    const user = operator(cluster);
    const proxy = await startWriteProxy(cluster);
    expect(await killAt(proxy, user, ['fix', 'resumed'], 1, 'after').finally(proxy.close)).toBe(true);
    await eventually(async () => (await application.refresh()).status.sync.status === 'OutOfSync');

    const { json } = await user.json('fix', 'resumed', '--yes');
    expect(json.repairs).toMatchObject([{ state: 'applied', why: expect.stringContaining('may be reverted') }]);
    await user.undoes();
  });

  function expiring(name: string) {
    const ca = createCa();
    const notAfter = new Date(Date.now() + 2 * DAY);
    const notBefore = new Date(Date.now() - 300 * DAY);
    return webhookFixture({
      name,
      ca,
      certificate: issueCertificate(ca, { names: [`${name}.${name}.svc`], notBefore, notAfter }),
    });
  }

  it.concurrent.each([
    { name: 'client-side', syncPolicy: CLIENT_SIDE },
    { name: 'server-side', syncPolicy: SERVER_SIDE },
  ])(
    'leaves a working certificate that self-heal would write back under the new pods: $name',
    async ({ name, syncPolicy }) => {
      const hook = expiring(name);
      await deliver(hook, syncPolicy);
      const { json } = await operator(cluster).leavesAlone(name);
      expect(json.findings).toMatchObject([{ remedy: expect.stringContaining('self-heal') }]);
    },
  );

  it.concurrent('reissues a certificate that self-heal ignores, and undoes that after a sync has written the old one back', async () => {
    const hook = expiring('ignored');
    const ignoreDifferences = [
      { kind: 'Secret', jsonPointers: ['/data'] },
      { group: '*', kind: '*', jqPathExpressions: ['.webhooks[]?.clientConfig.caBundle'] },
    ];
    const { application } = await deliver(hook, CLIENT_SIDE, { ignoreDifferences });
    const before = await contentsOf(cluster, hook.configuration, hook.secret, hook.workload);
    const user = operator(cluster);
    const { json } = await user.fixes(['reissue-certificate'], 'ignored');
    expect(json.repairs[0].notes).toContainEqual(expect.stringContaining('until they are restarted'));

    await application.sync();
    await refused(cluster, hook.sample, 'unknown authority');
    await user.undoes();
    await eventually(() => cluster.api.create(hook.sample, { dryRun: true }));
    expect(await contentsOf(cluster, hook.configuration, hook.secret, hook.workload)).toEqual(before);
  });

  // Last and alone, since it stops every pod.
  it('heals a cold start with a guard that Argo CD delivers, whose deletion leaves no exemption and no account', async () => {
    const hooks = ['left', 'right'].map((name) => podHook(name, [name, 'guard']));
    const configurations = hooks.map(({ configuration }) => configuration);
    for (const { metadata } of configurations) metadata.annotations['argocd.argoproj.io/sync-wave'] = '1';
    const delivered = await Promise.all([deliver(hooks[0], CLIENT_SIDE), deliver(hooks[1], SERVER_SIDE)]);
    const contents = () =>
      Promise.all(
        configurations.map(async (one) => {
          const { metadata, webhooks } = await cluster.api.get(one);
          return { annotations: metadata.annotations, webhooks };
        }),
      );
    const asInGit = await contents();

    await cluster.createNamespace('guard');
    await cluster.setBehaviour(
      { namespace: 'guard', labels: { [NAME]: 'webhook-doctor' } },
      { command: await productCommand() },
    );
    const guard = new Application(cluster, 'guard');
    const helm = { valuesObject: { heal: { enabled: true, grace: '1s' } } };
    await guard.point(CHART, { syncPolicy: CLIENT_SIDE, source: { helm } });
    await guard.synced();
    await cluster.waitForPods({ namespace: 'guard' });
    await eventually(async () => (await contents()).every(({ webhooks }) => webhooks[0].matchConditions));
    const guarded = await contents();
    await Promise.all(delivered.map(({ application }) => application.sync()));
    expect(await contents()).toEqual(guarded);

    await cluster.coldStart();
    for (const { pods } of hooks) await cluster.waitForPods(pods);
    await eventually(async () => expect(await contents()).toEqual(guarded));
    await Promise.all(delivered.map(({ application }) => application.inSync()));

    await guard.delete();
    expect(await contents()).toEqual(asInGit);
    const kinds = 'job,serviceaccount,clusterrole,clusterrolebinding';
    const { stdout } = await cluster.kubectl(['get', kinds, '-n', 'guard', '-o', 'name']);
    expect(stdout).not.toContain('doctor');
  });
});
