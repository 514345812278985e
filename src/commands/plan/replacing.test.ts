import { describe, expect, it } from 'vitest';
import { annotated, asHook, configMap, job, linted, planned, verdicts } from '../../../test/support/delivering.ts';

const expiring = (task, ttlSecondsAfterFinished) => ({ ...task, spec: { ...task.spec, ttlSecondsAfterFinished } });
const versions = (shape) => [[shape(job('task'))], [shape(job('task', 'hook', '2.0.0'))]] as const;
const actions = ({ changes }) => changes.map(({ action }) => action);

describe('a Job whose template changes', () => {
  it.each(['helm3', 'argocd', 'flux-kustomize', 'kubectl'] as const)('is gone by then with a short TTL: %s', (tool) => {
    expect(actions(planned(tool, ...versions((task) => expiring(task, 0))))).toEqual(['update']);
    expect(actions(planned(tool, ...versions((task) => expiring(task, 604_800))))).toEqual(['conflict']);
  });

  it('still conflicts where the cluster has it', () => {
    const live = (task) => ({ ...expiring(task, 60), metadata: { ...task.metadata, uid: 'a' } });
    expect(actions(planned('kubectl', ...versions(live)))).toEqual(['conflict']);
  });

  it.each([
    ['argocd', { 'argocd.argoproj.io/sync-options': 'Force=true,Replace=true' }],
    ['flux-kustomize', { 'kustomize.toolkit.fluxcd.io/force': 'Enabled' }],
  ] as const)('is replaced by force under %s alone', (tool, annotations) => {
    const [from, to] = versions((task) => annotated(task, annotations));
    expect(planned(tool, from, to)).toMatchObject({ findings: [], changes: [{ action: 'update' }] });
    expect(verdicts(planned('helm4', from, to))).toEqual(['error field-conflict']);
  });
});

it('is not certain that a hook with a short TTL blocks', () => {
  const hook = asHook(job('task'), 'post-install,post-upgrade', 'hook-failed');
  expect(verdicts(linted('helm3', [hook]))).toEqual(['error hook-leftover']);
  expect(verdicts(linted('helm3', [expiring(hook, 30)]))).toEqual(['warning hook-leftover']);
});

it('does not take one generated name for the leftover of another', () => {
  const tasks = ['1.0.0', '2.0.0'].map((tag) => asHook(job('', 'hook', tag), 'post-install'));
  expect(verdicts(linted('kubectl', tasks))).toEqual([]);
});

it('refuses new contents for an immutable ConfigMap', () => {
  const sealed = (value) => [{ ...configMap('settings', value), immutable: true }];
  expect(verdicts(planned('helm4', sealed('a'), sealed('b')))).toEqual(['error field-conflict']);
  expect(verdicts(planned('helm4', sealed('a'), sealed('a')))).toEqual([]);
});

it('leaves alone what Flux applies only where it is missing', () => {
  const once = (value) => [
    annotated(configMap('settings', value), { 'kustomize.toolkit.fluxcd.io/ssa': 'IfNotPresent' }),
  ];
  expect(planned('flux-kustomize', once('a'), once('b')).changes).toMatchObject([
    { action: 'unchanged', why: expect.stringContaining('data.value will not arrive') },
  ]);
});

it('does not prune what Argo CD is told to skip', () => {
  const skipped = annotated(configMap('settings'), { 'argocd.argoproj.io/hook': 'Skip' });
  expect(actions(planned('argocd', [configMap('settings')], [skipped], true))).toEqual([]);
});
