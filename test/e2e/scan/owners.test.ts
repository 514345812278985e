import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterEach, expect, it } from 'vitest';
import { loadLiveObjects, loadRelease } from '../../../src/io/cluster/owners/by-name.ts';
import { connect } from '../../../src/io/kube/connect.ts';
import { openDefinition } from '../../support/cluster/fixtures.ts';
import {
  APPLICATION_API,
  describeCluster,
  eventually,
  scratchFolder,
  webhookFixture,
} from '../../support/cluster/index.ts';
import {
  application,
  applyAs,
  FLUX,
  fluxLabels,
  kustomization,
  marked,
  resourceEntry,
  tracked,
} from '../../support/incidents/gitops.ts';
import { example } from '../../support/incidents/stage.ts';
import { runProduct, runProductJson } from '../../support/product.ts';
import { clockAhead } from '../../support/wrong-clock.ts';

const KEEP = { annotations: { 'helm.sh/resource-policy': 'keep' } };
const HOOK = { annotations: { 'helm.sh/hook': 'post-install,post-upgrade' } };

function chartOf(name: string, objects: object[]): string {
  const folder = scratchFolder();
  mkdirSync(join(folder, 'templates'));
  writeFileSync(join(folder, 'Chart.yaml'), `{ apiVersion: v2, name: ${name}, version: 1.0.0 }`);
  objects.forEach((object, index) => writeFileSync(join(folder, 'templates', `${index}.yaml`), JSON.stringify(object)));
  return folder;
}

