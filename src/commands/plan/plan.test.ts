import { describe, expect, it } from 'vitest';
import { conversionFixture, rule, webhookFixture } from '../../../test/support/cluster/fixtures.ts';
import {
  annotated,
  asHook,
  bound,
  configurationRole,
  inCrds,
  job,
  linted,
  manifestsOf,
  planned,
  verdicts,
} from '../../../test/support/delivering.ts';
import { lint } from '../lint/lint.ts';

const { backend, configuration, objects, service } = webhookFixture({ name: 'hook' });
const OWN_RESOURCES = { apiGroups: ['example.com'], resources: ['*'], verbs: ['*'] };
const ORPHAN = ['warning orphaned-webhook'];

describe('a configuration that the new version drops', () => {
  it.each([
    ['helm3', false, 'delete', []],
    ['flux-helm', false, 'delete', []],
    ['argocd', false, 'left-behind', ORPHAN],
    ['argocd', true, 'delete', []],
    ['flux-kustomize', false, 'left-behind', ORPHAN],
    ['flux-kustomize', true, 'delete', []],
    ['kubectl', true, 'left-behind', ORPHAN],
  ] as const)('under %s with pruning %s', (tool, prune, action, expected) => {
    const result = planned(tool, objects, backend, prune);
    expect(result.changes.filter((change) => change.action !== 'unchanged')).toMatchObject([
      { action, object: { kind: configuration.kind } },
    ]);
    expect(verdicts(result)).toEqual(expected);
  });

  it("may escape Argo CD's pruning if a controller may update it, but not if only a hook may", () => {
    const withRole = (role: any) => planned('argocd', [...objects, role], [...backend, role], true);
    expect(withRole(configurationRole('update')).findings).toMatchObject([
      { rule: 'orphaned-webhook', cause: 'may-be-left-behind', location: { line: 5 } },
    ]);
    expect(verdicts(withRole(asHook(configurationRole('update'), 'post-install')))).toEqual([]);
    expect(verdicts(withRole(configurationRole('get')))).toEqual([]);
  });

  it('fails for a moment where Helm prunes its Service first', () => {
    expect(
      planned(
        'helm4',
        objects,
        backend.filter((object) => object !== service),
      ).summary,
    ).toEqual([expect.stringContaining('from when its backend is deleted')]);
  });
});

describe('an uninstall', () => {
  it('is clean for an ordinary chart', () => {
    const { changes, findings, unknown } = planned('helm4', objects);
    expect([...new Set(changes.map(({ action }) => action)), ...findings, ...unknown]).toEqual(['delete']);
  });

  it.each([annotated(configuration, { 'helm.sh/resource-policy': 'keep' }), asHook(configuration, 'post-install')])(
    'orphans what stays, and says nothing else',
    (staying) => {
      expect(verdicts(planned('helm4', [...backend, staying]))).toEqual(['error orphaned-webhook']);
    },
  );

  it('cannot tell whether a hook Job removes it', () => {
    const result = planned('helm4', [
      ...backend,
      asHook(configuration, 'post-install'),
      asHook(job('clean'), 'pre-delete'),
      ...bound(configurationRole('delete')),
    ]);
    expect(result).toMatchObject({ findings: [], unknown: [{ why: expect.stringContaining('Job hook/clean') }] });
  });

  it.each([
    ['is for another API group', bound({ ...configurationRole(), rules: [OWN_RESOURCES] })],
    ["is another account's", bound(configurationRole('delete'), 'controller')],
  ])('expects nothing of a Job where the permission %s', (_, permission) => {
    const chart = [...backend, asHook(configuration, 'post-install'), asHook(job('clean'), 'pre-delete')];
    expect(verdicts(planned('helm4', [...chart, ...permission]))).toEqual(['error orphaned-webhook']);
  });
});

