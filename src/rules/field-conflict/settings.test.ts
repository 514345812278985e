import { describe, expect, it } from 'vitest';
import { annotated, asHook, configMap, job, manifestsOf, verdicts } from '../../../test/support/delivering.ts';
import { application, kustomization, tracked } from '../../../test/support/incidents/gitops.ts';
import { ANSWERED, findingsOf, liveWebhook, snapshotOf } from '../../../test/support/snapshots.ts';
import { modelOf } from '../../analysis/delivery/models.ts';
import { simulate } from '../../analysis/delivery/simulate.ts';
import { pauseCaveat } from '../../analysis/ownership/reverters.ts';
import { settingsFrom } from '../../commands/delivery.ts';
import { lint } from '../../commands/lint/lint.ts';
import { plan } from '../../commands/plan/plan.ts';
import { startFromRelease } from '../../commands/plan/start.ts';
import { readRelease } from '../../io/cluster/owners/read.ts';
import { keyOf } from '../../model/objects.ts';
import { BUILT_IN_RESOURCES, ResourceCatalog } from '../../model/resources.ts';
import { runRules } from '../run.ts';

const OPTIONS = 'argocd.argoproj.io/sync-options';
const INJECTED = { 'cert-manager.io/inject-ca-from': 'hook/serving' };
const IGNORING = [{ group: '*', kind: '*', jqPathExpressions: ['.webhooks[].clientConfig.caBundle'] }];
const { backend, configuration, objects: running } = liveWebhook();
const filled = annotated(configuration, INJECTED);
const bare = structuredClone(filled);
delete bare.webhooks[0].clientConfig.caBundle;

function linted(tool, objects, flags = {}) {
  const delivery = { tool, settings: settingsFrom(tool, flags), render: { manifests: manifestsOf(objects) } };
  const result = lint(delivery, { kubeVersion: '1.34', capturedAt: new Date().toISOString() });
  return { ...result, findings: result.findings.filter(({ severity }) => severity !== 'info') };
}

async function read(tool, record) {
  const client: any = { list: async (kind) => (kind === 'Secret' ? [] : [record]), get: async () => record };
  const access = { client, resources: new ResourceCatalog(BUILT_IN_RESOURCES) };
  return (await readRelease(access, { tool, name: 'hook', namespace: record.metadata.namespace })).release;
}

function argoRelease(objects, syncOptions: string[], ignoreDifferences?: object[], metadata = {}) {
  const app: any = application('hook', objects);
  const spec = { ignoreDifferences, syncPolicy: { ...app.spec.syncPolicy, syncOptions } };
  return read('argocd', { ...app, metadata: { ...app.metadata, ...metadata }, spec });
}

