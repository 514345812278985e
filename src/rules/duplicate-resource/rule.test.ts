import { expect, it } from 'vitest';
import { asHook, configMap, job, linted, planned, verdicts } from '../../../test/support/delivering.ts';
import { DELIVERY_TOOLS } from '../../analysis/delivery/models.ts';
import { remedyText } from '../../model/remedy.ts';

const [first, second] = [configMap('x', 'a'), configMap('x', 'b')];
const twins = [
  asHook(first, 'post-delete', 'before-hook-creation,hook-succeeded'),
  asHook(second, 'post-install,post-upgrade'),
];

it.each([
  ['helm3', 'error', 'the install fails'],
  ['helm4', 'warning', 'race'],
  ['flux-helm', 'error', 'passes every render through kustomize'],
  ['argocd', 'warning', 'keeps only the last copy (all.yaml:2)'],
  ['flux-kustomize', 'error', 'refuses to build'],
  ['kubectl', 'warning', 'keeps only the last copy (all.yaml:2)'],
] as const)('says what %s does with two copies', (tool, severity, words) => {
  expect(linted(tool, [first, second]).findings).toMatchObject([
    { rule: 'duplicate-resource', severity, message: expect.stringContaining(words), location: { line: 2 } },
  ]);
});

it('offers harden only where the tool can run it', () => {
  const remedyUnder = (tool) => remedyText(linted(tool, [first, second]).findings[0].remedy);
  expect(remedyUnder('argocd')).toContain('harden --via argocd');
  expect(remedyUnder('flux-helm')).not.toContain('harden --via');
});

it('minds hooks on different events under Argo CD and Flux, and not under Helm', () => {
  expect(verdicts(linted('argocd', twins))).toEqual(['warning duplicate-resource']);
  expect(verdicts(linted('flux-helm', twins))).toEqual(['error duplicate-resource']);
  expect(verdicts(planned('flux-helm', twins))).toEqual([]);
  for (const tool of ['helm3', 'helm4'] as const) expect(verdicts(linted(tool, twins))).toEqual([]);
});

it('says that a hook which Argo CD never applies displaces the ordinary copy', () => {
  expect(linted('argocd', [first, asHook(second, 'test')]).findings[0]?.message).toContain('never created');
});

it('tells a hook that makes way for its ordinary twin from one that clashes with it or removes it', () => {
  expect(
    verdicts(linted('helm3', [first, asHook(second, 'pre-install', 'before-hook-creation,hook-succeeded')])),
  ).toEqual([]);
  expect(verdicts(linted('helm3', [first, asHook(second, 'pre-install')]))).toEqual(['error duplicate-resource']);
  const removing = asHook(second, 'post-install', 'before-hook-creation,hook-succeeded');
  expect(linted('helm4', [first, removing]).findings).toMatchObject([{ cause: 'deleted-by-twin' }]);
});

it.each(DELIVERY_TOOLS)('is silent under %s on other namespaces, other kinds and generated names', (tool) => {
  const generated = { ...job(''), metadata: { name: '', generateName: 'task-', namespace: 'hook' } };
  expect(verdicts(linted(tool, [first, configMap('x', 'a', 'other'), job('x'), generated, generated]))).toEqual([]);
});

it('foresees that Helm refuses a former hook, and that Flux takes it over', () => {
  const from = [asHook(first, 'pre-install')];
  expect(planned('helm4', from, [first]).findings).toMatchObject([{ severity: 'error', cause: 'owned-elsewhere' }]);
  expect(verdicts(planned('flux-helm', from, [first]))).toEqual([]);
});
