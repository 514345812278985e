import { describe, expect, it } from 'vitest';
import { apiServiceFixture, webhookFixture } from '../../../test/support/cluster/fixtures.ts';
import { annotated, asHook, configurationRole, linted, planned, verdicts } from '../../../test/support/delivering.ts';
import { ANSWERED, findingsOf, liveWebhook } from '../../../test/support/snapshots.ts';
import { DELIVERY_TOOLS } from '../../analysis/delivery/models.ts';
import { refOf } from '../../model/objects.ts';

const INJECTED = { 'cert-manager.io/inject-ca-from': 'hook/serving' };
const { backend, configuration, workload, caBundle } = webhookFixture({ name: 'hook' });

function withBundle(bundle: string | undefined, source: any = configuration): any {
  const { caBundle: _real, ...clientConfig } = source.webhooks[0].clientConfig;
  return {
    ...source,
    webhooks: [
      { ...source.webhooks[0], clientConfig: { ...clientConfig, ...(bundle !== undefined && { caBundle: bundle }) } },
    ],
  };
}

describe('in manifests', () => {
  it.each(DELIVERY_TOOLS)('finds a placeholder that an injector fills under %s', (tool) => {
    for (const bundle of tool === 'flux-kustomize' ? ['Cg=='] : ['', 'Cg==']) {
      const found = linted(tool, [...backend, annotated(withBundle(bundle), INJECTED)]);
      expect(verdicts(found)).toEqual([`${tool === 'helm4' ? 'error' : 'warning'} field-conflict`]);
    }
    expect(verdicts(linted(tool, [...backend, annotated(withBundle(undefined), INJECTED)]))).toEqual([]);
  });

  it('takes permission for a writer only where the bundle needs one', () => {
    const chart = (bundle: string) => [...backend, configurationRole('patch'), withBundle(bundle)];
    expect(verdicts(linted('helm4', chart('')))).toEqual(['warning field-conflict']);
    expect(verdicts(linted('helm4', chart(caBundle)))).toEqual([]);
  });

  it('is silent on a hook that is recreated', () => {
    const hook = asHook(annotated(withBundle(''), INJECTED), 'post-install,post-upgrade');
    expect(verdicts(linted('argocd', [...backend, hook]))).toEqual([]);
  });

  it('knows that Helm 3 leaves an unchanged APIService alone', () => {
    const api = apiServiceFixture({ name: 'api' });
    const chart = [
      ...api.backend,
      annotated({ ...api.apiService, spec: { ...api.apiService.spec, caBundle: '' } }, INJECTED),
    ];
    expect(verdicts(linted('helm3', chart))).toEqual([]);
    expect(verdicts(linted('kubectl', chart))).toEqual(['warning field-conflict']);
  });

  it('foresees a changed selector', () => {
    const next = { ...workload, spec: { ...workload.spec, selector: { matchLabels: { app: 'other' } } } };
    expect(planned('helm3', [workload], [next])).toMatchObject({
      changes: [{ action: 'conflict' }],
      findings: [{ cause: 'immutable' }],
    });
  });
});

describe('in a cluster', () => {
  function scan(manager: string, declare: (live: any) => any, applyMethod?: 'ssa') {
    const hook = liveWebhook();
    const fieldsV1 = { 'f:webhooks': { 'k:{"name":"hook.example.com"}': { 'f:clientConfig': { 'f:caBundle': {} } } } };
    const members = [{ object: refOf(hook.configuration), declared: structuredClone(declare(hook.configuration)) }];
    hook.configuration.metadata.managedFields = [{ manager, operation: 'Update', fieldsV1 }];
    const release = {
      tool: 'helm',
      name: 'app',
      state: 'deployed',
      detail: 'deployed',
      current: { members },
      applyMethod,
    } as const;
    return findingsOf(hook.objects, { probe: ANSWERED, releases: [release] });
  }
  const placeholder = (live: any) => withBundle('Cg==', live);

  it('names the other writer', () => {
    expect(scan('injector', placeholder)).toMatchObject([
      { rule: 'field-conflict', cause: 'overwritten', evidence: [expect.stringContaining('"injector"')] },
    ]);
    expect(scan('injector', placeholder, 'ssa')).toMatchObject([{ cause: 'upgrade-fails' }]);
  });

  it("minds a person's edit only where it fails the upgrade", () => {
    expect(scan('kubectl-patch', placeholder)).toEqual([]);
    expect(scan('kubectl-patch', placeholder, 'ssa')).toHaveLength(1);
  });

  it('finds a placeholder that a reconciler has put back', () => {
    const live = annotated(withBundle('Cg=='), INJECTED);
    const fieldsV1 = { 'f:webhooks': { 'k:{"name":"hook.example.com"}': { 'f:clientConfig': { 'f:caBundle': {} } } } };
    live.metadata.managedFields = [{ manager: 'kustomize-controller', operation: 'Apply', fieldsV1 }];
    const current = { members: [{ object: refOf(live) }] };
    const release = { tool: 'flux-kustomize', name: 'app', state: 'deployed', detail: 'ready', current } as const;
    const findings = findingsOf([...liveWebhook().objects, live], { releases: [release] });
    expect(findings.map(({ rule }) => rule)).toEqual(['ca-bundle-invalid', 'field-conflict']);
    const once = annotated(live, { 'kustomize.toolkit.fluxcd.io/ssa': 'IfNotPresent' });
    expect(findingsOf([...liveWebhook().objects, once], { releases: [release] })).toMatchObject([
      { rule: 'ca-bundle-invalid' },
    ]);
  });

  it('is silent on an APIService that Flux patches on the client side', () => {
    const declared = apiServiceFixture({ name: 'hook' }).objects.find(({ kind }) => kind === 'APIService');
    const managedFields = [{ manager: 'injector', fieldsV1: { 'f:spec': { 'f:caBundle': {} } } }];
    const live = { ...declared, metadata: { ...declared.metadata, managedFields } };
    const members = [{ object: refOf(live), declared: { ...declared, spec: { ...declared.spec, caBundle: 'Cg==' } } }];
    const rules = (applyMethod: 'ssa' | 'csa') => {
      const release = { tool: 'flux-helm', name: 'app', state: 'deployed', detail: 'ready', applyMethod } as const;
      return findingsOf([live], { releases: [{ ...release, current: { members } }] }).map(({ rule }) => rule);
    };
    expect(rules('ssa')).toContain('field-conflict');
    expect(rules('csa')).not.toContain('field-conflict');
  });

  it('is silent where the manifest omits the field or agrees', () => {
    expect(scan('injector', (live) => withBundle(undefined, live), 'ssa')).toEqual([]);
    expect(scan('injector', (live) => live, 'ssa')).toEqual([]);
  });
});