describe('in manifests', () => {
  it.each([
    ['argocd', { syncOption: ['Replace=true'] }, 'Replace=true'],
    ['helm3', { force: true }, '--force'],
    ['helm4', { forceReplace: true, serverSide: 'false' }, '--force-replace'],
    ['flux-helm', { force: true, serverSide: 'false' }, 'upgrade.force'],
  ])('names the setting with which %s wipes an injected bundle', (tool, flags, setting) => {
    expect(linted(tool, [...backend, bare], flags).findings).toMatchObject([
      { cause: 'replaced', message: expect.stringContaining(setting) },
    ]);
    expect(verdicts(linted(tool, [...backend, bare]))).toEqual([]);
    expect(verdicts(linted(tool, [...backend, configuration], flags))).toEqual([]);
  });

  it("reads an object's own option, and leaves a recreated hook alone", () => {
    const replaced = annotated(bare, { [OPTIONS]: 'Replace=true' });
    expect(linted('argocd', [...backend, replaced]).findings[0]?.message).toContain(OPTIONS);
    expect(verdicts(linted('argocd', [...backend, asHook(replaced, 'post-install')]))).toEqual([]);
    expect(verdicts(linted('helm3', [...backend, replaced]))).toEqual([]);
  });

  it.each([
    ['helm4', { forceReplace: true }, configMap('a')],
    ['helm4', { forceConflicts: true, serverSide: 'false' }, configMap('a')],
    ['argocd', { syncOption: ['ServerSideApply=true'] }, annotated(configMap('a'), { [OPTIONS]: 'Force=true' })],
    ['argocd', { syncOption: ['Replace=true'] }, job('a')],
  ])('gives one error where %s refuses %j', (tool, flags, object) => {
    expect(linted(tool, [object, configMap('b')], flags).findings).toMatchObject([
      { severity: 'error', cause: 'settings-refused' },
    ]);
  });

  it('refuses an install by Helm 4 over its flags only where it adopts an object', () => {
    const object = configMap('a');
    const refusals = (flags, present) =>
      simulate({
        model: modelOf('helm4'),
        operation: 'install',
        before: new Map(present.map((each) => [keyOf(each), each])),
        next: manifestsOf([object]),
        settings: settingsFrom('helm4', { takeOwnership: true, ...flags }),
      }).changes.flatMap(({ reason, why }) => (reason === 'settings' ? why : []));
    expect(refusals({ forceReplace: true }, [])).toEqual([]);
    expect(refusals({}, [object])).toEqual([]);
    expect(refusals({ forceReplace: true }, [object]).join()).toContain('with server-side apply');
    expect(refusals({ forceReplace: true, forceConflicts: true }, [object]).join()).toContain('drop one');
  });

  it.each([
    ['helm4', { forceConflicts: true }],
    ['flux-helm', {}],
  ])('forces no conflict in a hook that %s applies over its last copy', (tool, flags) => {
    const hook = annotated(asHook(bare, 'post-install,post-upgrade'), { 'helm.sh/hook-delete-policy': 'hook-failed' });
    const placeholder = structuredClone(hook);
    placeholder.webhooks[0].clientConfig.caBundle = 'Cg==';
    const conflicts = linted(tool, [...backend, placeholder], flags).findings.filter(
      ({ rule }) => rule === 'field-conflict',
    );
    expect(conflicts).toMatchObject([{ severity: 'error', cause: 'upgrade-fails' }]);
    expect(JSON.stringify(conflicts)).not.toContain('--force-conflicts');
  });

  it('lets --force-conflicts overwrite a placeholder', () => {
    const placeholder = structuredClone(bare);
    placeholder.webhooks[0].clientConfig.caBundle = 'Cg==';
    expect(linted('helm4', [...backend, placeholder], { forceConflicts: true }).findings).toMatchObject([
      { cause: 'overwritten' },
    ]);
  });

  it('reports each setting that is not modelled, and refuses a flag of another tool', () => {
    const object = annotated(configMap('a'), { [OPTIONS]: 'Delete=confirm,Prune=false' });
    const { unknown } = linted('argocd', [object], { syncOption: ['ApplyOutOfSyncOnly=true', 'CreateNamespace=true'] });
    expect(unknown.map(({ what }) => what.split(' ').at(-1))).toEqual(['ApplyOutOfSyncOnly=true', 'Delete=confirm']);
    expect(() => settingsFrom('helm3', { forceConflicts: true })).toThrow('--force-conflicts is no setting of helm3');
  });
});