describe('CRDs', () => {
  const converter = conversionFixture({ name: 'hook' });
  const { crd } = converter;
  const unconverted = { ...crd, spec: { ...crd.spec, conversion: undefined } };

  it('whose conversion still names a removed Service', () => {
    expect(verdicts(planned('helm4', converter.objects, [crd]))).toEqual(['error backend-unavailable']);
    expect(verdicts(planned('helm4', [...converter.backend, inCrds(crd)]))).toEqual(['error orphaned-webhook']);
    expect(verdicts(planned('helm4', converter.objects, [unconverted]))).toEqual([]);
  });

  it('in crds/ are not upgraded by Helm', () => {
    const [old, next] = [
      [inCrds(unconverted)],
      [inCrds({ ...unconverted, spec: { ...unconverted.spec, versions: crd.spec.versions.slice(0, 1) } })],
    ];
    expect(planned('helm3', old, next)).toMatchObject({
      changes: [{ action: 'unchanged' }],
      findings: [{ rule: 'version-skew', cause: 'stale-definition' }],
    });
    expect(planned('helm4', [], next).findings[0]?.message).toContain('without this CRD');
    expect(planned('argocd', old, next)).toMatchObject({ changes: [{ action: 'update' }], findings: [] });
    expect(verdicts(planned('helm3', old, old))).toEqual([]);
  });
});

describe('the resulting state', () => {
  const deadlocking = webhookFixture({ name: 'hook', rules: [rule(['pods'])] }).objects;

  it('shows a finding that is new, and only counts one that is not', () => {
    expect(verdicts(planned('helm4', objects, deadlocking))).toEqual(['error restart-deadlock']);
    expect(planned('helm4', deadlocking, deadlocking)).toMatchObject({
      findings: [],
      summary: [expect.stringContaining('restart-deadlock')],
    });
  });

  it('remembers that a Job filled the bundle on install', () => {
    const { caBundle: _filled, ...clientConfig } = configuration.webhooks[0].clientConfig;
    const tasks = [job('patch'), configurationRole('patch')].map((task) =>
      asHook(task, 'post-install', 'before-hook-creation,hook-succeeded'),
    );
    const chart = [...backend, { ...configuration, webhooks: [{ ...configuration.webhooks[0], clientConfig }] }];
    expect(verdicts(linted('helm3', chart))).toEqual(['error ca-bundle-invalid']);
    expect(verdicts(linted('helm3', [...chart, ...tasks]))).toEqual([]);
    expect(verdicts(planned('helm3', [...chart, ...tasks], [...chart, ...tasks]))).toEqual([]);
  });

  it('leaves out a test hook, unless the tool knows no hooks', () => {
    const chart = [...deadlocking.slice(0, -1), asHook(deadlocking.at(-1), 'test')];
    expect(verdicts(linted('helm4', chart))).toEqual([]);
    expect(verdicts(linted('flux-kustomize', chart))).toEqual(['error restart-deadlock']);
  });
});

describe('an object with only generateName', () => {
  const task = { ...job(''), metadata: { name: '', generateName: 'task-', namespace: 'hook' } };

  it.each([
    ['kubectl', task, true],
    ['flux-kustomize', task, true],
    ['argocd', task, true],
    ['argocd', asHook(task, 'pre-upgrade'), false],
    ['helm3', task, true],
    ['helm3', asHook(task, 'pre-upgrade'), true],
    ['helm3', asHook(task, 'pre-upgrade', 'hook-succeeded'), true],
    ['helm3', asHook(task, 'pre-upgrade', 'hook-failed'), false],
    ['helm4', asHook(task, 'pre-upgrade', 'hook-failed'), true],
    ['helm4', asHook(task, 'test'), false],
  ] as const)('case %# under %s', (tool, object, isRefused) => {
    const expected = isRefused ? [{ what: expect.stringContaining('Job hook/task-') }] : [];
    expect(linted(tool, [...objects, object]).unknown).toMatchObject(expected);
    const { unknown, changes } = planned(tool, objects, [...objects, object]);
    expect(unknown).toMatchObject(expected);
    expect(changes.some(({ action }) => action === 'conflict')).toBe(isRefused);
  });
});

it('says that a v1beta1 configuration is no longer served', () => {
  const chart = [...backend, { ...configuration, apiVersion: 'admissionregistration.k8s.io/v1beta1' }];
  const line = expect.stringContaining('no longer serves v1beta1');
  expect(linted('helm4', chart).summary).toContainEqual(line);
  expect(planned('helm4', objects, chart).summary).toContainEqual(line);
  expect(planned('helm4', chart, objects).summary).not.toContainEqual(line);
  const render = { manifests: manifestsOf(chart) };
  const older = lint({ tool: 'helm4', render }, { kubeVersion: '1.21', capturedAt: new Date().toISOString() });
  expect(older.summary).not.toContainEqual(line);
});
