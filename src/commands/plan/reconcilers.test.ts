import { describe, expect, it } from 'vitest';
import { webhookFixture } from '../../../test/support/cluster/fixtures.ts';
import { annotated, asHook, configMap, inCrds, job, manifestsOf, planned } from '../../../test/support/delivering.ts';
import { application, fluxLabels, kustomization } from '../../../test/support/incidents/gitops.ts';
import { releaseOf } from '../../../test/support/releases.ts';
import { ANSWERED, findingsOf, liveWebhook, snapshotOf } from '../../../test/support/snapshots.ts';
import { modelOf } from '../../analysis/delivery/models.ts';
import { simulate } from '../../analysis/delivery/simulate.ts';
import { readRelease } from '../../io/cluster/owners/read.ts';
import { BUILT_IN_RESOURCES, ResourceCatalog } from '../../model/resources.ts';
import { plan } from './plan.ts';
import { startFromRelease } from './start.ts';

const OPTIONS = 'argocd.argoproj.io/sync-options';
const FLUX = 'kustomize.toolkit.fluxcd.io';

async function read(tool, record) {
  const client: any = { list: async (kind) => (kind === 'Secret' ? [] : [record]), get: async () => record };
  const access = { client, resources: new ResourceCatalog(BUILT_IN_RESOURCES) };
  return (await readRelease(access, { tool, name: 'hook', namespace: record.metadata.namespace })).release;
}

function argoRelease(objects, syncOptions: string[] = [], ignoreDifferences: object[] = [], status = 'Synced') {
  const app: any = application('hook', objects);
  app.metadata.finalizers = ['resources-finalizer.argocd.argoproj.io'];
  app.spec = { ignoreDifferences, syncPolicy: { ...app.spec.syncPolicy, syncOptions } };
  app.status.resources.at(-1).status = status || undefined;
  return read('argocd', app);
}

function plannedLive(release, objects, next?: any[], manifests?: any[]) {
  const live = { release, objects, manifests: manifests && manifestsOf(manifests), cluster: snapshotOf(objects).data };
  return plan(startFromRelease(release.tool, live, false), next && { manifests: manifestsOf(next) });
}

const actions = ({ changes }) => changes.map(({ action }) => action);

describe('Argo CD', () => {
  const roleOf = (object) => modelOf('argocd').roleOf(manifestsOf([object])[0]!);

  it("reads Helm's annotations more strictly than Helm", () => {
    expect(roleOf(asHook(job('a'), 'Pre-Install'))).toMatchObject({ type: 'ignored' });
    expect(roleOf(asHook(job('a'), 'crd-install,post-install'))).toMatchObject({ type: 'hook' });
    for (const policy of ['hook-success', 'Hook-Succeeded'])
      expect(roleOf(asHook(job('a'), 'pre-install', policy))).toMatchObject({ deletes: ['before-hook-creation'] });
  });

  it('prunes the highest wave first, in the place of the lowest', () => {
    const inWave = (name, wave) => annotated(configMap(name), { 'argocd.argoproj.io/sync-wave': wave });
    const model = modelOf('argocd');
    const previous = manifestsOf([inWave('low', '0'), inWave('high', '5')]);
    const before = simulate({ model, operation: 'install', next: previous }).after;
    const next = manifestsOf([inWave('new', '1')]);
    const { writes } = simulate({ model, operation: 'upgrade', before, previous, next, settings: { prune: true } });
    expect(writes.map(({ object }) => object.metadata.name)).toEqual(['high', 'new', 'low']);
  });

  it("takes the Application's sync options where an object has none", async () => {
    const objects = [configMap('a'), annotated(configMap('b'), { [OPTIONS]: 'Prune=true,Delete=true' })];
    const fates = async (option, next?) =>
      plannedLive(await argoRelease(objects, [option]), objects, next).changes.map((c) => c.action);
    expect(await fates('Prune=false', [])).toEqual(['left-behind', 'delete']);
    expect(await fates('Delete=false')).toEqual(['left-behind', 'delete']);
    expect(await fates('Delete=false', [])).toEqual(['delete', 'delete']);
  });

  it('does not miss a configuration that it is told to skip', async () => {
    const { objects, configuration } = liveWebhook();
    const other = { ...configuration, metadata: { name: 'other' } };
    const rules = async (status) =>
      findingsOf(objects, { probe: ANSWERED, releases: [await argoRelease([...objects, other], [], [], status)] });
    expect(await rules('OutOfSync')).toMatchObject([{ rule: 'webhook-missing' }]);
    expect(await rules('')).toEqual([]);
  });
});