describe('in a cluster', () => {
  async function scene(source, options: string[], ignoring?: object[]) {
    const objects = [...running.filter((object) => object !== configuration), tracked(source, 'hook')];
    return { objects, releases: [await argoRelease([source], options, ignoring)] };
  }

  it('names Replace=true before the wipe and after it', async () => {
    const before = await scene(filled, ['Replace=true'], IGNORING);
    expect(findingsOf(before.objects, { releases: before.releases, probe: ANSWERED })).toMatchObject([
      { cause: 'replaced', severity: 'warning' },
    ]);
    const after = await scene(bare, ['Replace=true']);
    expect(findingsOf(after.objects, { releases: after.releases })).toMatchObject([
      { rule: 'ca-bundle-invalid', remedy: expect.stringContaining('Take Replace=true out') },
    ]);
  });

  it('only advises where the ignored bundle is respected, and is silent without a replacement', async () => {
    const severities = async (options: string[]) => {
      const { objects, releases } = await scene(filled, options, IGNORING);
      const { findings } = runRules(snapshotOf(objects, { releases, probe: ANSWERED }));
      return findings.filter(({ rule }) => rule === 'field-conflict').map(({ severity }) => severity);
    };
    expect(await severities(['Replace=true', 'RespectIgnoreDifferences=true'])).toEqual(['info']);
    expect(await severities(['ServerSideApply=true', 'Force=true'])).toEqual([]);
  });

  it('names it for a serving Secret that a controller fills', async () => {
    const secret = running.find(({ kind }) => kind === 'Secret');
    const managedFields = [{ manager: 'rotator', fieldsV1: { 'f:data': { 'f:tls.crt': {} } } }];
    const rotated = tracked({ ...secret, metadata: { ...secret.metadata, managedFields } }, 'hook');
    const objects = running.map((object) => (object === secret ? rotated : object));
    const releases = [await argoRelease([secret], ['Replace=true'])];
    expect(findingsOf(objects, { releases, probe: ANSWERED })).toMatchObject([
      { cause: 'replaced', object: { kind: 'Secret' } },
    ]);
  });

  it('foresees the wipe of a Secret that a controller fills', async () => {
    const secret = { apiVersion: 'v1', kind: 'Secret', metadata: { name: 'serving', namespace: 'hook' } };
    const managedFields = [{ manager: 'rotator', fieldsV1: { 'f:data': { 'f:tls.crt': {} } } }];
    const objects = [{ ...secret, metadata: { ...secret.metadata, managedFields }, data: { 'tls.crt': 'YQ==' } }];
    const live = { release: await argoRelease([secret], ['Replace=true']), objects, cluster: snapshotOf(objects).data };
    expect(plan(startFromRelease('argocd', live, false), { manifests: manifestsOf([secret]) }).findings).toMatchObject([
      { cause: 'replaced', message: expect.stringContaining('tls.crt') },
    ]);
  });

  it("reads a HelmRelease's settings, and names those that are not modelled", async () => {
    const upgrade = { force: true, disableTakeOwnership: true, serverSideApply: 'disabled', disableHooks: true };
    const { policy } = await read('flux-helm', { metadata: { name: 'hook' }, spec: { upgrade, postRenderers: [] } });
    expect(policy).toMatchObject({
      forces: true,
      takesOwnership: false,
      serverSide: false,
      unmodelled: ["the HelmRelease's upgrade.disableHooks"],
    });
  });

  it.each([
    [{ install: { disableHooks: true, crds: 'Skip' } }, ['install.disableHooks', 'install.crds']],
    [{ install: { serverSideApply: false } }, ['install.serverSideApply']],
    [{ upgrade: { remediation: { retries: -1 } } }, ['upgrade.remediation.retries']],
    [{ upgrade: { remediation: { strategy: 'uninstall' } } }, ['upgrade.remediation.strategy']],
    [{ install: { crds: 'Create', serverSideApply: true, remediation: { retries: 0 } } }, undefined],
  ])('names what %j changes about an install or a failure', async (spec, names) => {
    const { policy } = await read('flux-helm', { metadata: { name: 'hook' }, spec });
    expect(policy?.unmodelled).toEqual(names?.map((name) => `the HelmRelease's ${name}`));
  });

  it("names a Kustomization's targetNamespace, which moves even an object that names its own", async () => {
    const record: any = kustomization('hook', []);
    const { policy } = await read('flux-kustomize', { ...record, spec: { ...record.spec, targetNamespace: 'other' } });
    expect(policy?.unmodelled).toEqual(["the Kustomization's targetNamespace"]);
  });

  it('names what would revert a pause', async () => {
    const under = async (metadata) => pauseCaveat(await argoRelease([], [], [], metadata));
    const trackedBy = (name) => ({
      annotations: { 'argocd.argoproj.io/tracking-id': `${name}:argoproj.io/Application:argocd/hook` },
    });
    expect(await under({ ownerReferences: [{ kind: 'ApplicationSet', name: 'all' }] })).toContain(
      'ApplicationSet argocd/all',
    );
    expect(await under(trackedBy('root'))).toContain('Argo CD Application root');
    expect(await under(trackedBy('hook'))).toBe('');
    const child: any = kustomization('hook', []);
    child.metadata.labels = {
      'kustomize.toolkit.fluxcd.io/name': 'root',
      'kustomize.toolkit.fluxcd.io/namespace': 'flux',
    };
    expect(pauseCaveat(await read('flux-kustomize', child))).toContain('Flux Kustomization flux/root');
  });
});
