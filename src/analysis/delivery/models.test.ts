import { describe, expect, it } from 'vitest';
import { annotated, asHook, configMap, inCrds, job, manifestsOf } from '../../../test/support/delivering.ts';
import { type DeliveryTool, modelOf } from './models.ts';
import { simulate } from './simulate.ts';

const named = (kind: string, name: string, apiVersion = 'example.com/v1') => ({ apiVersion, kind, metadata: { name } });
const crd = named('CustomResourceDefinition', 'crd', 'apiextensions.k8s.io/v1');
const chart = [
  named('Provisioner', 'a-provisioner'),
  named('ValidatingWebhookConfiguration', 'validating', 'admissionregistration.k8s.io/v1'),
  named('MutatingWebhookConfiguration', 'mutating', 'admissionregistration.k8s.io/v1'),
  named('Issuer', 'z-issuer'),
  named('Deployment', 'deployment', 'apps/v1'),
  named('Service', 'service', 'v1'),
];

function install(tool: DeliveryTool, objects: any[]) {
  return simulate({ model: modelOf(tool), operation: 'install', next: manifestsOf(objects) });
}

function change(tool: DeliveryTool, from: any[], to: any[] | undefined, settings = {}) {
  const operation = to ? 'upgrade' : 'uninstall';
  const before = install(tool, from).after;
  return simulate({
    model: modelOf(tool),
    operation,
    before,
    previous: manifestsOf(from),
    next: to && manifestsOf(to),
    settings,
  });
}

const orderOf = ({ writes }: ReturnType<typeof simulate>) => writes.map(({ object }) => object.metadata.name).join(' ');

describe('order', () => {
  it.each([
    ['helm3', 'service deployment z-issuer mutating a-provisioner validating'],
    ['helm4', 'service deployment mutating validating z-issuer a-provisioner'],
    ['flux-helm', 'service deployment mutating validating z-issuer a-provisioner'],
    ['argocd', 'service deployment a-provisioner mutating validating z-issuer'],
    ['flux-kustomize', 'service deployment z-issuer a-provisioner mutating validating'],
    ['kubectl', 'a-provisioner validating mutating z-issuer deployment service'],
  ] as const)('of an install under %s', (tool, order) => {
    expect(orderOf(install(tool, chart))).toBe(order);
  });

  it.each([
    ['helm3', 'service deployment z-issuer mutating a-provisioner validating'],
    ['helm4', 'validating mutating service deployment z-issuer a-provisioner'],
    ['flux-kustomize', 'validating mutating a-provisioner z-issuer deployment service'],
  ] as const)('of an uninstall under %s', (tool, order) => {
    expect(orderOf(change(tool, chart, undefined, { prune: true }))).toBe(order);
  });

  it("of Helm's hooks is by weight and then by name", () => {
    const hooks = [
      asHook(job('a'), 'pre-install', undefined, 5),
      asHook(job('c'), 'pre-install'),
      asHook(configMap('d'), 'pre-install'),
      asHook(job('b'), 'post-install', undefined, -9),
    ];
    expect(orderOf(install('helm3', [configMap('main'), ...hooks]))).toBe('c d a main b');
  });

  it('under Argo CD is by phase and wave, with pruning first in its wave', () => {
    const late = annotated(configMap('late'), { 'argocd.argoproj.io/sync-wave': '1' });
    const early = annotated(configMap('early'), { 'helm.sh/hook-weight': '-1' });
    const last = annotated(configMap('last'), { 'argocd.argoproj.io/sync-options': 'PruneLast=true' });
    const next = [
      asHook(job('post'), 'post-install'),
      late,
      configMap('main'),
      early,
      asHook(job('pre'), 'pre-install'),
    ];
    expect(orderOf(change('argocd', [configMap('old'), last], next, { prune: true }))).toBe(
      'pre early old main late last post',
    );
  });

  it('under Helm puts the items of a List where that kind goes', () => {
    const [listed, ...rest] = manifestsOf([configMap('listed'), ...chart]);
    const next = [{ ...listed!, list: listed!.location }, ...rest];
    expect(orderOf(simulate({ model: modelOf('helm3'), operation: 'install', next }))).toContain(
      'z-issuer listed mutating',
    );
  });
});

it('lets Helm 4, but not Helm 3, add two copies in a client-side upgrade', () => {
  const actionUnder = (tool: DeliveryTool) =>
    change(tool, [], [configMap('x'), configMap('x')], { clientSide: true }).changes[0]?.action;
  expect([actionUnder('helm3'), actionUnder('helm4')]).toEqual(['conflict', 'create']);
  expect(change('helm4', [], [chart[1], chart[1]], { clientSide: true }).changes).toMatchObject([
    { action: 'conflict' },
  ]);
});