describe('ignoreDifferences', () => {
  const target = { group: 'admissionregistration.k8s.io', kind: 'ValidatingWebhookConfiguration' };
  const jq = (expression) => ({ ...target, jqPathExpressions: [expression] });
  const RESPECT = ['RespectIgnoreDifferences=true'];

  async function judged(rules: object[], syncOptions: string[], status = 'OutOfSync') {
    const { objects, configuration } = liveWebhook();
    const wanted: any = webhookFixture({ name: 'hook' }).configuration;
    wanted.webhooks[0].clientConfig.caBundle = 'Cg==';
    const fieldsV1 = { 'f:webhooks': { 'k:{"name":"hook.example.com"}': { 'f:clientConfig': { 'f:caBundle': {} } } } };
    configuration.metadata.managedFields = [{ manager: 'injector', operation: 'Update', fieldsV1 }];
    configuration.metadata.annotations = { 'kubectl.kubernetes.io/last-applied-configuration': JSON.stringify(wanted) };
    const release = await argoRelease([configuration], syncOptions, rules, status);
    const messages = (findings) => findings.filter(({ severity }) => severity !== 'info').map(({ message }) => message);
    return {
      scan: messages(findingsOf(objects, { probe: ANSWERED, releases: [release] })),
      plan: messages(plannedLive(release, objects, [wanted]).findings),
    };
  }

  it.each([
    { ...target, jsonPointers: ['/webhooks/0/clientConfig/caBundle'] },
    { group: '*', kind: '*Configuration', name: 'hook', jsonPointers: ['/webhooks'] },
    { ...target, managedFieldsManagers: ['injector'] },
    jq('.webhooks[]?.clientConfig.caBundle'),
    jq('.webhooks[] | select(.name == "other" or .name != "another") | .clientConfig'),
    jq('.webhooks[] | select(.name == "hook.example.com") | .clientConfig["caBundle"]'),
    jq('.webhooks[].failurePolicy, .webhooks[0].clientConfig.caBundle'),
  ])('ends the drift, and the overwriting once it is respected: %j', async (rule) => {
    expect(await judged([rule], RESPECT)).toEqual({ scan: [], plan: [] });
    const { scan, plan } = await judged([rule], []);
    for (const messages of [scan, plan]) expect(messages).toContainEqual(expect.stringContaining('still overwrites'));
    expect([...scan, ...plan].join()).not.toContain('OutOfSync');
  });

  it.each([
    { ...target, jsonPointers: ['/webhooks/1/clientConfig/caBundle'] },
    { ...target, name: 'other', jsonPointers: ['/webhooks'] },
    { kind: target.kind, jsonPointers: ['/webhooks'] },
    { ...target, managedFieldsManagers: ['other'] },
    jq('.webhooks[].failurePolicy'),
    jq('.webhooks[] | select(.name == "other.example.com") | .clientConfig.caBundle'),
    jq('.webhooks[] | select(.name != "hook.example.com" or .clientConfig.service.name == "other")'),
    jq('.webhooks[] | select(.name == "hook.example.com" and .failurePolicy == "Never") | .clientConfig'),
  ])('does not cover the bundle: %j', async (rule) => {
    const { scan, plan } = await judged([rule], RESPECT);
    for (const messages of [scan, plan]) expect(messages).toContainEqual(expect.stringContaining('OutOfSync'));
  });

  it("is inferred where Argo CD's own settings make it call the object synced", async () => {
    expect((await judged([], RESPECT, 'Synced')).scan).toEqual([]);
    expect((await judged([], [], 'Synced')).scan).toEqual([expect.stringContaining('still overwrites')]);
  });
});