describeCluster('owners', { programs: ['helm3', 'helm4', 'kubectl'] }, (cluster) => {
  afterEach(() => cluster.reset());

  async function scan(args: string[], kubeconfig = cluster.kubeconfig) {
    await cluster.settle();
    const { json } = await runProductJson(['scan', ...args], { kubeconfig });
    return {
      findings: json.findings.filter(({ severity }) => severity !== 'info'),
      unknown: JSON.stringify(json.unknown),
    };
  }

  async function release(helm: 'helm3' | 'helm4', fixture, more: object[], ...flags: string[]) {
    const { name } = fixture.namespace.metadata;
    const chart = chartOf(name, [fixture.secret, fixture.workload, fixture.service, ...more]);
    await cluster[helm](['upgrade', '--install', name, chart, '-n', name, '--create-namespace', ...flags]);
    await cluster.waitForEndpoints(fixture.service);
  }

  const orphan = (tool: string, name: string, evidence: string) => ({
    rule: 'orphaned-webhook',
    owner: { tool, name },
    evidence: expect.arrayContaining([expect.stringContaining(evidence)]),
  });

  it.each([
    ['helm3', 'kept', KEEP, 'resource-policy: keep'],
    ['helm4', 'hooked', HOOK, 'it is a hook'],
  ] as const)('finds what %s left behind as %s, and nothing before', async (helm, name, marks, why) => {
    const fixture = webhookFixture({ name });
    await release(helm, fixture, [marked(fixture.configuration, marks)]);
    expect(await scan(['-n', name])).toEqual({ findings: [], unknown: '[]' });
    await release(helm, fixture, []);
    expect((await scan(['-n', name])).findings).toMatchObject([{ ...orphan('helm', name, why), severity: 'warning' }]);
    await cluster.setBehaviour(fixture.pods, { paths: [] });
    expect((await scan(['-n', name])).findings).toMatchObject([
      { ...orphan('helm', name, 'revision 1'), severity: 'error' },
    ]);
  });

  it('finds what an uninstall left, at once', async () => {
    const fixture = webhookFixture({ name: 'removed' });
    await release('helm3', fixture, [marked(fixture.configuration, KEEP)]);
    await cluster.helm3(['uninstall', 'removed', '-n', 'removed']);
    await eventually(async () => (await cluster.api.list('/apis/apps/v1/namespaces/removed/replicasets')).length === 0);
    expect((await scan(['-n', 'removed'])).findings).toMatchObject([
      { ...orphan('helm', 'removed', 'does not exist'), severity: 'error' },
    ]);
  });

  it('reads two revisions, keeps no values, and says so when it may read none', async () => {
    const fixture = webhookFixture({ name: 'private' });
    const login = { apiVersion: 'v1', kind: 'Secret', metadata: { name: 'login' }, stringData: { password: 'canary' } };
    await release('helm3', fixture, [marked(fixture.configuration, KEEP)]);
    for (const round of [2, 3]) await release('helm3', fixture, [login], '--set', `password=canary${round}`);
    const reading = [
      { apiGroups: [''], resources: ['namespaces', 'services', 'pods'], verbs: ['get', 'list'] },
      {
        apiGroups: ['admissionregistration.k8s.io', 'apps', 'discovery.k8s.io'],
        resources: ['*'],
        verbs: ['get', 'list'],
      },
    ];
    const twoRevisions = [
      { apiGroups: [''], resources: ['secrets'], verbs: ['list'] },
      {
        apiGroups: [''],
        resources: ['secrets'],
        verbs: ['get'],
        resourceNames: [2, 3].map((number) => `sh.helm.release.v1.private.v${number}`),
      },
    ];
    const saved = join(scratchFolder(), 'saved.json');
    const live = await scan(
      ['-n', 'private', '--save', saved],
      await cluster.kubeconfigForUser('two', [...reading, ...twoRevisions]),
    );
    expect(live.findings).toMatchObject([orphan('helm', 'private', 'revision 3')]);
    expect(readFileSync(saved, 'utf8')).not.toContain('canary');
    expect((await scan(['-n', 'private', '-f', saved])).findings).toEqual(live.findings);

    const blind = await scan(['-n', 'private'], await cluster.kubeconfigForUser('blind', reading));
    expect(blind.findings).toEqual([]);
    expect(blind.unknown).toMatch(/Helm release private\/private still wants[^}]*forbidden/);

    const dump = join(scratchFolder(), 'dump.yaml');
    const kinds = 'validatingwebhookconfigurations,services,deployments,pods,endpointslices,secrets';
    writeFileSync(dump, (await cluster.kubectl(['get', kinds, '-n', 'private', '-o', 'yaml'])).stdout);
    expect((await scan(['-f', dump])).findings).toMatchObject([orphan('helm', 'private', 'revision 3')]);
  });

  it("reads Helm's ConfigMap driver, and does not take a record that is kept outside for an uninstall", async () => {
    const fixture = webhookFixture({ name: 'mapped' });
    const env = { HELM_DRIVER: 'configmap' };
    const deliver = (...more: object[]) => {
      const chart = chartOf('mapped', [fixture.secret, fixture.workload, fixture.service, ...more]);
      return cluster.helm3(['upgrade', '--install', 'mapped', chart, '-n', 'mapped', '--create-namespace'], { env });
    };
    await deliver(marked(fixture.configuration, KEEP));
    await cluster.waitForEndpoints(fixture.service);
    expect(await scan(['-n', 'mapped'])).toEqual({ findings: [], unknown: '[]' });
    await deliver();
    expect((await scan(['-n', 'mapped'])).findings).toMatchObject([orphan('helm', 'mapped', 'revision 1')]);

    const [dump, saved] = ['dump.yaml', 'saved.json'].map((name) => join(scratchFolder(), name));
    const kinds = 'validatingwebhookconfigurations,services,deployments,pods,endpointslices,configmaps';
    writeFileSync(dump, (await cluster.kubectl(['get', kinds, '-n', 'mapped', '-o', 'yaml'])).stdout);
    expect((await scan(['-f', dump, '--save', saved])).findings).toMatchObject([
      orphan('helm', 'mapped', 'revision 1'),
    ]);
    expect(readFileSync(saved, 'utf8')).not.toContain('H4sI');

    // This leaves the cluster as the SQL driver does.
    await cluster.kubectl(['delete', 'configmaps', '-n', 'mapped', '-l', 'owner=helm']);
    const unrecorded = await scan(['-n', 'mapped', '--save', saved]);
    expect(unrecorded).toEqual({ findings: [], unknown: expect.stringContaining('SQL') });
    expect(await scan(['-n', 'mapped', '-f', saved])).toEqual(unrecorded);
  });

  it("goes by the cluster's clock, and says that this machine's differs", async () => {
    const fixture = webhookFixture({ name: 'timely' });
    await cluster.install(fixture);
    const options = { kubeconfig: cluster.kubeconfig, env: clockAhead(20 * 365 * 86_400_000) };
    const saved = join(scratchFolder(), 'saved.json');
    const { code, stdout } = await runProduct(['scan', '-n', 'timely', '--save', saved], options);
    expect([code, stdout]).toEqual([0, expect.stringMatching(/This machine's clock is .* ahead of/)]);
    expect(Math.abs(Date.parse(JSON.parse(readFileSync(saved, 'utf8')).capturedAt) - Date.now())).toBeLessThan(600_000);
    expect((await runProductJson(['wait', 'timely'], options)).stderr).toContain("This machine's clock");
  });

  it("misses a release's only configuration, until the remedy is followed", async () => {
    const fixture = webhookFixture({ name: 'deleted' });
    await release('helm4', fixture, [fixture.configuration]);
    await cluster.api.delete(fixture.configuration);
    const { findings } = await scan(['-n', 'deleted']);
    expect(findings).toMatchObject([{ rule: 'webhook-missing', severity: 'error', owner: { name: 'deleted' } }]);
    await cluster.helm4(/^\$ helm (.*)/m.exec(findings[0].remedy)![1].split(' '));
    expect((await scan(['-n', 'deleted'])).findings).toEqual([]);
  });

  it('sees stale pods until they are rolled', async () => {
    const fixture = webhookFixture({ name: 'stale', container: { envFrom: [{ configMapRef: { name: 'settings' } }] } });
    const settings = (mode) => ({
      apiVersion: 'v1',
      kind: 'ConfigMap',
      metadata: { name: 'settings' },
      data: { mode },
    });
    await release('helm4', fixture, [fixture.configuration, settings('audit')]);
    await cluster.outliveStart(fixture.pods);
    await release('helm4', fixture, [fixture.configuration, settings('enforce')]);
    expect((await scan(['-n', 'stale'])).findings).toMatchObject([{ rule: 'stale-after-upgrade', active: true }]);
    await release('helm4', fixture, [fixture.configuration, settings('enforce')]);
    expect((await scan(['-n', 'stale'])).findings).toMatchObject([
      { evidence: expect.arrayContaining([expect.stringContaining('revision 2 ')]) },
    ]);
    for (const verb of ['restart', 'status'])
      await cluster.kubectl(['rollout', verb, 'deployment/stale', '-n', 'stale']);
    expect((await scan(['-n', 'stale'])).findings).toEqual([]);
  });

  it('tells a certificate that each upgrade mints from one that is looked up', async () => {
    const upgrade = (chart: string) =>
      cluster.helm3(['upgrade', '--install', 'minted', chart, '-n', 'minted', '--create-namespace']);
    const unstable = async () =>
      (await scan(['-n', 'minted', '--no-probe'])).findings.filter(({ rule }) => rule === 'unstable-certificate');
    const chart = example('old-image', 'corrected');
    await upgrade(chart);
    await upgrade(chart);
    expect(await unstable()).toEqual([]);
    await cluster.api.delete('/api/v1/namespaces/minted/secrets/minted-tls');
    await upgrade(chart);
    expect(await unstable()).toHaveLength(1);
  });

  it('asks Argo CD, in the context where it lives', async () => {
    const fixture = webhookFixture({ name: 'synced' });
    await cluster.install({ ...fixture, objects: fixture.backend });
    await applyAs(cluster, 'argocd-controller', [
      marked(fixture.configuration, { labels: { 'app.kubernetes.io/instance': 'synced' } }),
    ]);
    expect(await scan(['-n', 'synced'])).toEqual({
      findings: [],
      unknown: expect.stringContaining('--argocd-context'),
    });

    const app = application('synced', fixture.backend);
    app.spec.syncPolicy = {};
    app.status.resources.push(resourceEntry(fixture.configuration, { status: 'OutOfSync', requiresPruning: true }));
    await cluster.api.apply(APPLICATION_API, app);
    expect((await scan(['-n', 'synced'])).findings).toMatchObject([orphan('argocd', 'synced', 'pruning is off')]);

    // A user who may read no Applications stands for a cluster that has none.
    const groups = ['', 'apps', 'admissionregistration.k8s.io', 'discovery.k8s.io'];
    const spoke = await cluster.kubeconfigForUser('spoke', [
      { apiGroups: groups, resources: ['*'], verbs: ['get', 'list'] },
    ]);
    const hub = join(scratchFolder(), 'hub');
    writeFileSync(hub, readFileSync(cluster.kubeconfig, 'utf8').replaceAll('"test"', '"hub"'));
    expect((await scan(['-n', 'synced'], `${spoke}:${hub}`)).findings).toEqual([]);
    expect((await scan(['-n', 'synced', '--argocd-context', 'hub'], `${spoke}:${hub}`)).findings).toMatchObject([
      { rule: 'orphaned-webhook' },
    ]);
    const wait = ['wait', '--release', 'synced', '--timeout', '0', '--argocd-context', 'hub'];
    expect((await runProductJson(wait, { kubeconfig: `${spoke}:${hub}` })).json.findings).toMatchObject([
      { rule: 'orphaned-webhook' },
    ]);

    await applyAs(cluster, 'argocd-controller', [tracked(fixture.configuration, 'argocd_synced')]);
    await cluster.api.patch(app, { status: { operationState: { phase: 'Running' } } });
    expect(await scan(['-n', 'synced'])).toEqual({ findings: [], unknown: '[]' });
  });

  it('takes nothing from an Application that delivers to another cluster', async () => {
    const fixture = webhookFixture({ name: 'far' });
    await cluster.install({ ...fixture, objects: [...fixture.backend, tracked(fixture.configuration, 'far')] });
    const app = application('far', fixture.backend);
    app.spec.destination = { server: 'https://far.example.com' };
    await cluster.api.apply(APPLICATION_API, app);
    expect(await scan(['-n', 'far'])).toEqual({ findings: [], unknown: expect.stringContaining('far.example.com') });
    for (const command of [['wait'], ['plan', '--uninstall']]) {
      const { code, stderr } = await runProduct([...command, '--release', 'far'], { kubeconfig: cluster.kubeconfig });
      expect([code, stderr]).toEqual([2, expect.stringContaining('--context CONTEXT --argocd-context test')]);
    }
    await cluster.api.patch(app, { spec: { destination: { server: cluster.server } } });
    expect((await scan(['-n', 'far'])).findings).toMatchObject([{ rule: 'orphaned-webhook' }]);
  });

  it('asks whether a ClusterServiceVersion still exists', async () => {
    const { configuration, namespace } = webhookFixture({ name: 'operated' });
    const labels = { 'olm.owner': 'operated.v1', 'olm.owner.namespace': 'operated' };
    const version = {
      apiVersion: 'operators.coreos.com/v1alpha1',
      kind: 'ClusterServiceVersion',
      metadata: { name: 'operated.v1', namespace: 'operated' },
    };
    const definition = openDefinition('operators.coreos.com', 'ClusterServiceVersion', 'v1alpha1');
    await cluster.api.apply(namespace, definition, version);
    await applyAs(cluster, 'olm', [marked(configuration, { labels })]);
    expect((await scan(['-n', 'operated'])).findings).toMatchObject([{ rule: 'backend-unavailable' }]);
    await cluster.api.delete(version);
    const saved = join(scratchFolder(), 'saved.json');
    const { findings } = await scan(['-n', 'operated', '--save', saved]);
    expect(findings).toMatchObject([orphan('controller', 'ClusterServiceVersion/operated.v1', 'does not exist')]);
    expect((await scan(['-n', 'operated', '-f', saved])).findings).toEqual(findings);
  });

  it("asks a Kustomization's inventory, which may be on a hub", async () => {
    const fixture = webhookFixture({ name: 'listed' });
    await cluster.install({ ...fixture, objects: fixture.backend });
    await applyAs(cluster, 'kustomize-controller', [marked(fixture.configuration, fluxLabels('kustomize', 'apps'))]);
    expect(await scan(['-n', 'listed'])).toEqual({ findings: [], unknown: expect.stringContaining('another cluster') });
    await cluster.api.apply(FLUX, kustomization('apps', fixture.objects));
    expect((await scan(['-n', 'listed'])).findings).toEqual([]);
    await cluster.api.apply(kustomization('apps', fixture.backend, { prune: false }));
    expect((await scan(['-n', 'listed'])).findings).toMatchObject([orphan('flux-kustomize', 'apps', 'pruning is off')]);
  });

  it('follows a HelmRelease to its Helm release, and loads it by name', async () => {
    const fixture = webhookFixture({ name: 'driven' });
    await release('helm3', fixture, [marked(fixture.configuration, { ...KEEP, ...fluxLabels('helm', 'driven') })]);
    await release('helm3', fixture, []);
    await cluster.api.apply(FLUX, {
      apiVersion: 'helm.toolkit.fluxcd.io/v2',
      kind: 'HelmRelease',
      metadata: { name: 'driven', namespace: 'flux-system' },
      spec: { releaseName: 'driven', storageNamespace: 'driven' },
    });
    expect((await scan(['-n', 'driven'])).findings).toMatchObject([orphan('flux-helm', 'driven', 'revision 1')]);

    const client = connect({ kubeconfig: cluster.kubeconfig }, {});
    const { release: found, manifests } = await loadRelease(client, 'driven');
    expect([found.tool, manifests?.length]).toEqual(['flux-helm', 3]);
    const { objects } = await loadLiveObjects(
      client,
      found.current!.members.map(({ object }) => object),
    );
    expect(objects.map(({ kind }) => kind).sort()).toEqual(['Deployment', 'Secret', 'Service']);
    await expect(loadRelease(client, 'nowhere')).rejects.toThrow(
      'no Helm release, Argo CD Application or Flux object named nowhere',
    );
  });
});