describe('hooks', () => {
  const argo = (phase: string, object = job('x')) => annotated(object, { 'argocd.argoproj.io/hook': phase });
  it.each([
    ['helm3', asHook(job('x'), 'pre-upgrade'), false],
    ['helm3', asHook(job('x'), 'test'), false],
    ['helm4', asHook(job('x'), 'post-install,crd-install'), false],
    ['helm4', asHook(job('x'), 'pre-upgrade, Post-Install'), true],
    ['helm4', argo('Skip'), true],
    ['argocd', asHook(job('x'), 'pre-upgrade'), true],
    ['argocd', asHook(job('x'), 'crd-install'), true],
    ['argocd', asHook(job('x'), 'test'), false],
    ['argocd', asHook(job('x'), 'post-delete'), false],
    ['argocd', argo('Skip', asHook(job('x'), 'pre-install')), false],
    ['argocd', argo('SyncFail', asHook(job('x'), 'pre-install')), false],
    ['argocd', argo('Sync', asHook(job('x'), 'test')), true],
    ['argocd', annotated(argo('PreSync'), { 'argocd.argoproj.io/hook-delete-policy': 'HookSucceeded' }), false],
    ['flux-kustomize', asHook(job('x'), 'test', 'hook-succeeded'), true],
    ['kubectl', asHook(job('x'), 'post-delete'), true],
  ] as const)('case %#: whether an install under %s leaves it', (tool, object, stays) => {
    expect(install(tool, [object]).after.size).toBe(Number(stays));
  });
});

describe('what leaves the manifests', () => {
  const plain = configMap('x');
  const kept = annotated(plain, { 'helm.sh/resource-policy': 'keep' });
  const owned = { ...plain, metadata: { ...plain.metadata, ownerReferences: [{ kind: 'Namespace', name: 'hook' }] } };
  const option = (value: string) => annotated(plain, { 'argocd.argoproj.io/sync-options': value });

  // The reason on an upgrade with pruning on, and on an uninstall.
  it.each([
    ['helm3', owned, 'removed', 'removed'],
    ['helm4', kept, 'keep', 'keep'],
    ['flux-helm', annotated(plain, { 'helm.sh/resource-policy': 'other' }), 'removed', 'keep'],
    ['flux-helm', asHook(plain, 'post-install'), 'hook', 'hook'],
    ['flux-helm', inCrds(crd), 'crds-folder', 'crds-folder'],
    ['argocd', plain, 'removed', 'removed'],
    ['argocd', owned, 'owner-reference', 'owner-reference'],
    ['argocd', kept, 'removed', 'keep'],
    ['argocd', option('Replace=true, Prune=false'), 'keep', 'removed'],
    ['argocd', option('Delete=false'), 'removed', 'keep'],
    ['argocd', asHook(plain, 'post-install'), 'hook', 'removed'],
    ['argocd', crd, 'untracked', 'untracked'],
    ['flux-kustomize', kept, 'removed', 'removed'],
    ['flux-kustomize', inCrds(crd), 'removed', 'removed'],
    ['flux-kustomize', annotated(plain, { 'kustomize.toolkit.fluxcd.io/prune': 'disabled' }), 'keep', 'keep'],
    ['kubectl', chart[1], 'untracked', 'removed'],
  ] as const)('case %# under %s', (tool, object, onUpgrade, onUninstall) => {
    const reasons = [[], undefined].map((to) => change(tool, [object], to, { prune: true }).changes[0]?.reason);
    expect(reasons).toEqual([onUpgrade, onUninstall]);
  });

  it.each(['argocd', 'flux-kustomize', 'kubectl'] as const)('stays under %s with pruning off', (tool) => {
    expect(change(tool, [plain], []).changes).toMatchObject([{ action: 'left-behind', reason: 'prune-off' }]);
  });

  it('goes on a Helm uninstall unless every copy says keep', () => {
    expect(change('helm4', [plain, kept], undefined).changes).toMatchObject([{ action: 'delete' }]);
  });

  it('is not left behind where a hook takes over what was kept', () => {
    expect(change('helm4', [kept], [asHook(plain, 'post-upgrade')]).changes).toMatchObject([{ action: 'update' }]);
  });

  it('stays when an Application without its finalizer is deleted', () => {
    expect(change('argocd', [plain], undefined, { cascades: false }).changes).toMatchObject([
      { action: 'left-behind' },
    ]);
  });

  it('takes along what lives in a deleted namespace, even if it is kept', () => {
    const { changes } = change('helm3', [named('Namespace', 'hook', 'v1'), kept], undefined);
    expect(changes.find(({ object }) => object.name === 'x')).toMatchObject({
      action: 'delete',
      why: 'it goes with Namespace hook',
    });
  });
});