describe('force', () => {
  const [old, next] = [job('task'), job('task', 'hook', '2.0.0')];

  it.each([
    ['argocd', { [OPTIONS]: 'Force=true' }],
    ['flux-kustomize', { [`${FLUX}/force`]: 'enabled' }],
  ] as const)('counts on the live object under %s', (tool, annotations) => {
    expect(actions(planned(tool, [annotated(old, annotations)], [next]))).toEqual(['update']);
  });

  it('counts for a whole Kustomization', async () => {
    const under = async (force) => read('flux-kustomize', kustomization('hook', [old], { force }));
    expect(actions(plannedLive(await under(true), [old], [next]))).toEqual(['update']);
    expect(actions(plannedLive(await under(false), [old], [next]))).toEqual(['conflict']);
  });
});

describe('Flux', () => {
  it('uninstalls nothing, and runs no hook, for a HelmRelease that is suspended', async () => {
    const uninstall = async (suspend: boolean) => {
      const { policy } = await read('flux-helm', { metadata: { name: 'hook' }, spec: { suspend } });
      const manifests = [configMap('a'), asHook(job('clean'), 'pre-delete')];
      return plannedLive(releaseOf([], { tool: 'flux-helm', policy }), [configMap('a')], undefined, manifests);
    };
    expect(actions(await uninstall(false))).toContain('delete');
    expect(await uninstall(true)).toMatchObject({ changes: [{ action: 'left-behind' }], summary: [] });
  });

  it.each([
    ['hook', 'delete'],
    ['successor', 'left-behind'],
  ])('prunes only what has its own labels: %s', async (owner, action) => {
    const { backend, configuration } = webhookFixture({ name: 'hook' });
    Object.assign(configuration.metadata, fluxLabels('kustomize', owner));
    const objects = [...backend, configuration];
    const result = plannedLive(await read('flux-kustomize', kustomization('hook', objects)), objects, backend);
    expect(actions(result).filter((each) => each !== 'unchanged')).toEqual([action]);
    expect(result.findings).toEqual([]);
  });

  it.each([{ [`${FLUX}/ssa`]: 'Ignore' }, { [`${FLUX}/reconcile`]: 'disabled' }])('skips %j', async (annotations) => {
    const [old, next] = [configMap('a', 'old'), configMap('a', 'new')];
    expect(actions(planned('flux-kustomize', [], [annotated(next, annotations)]))).toEqual([]);
    expect(actions(planned('flux-kustomize', [old], [annotated(next, annotations)], true))).toEqual([]);
    const release = await read('flux-kustomize', kustomization('hook', [old]));
    expect(plannedLive(release, [annotated(old, annotations)], [next]).changes).toMatchObject([
      { action: 'unchanged', why: expect.stringMatching(/is marked .* data.value will not arrive/) },
    ]);
  });

  it.each([
    [undefined, 'ssa', ['update']],
    [undefined, undefined, ['unchanged']],
    ['CreateReplace', undefined, ['update']],
    ['Skip', 'ssa', ['unchanged']],
  ] as const)('with upgrade.crds %s and apply method %s', async (crds, applyMethod, expected) => {
    const [old, next] = ['v1', 'v2'].map((name) => ({
      apiVersion: 'apiextensions.k8s.io/v1',
      kind: 'CustomResourceDefinition',
      metadata: { name: 'things.example.com' },
      spec: { group: 'example.com', names: { kind: 'Thing', plural: 'things' }, versions: [{ name }] },
    }));
    const { policy } = await read('flux-helm', { metadata: { name: 'hook' }, spec: { upgrade: { crds } } });
    const release = releaseOf([], { tool: 'flux-helm', policy, applyMethod });
    const result = plannedLive(release, [old], [inCrds(next)], [inCrds(old)]);
    expect(actions(result)).toEqual(expected);
    expect(result.findings.map(({ cause }) => cause)).toEqual(expected[0] === 'update' ? [] : ['stale-definition']);
  });
});
