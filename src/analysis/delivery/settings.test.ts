import { describe, expect, it } from 'vitest';
import { workloadObject } from '../../../test/support/cluster/fixtures.ts';
import { asHook, configMap, job, manifestsOf } from '../../../test/support/delivering.ts';
import { helmRoleOf } from './helm.ts';
import { strandedSettings, upgradeTwinsIn } from './settings.ts';

describe('settings that are a hook of the install alone', () => {
  const stranded = (kind, source, reads = true) => {
    const container = { envFrom: [{ [source]: { name: reads ? 'settings' : 'other' } }] };
    const release = (value) =>
      manifestsOf([
        asHook({ ...configMap('settings', btoa(value)), kind }, 'pre-install'),
        workloadObject({ name: 'hook', container }),
      ]);
    return strandedSettings({ previous: release('a'), next: release('b'), roleOf: helmRoleOf });
  };

  it('blame the hook, and not the pods, where a workload reads them', () => {
    expect(stranded('ConfigMap', 'configMapRef')).toMatchObject([{ reader: { kind: 'ConfigMap' }, reads: 'hook' }]);
    expect(stranded('ConfigMap', 'configMapRef', false)).toEqual([]);
  });

  it('are no fault in a Secret, which is meant to keep its first password', () => {
    expect(stranded('Secret', 'secretRef')).toEqual([]);
  });
});

it.each([
  ['an upgrade hook that does the same', asHook(job('again'), 'post-upgrade'), true],
  ['an upgrade hook with another image', asHook(job('again', 'hook', '2.0.0'), 'post-upgrade'), false],
  ['an ordinary Job', job('again'), false],
])('judges whether %s stands in for an install hook', (_, other, expected) => {
  const task = asHook(job('setup'), 'post-install');
  expect(upgradeTwinsIn(manifestsOf([task, other]), helmRoleOf)(task)).toBe(expected);
});
