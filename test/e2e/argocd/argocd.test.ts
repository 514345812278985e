// Real Argo CD delivers, and what the product says of it must be what then happens.
import { symlinkSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { afterEach, expect, it } from 'vitest';
import { Application, describeCluster, eventually, rule, webhookFixture } from '../../support/cluster/index.ts';
import { scratchFolder } from '../../support/cluster/scratch.ts';
import { annotated, asHook, configMap } from '../../support/delivering.ts';
import { writeChart, writeManifests } from '../../support/generated-charts.ts';
import { example } from '../../support/incidents/stage.ts';
import { productPath, runProductJson } from '../../support/product.ts';

const IGNORING = [{ group: '*', kind: '*', jqPathExpressions: ['.webhooks[]?.clientConfig.caBundle'] }];
const inWave = (object, wave: number) => annotated(object, { 'argocd.argoproj.io/sync-wave': String(wave) });

const plugin = { folder: resolve('integrations/argocd'), bin: scratchFolder() };

describeCluster('under real Argo CD', { argocd: { plugin } }, (cluster) => {
  const home = scratchFolder();
  let application: Application;

  afterEach(async () => {
    await application.delete({ cascade: false });
    await cluster.reset();
  });

  async function prepare(name: string, options = {}) {
    const fixture = webhookFixture({ name, ...options });
    await cluster.createNamespace(name);
    application = new Application(cluster, name);
    return { ...fixture, backend: fixture.backend.filter(({ kind }) => kind !== 'Namespace') };
  }

  async function deliver(objects: any[], { prune = false, ...spec }: any = {}) {
    await application.point(writeManifests(objects), spec);
    const { status } = await application.sync({ prune });
    // A sync does not wait for its last wave.
    const service = objects.find(({ kind }) => kind === 'Service');
    if (status.operationState.phase === 'Succeeded') await cluster.waitForEndpoints(service);
    return status;
  }

  async function run(...args: string[]) {
    const { json, code } = await runProductJson(args, { kubeconfig: cluster.kubeconfig, home, programs: ['helm3'] });
    const findings = json.findings.filter(({ severity }) => severity !== 'info');
    return { ...json, code, findings, rules: findings.map((finding) => finding.rule) };
  }

  it('follows a configuration that leaves Git: waits for it, plans its pruning, reports it and removes it', async () => {
    const { backend, configuration } = await prepare('dropped');
    await deliver([...backend, configuration]);
    expect(await run('wait', '--release', 'dropped')).toMatchObject({ code: 0, callouts: [{ state: 'answering' }] });
    expect(await run('scan')).toMatchObject({ findings: [], unknown: [] });

    expect((await deliver(backend)).sync.status).toBe('OutOfSync');
    const deletion = expect.objectContaining({
      object: expect.objectContaining({ kind: configuration.kind }),
      action: 'delete',
    });
    for (const end of [['--uninstall'], ['--prune', '--to', writeManifests(backend)]]) {
      expect(await run('plan', '--release', 'dropped', ...end)).toMatchObject({
        findings: [],
        changes: expect.arrayContaining([deletion]),
      });
    }
    const evidence = [expect.stringContaining('requiring pruning'), expect.stringContaining('pruning is off')];
    expect((await run('scan')).findings).toMatchObject([
      { rule: 'orphaned-webhook', owner: { tool: 'argocd', name: 'dropped' }, evidence },
    ]);

    expect((await run('fix', 'dropped', '--yes')).repairs).toMatchObject([{ state: 'verified' }]);
    expect((await application.refresh()).status.sync.status).toBe('Synced');
  });

  it('takes nothing for an orphan while the source cannot be rendered, though all is marked for pruning', async () => {
    const { backend, configuration } = await prepare('unrendered');
    await deliver([...backend, configuration]);
    const { status } = await application.point(writeManifests(backend), { source: { path: 'missing' } });
    expect(status.resources).toContainEqual(
      expect.objectContaining({ kind: configuration.kind, requiresPruning: true }),
    );
    expect(await run('scan')).toMatchObject({
      findings: [],
      unknown: [{ why: expect.stringContaining('ComparisonError') }],
    });
  });

  it('holds a hook for as long as it runs, and then calls it an orphan', async () => {
    const { backend, configuration } = await prepare('hooked');
    await deliver([...backend, asHook(configuration, 'post-install,post-upgrade')]);
    expect((await run('scan')).findings).toEqual([]);
    expect((await deliver(backend, { prune: true })).sync.status).toBe('Synced');
    expect((await run('scan')).findings).toMatchObject([
      { rule: 'orphaned-webhook', evidence: expect.arrayContaining([expect.stringContaining('it is a hook')]) },
    ]);
  });

  it.each([
    { name: 'plain', rules: ['field-conflict'] },
    { name: 'ignoring', ignoreDifferences: IGNORING, rules: ['field-conflict'] },
    { name: 'respecting', ignoreDifferences: IGNORING, option: 'RespectIgnoreDifferences=true', rules: [] },
    { name: 'server-side', option: 'ServerSideApply=true', rules: ['field-conflict'], isUnseen: true },
  ])(
    'says whether a sync overwrites an injected bundle: $name',
    async ({ name, option, rules, isUnseen, ignoreDifferences }) => {
      const { backend, configuration, webhook, caBundle } = await prepare(name);
      webhook.clientConfig.caBundle = 'Cg==';
      await deliver([...backend, configuration], {
        ignoreDifferences,
        syncPolicy: { syncOptions: option && [option] },
      });
      const injection = [{ op: 'add', path: '/webhooks/0/clientConfig/caBundle', value: caBundle }];
      await cluster.api.patch(`${await cluster.api.pathOf(configuration)}?fieldManager=injector`, injection, 'json');
      await eventually(
        async () => (await application.refresh()).status.sync.status === (ignoreDifferences ? 'Synced' : 'OutOfSync'),
      );

      const unknown = isUnseen ? [{ what: expect.stringContaining('overwrites the caBundle') }] : [];
      expect(await run('scan')).toMatchObject({ rules: isUnseen ? [] : rules, unknown });
      expect((await run('plan', '--release', name, '--to', writeManifests([...backend, configuration]))).rules).toEqual(
        rules,
      );
      await application.sync();
      const { webhooks } = await cluster.api.get(configuration);
      expect(webhooks[0].clientConfig.caBundle).toBe(rules.length > 0 ? 'Cg==' : caBundle);
    },
  );

  it('sees a repeated hook and a certificate that each render makes anew, and explains the warning', async () => {
    await prepare('verifier');
    await application.point(example('restart-deadlock', 'broken'));
    await application.sync();
    expect((await run('scan', '--ignore', 'restart-deadlock')).rules).toEqual(['duplicate-resource']);
    const { status } = await application.refresh('hard');
    expect(status.sync.status).toBe('OutOfSync');
    expect((await run('scan', '--ignore', 'restart-deadlock')).rules.sort()).toEqual([
      'duplicate-resource',
      'unstable-certificate',
    ]);
    expect((await run('explain', status.conditions[0].message)).rules).toEqual(['duplicate-resource']);
  });

  it('breaks a deadlock in a way that self-heal and a further sync leave in place', async () => {
    const { backend, configuration, service, pods } = await prepare('looping', { rules: [rule(['pods'])] });
    const objects = [...backend, inWave(configuration, 1)];
    await application.point(writeManifests(objects), { syncPolicy: { automated: { selfHeal: true } } });
    await application.synced();
    await cluster.coldStart();
    await cluster.waitForEndpoints(service, false);
    await eventually(async () =>
      expect((await run('scan')).findings).toMatchObject([{ rule: 'restart-deadlock', active: true }]),
    );

    expect((await run('fix', '--yes')).repairs).toMatchObject([
      { state: 'verified', notes: expect.arrayContaining([expect.stringContaining('self-heal')]) },
    ]);
    expect((await application.sync()).status.sync.status).toBe('Synced');
    await cluster.coldStart();
    await cluster.waitForPods(pods);
  });

  it.each([
    { name: 'too-early', waves: [2, 0, 1], severity: ['error'], phase: 'Failed' },
    { name: 'in-turn', waves: [0, 1, 2], severity: [], phase: 'Succeeded' },
  ])('predicts whether a write gets past its own webhook: $name', async ({ name, waves, severity, phase }) => {
    const { backend, configuration, sample } = await prepare(name);
    const checked = { ...sample, metadata: { ...sample.metadata, namespace: name } };
    const objects = [backend, [configuration], [checked]].flatMap((part, index) =>
      part.map((object) => inWave(object, waves[index]!)),
    );
    const { findings } = await run('lint', writeManifests(objects), '--via', 'argocd');
    expect(findings).toMatchObject(severity.map((each) => ({ rule: 'startup-race', severity: each })));
    expect((await deliver(objects)).operationState.phase).toBe(phase);
  });

  it('hardens a chart as a plugin, so that it survives a restart', async () => {
    symlinkSync(await productPath(), join(plugin.bin, 'webhook-doctor'));
    const { service } = await prepare('hardened');
    await application.point(example('restart-deadlock', 'broken'), { source: { plugin: { name: 'webhook-doctor' } } });
    const { status } = await application.sync();
    expect(status).toMatchObject({ operationState: { phase: 'Succeeded' } });
    expect(status.conditions ?? []).toEqual([]);
    await cluster.waitForEndpoints(service);
    expect(await run('scan', '-n', 'hardened')).toMatchObject({ findings: [], callouts: [{ state: 'answering' }] });
    await cluster.coldStart();
    await cluster.waitForPods({ namespace: 'hardened' }, 2);
  });

  it("renders a chart with the Application's release name and namespace", async () => {
    await prepare('renamed');
    const named = configMap('{{ .Release.Name }}-in-{{ .Release.Namespace }}', 'a', 'default');
    const chart = writeChart({ templates: [named] });
    await application.point(chart, { source: { helm: { releaseName: 'other' } } });
    await application.sync();
    expect((await run('plan', '--release', 'renamed', '--to', chart)).changes).toMatchObject([
      { object: { name: 'other-in-renamed' }, action: 'unchanged' },
    ]);
  });

  // Last, since it changes the installation.
  it('finds the owner where objects are tracked by label', async () => {
    const data = { 'application.resourceTrackingMethod': 'label' };
    await cluster.api.patch('/api/v1/namespaces/argocd/configmaps/argocd-cm', { data });
    const { backend, configuration } = await prepare('labelled');
    await deliver([...backend, configuration]);
    expect((await cluster.api.get(configuration)).metadata.labels).toEqual({
      'app.kubernetes.io/instance': 'labelled',
    });
    expect((await run('scan')).findings).toEqual([]);
    await deliver(backend);
    expect((await run('scan')).findings).toMatchObject([
      { rule: 'orphaned-webhook', owner: { tool: 'argocd', name: 'labelled' } },
    ]);
  });
});
