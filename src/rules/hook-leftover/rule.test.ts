import { describe, expect, it } from 'vitest';
import { webhookFixture } from '../../../test/support/cluster/fixtures.ts';
import {
  asHook,
  bound,
  configMap,
  configurationRole,
  job,
  linted,
  planned,
  verdicts,
} from '../../../test/support/delivering.ts';
import { findingsOf } from '../../../test/support/snapshots.ts';
import { refOf } from '../../model/objects.ts';

const task = configMap('task');

describe('a delete policy', () => {
  it.each([
    ['helm3', 'pre-delete', 'hook-succeeded, hook-failed', ['warning hook-leftover']],
    ['helm3', 'post-install,post-upgrade', 'hook-failed', ['error hook-leftover']],
    ['helm3', 'pre-delete', undefined, []],
    ['helm3', 'pre-delete', 'hook-succeeded,before-hook-creation', []],
    ['helm3', 'pre-install', 'hook-succeeded', []],
    ['helm3', 'test', 'hook-succeeded', []],
    ['helm4', 'post-install,post-upgrade', 'hook-failed', []],
    ['argocd', 'post-install,post-upgrade', 'hook-failed', []],
    ['kubectl', 'pre-delete', 'hook-succeeded', []],
  ] as const)('under %s on %s of %s', (tool, events, policy, expected) => {
    expect(verdicts(linted(tool, [asHook(task, events, policy)]))).toEqual(expected);
  });

  it.each(['helm4', 'argocd', 'kubectl'] as const)('lets %s trip over a Job whose template changes', (tool) => {
    const [old, next] = ['1.0.0', '2.0.0'].map((tag) =>
      asHook(job('task', 'hook', tag), 'post-install,post-upgrade', 'hook-failed'),
    );
    expect(verdicts(planned(tool, [old], [next]))).toEqual(['error hook-leftover']);
  });
});

describe('a configuration that is a hook', () => {
  const { backend, configuration } = webhookFixture({ name: 'hook' });
  const chart = [...backend, asHook(configuration, 'post-install,post-upgrade')];

  it('outlives a Helm release, but not an Argo CD Application', () => {
    expect(linted('helm4', chart).findings).toMatchObject([{ rule: 'hook-leftover', cause: 'outlives-release' }]);
    expect(verdicts(linted('argocd', chart))).toEqual([]);
  });

  it('is silent where a twin or a Job removes it', () => {
    const twin = asHook({ ...configuration, webhooks: [] }, 'post-delete', 'before-hook-creation,hook-succeeded');
    expect(verdicts(linted('helm3', [...chart, twin]))).toEqual([]);
    expect(
      verdicts(linted('helm3', [...chart, asHook(job('clean'), 'pre-delete'), ...bound(configurationRole('delete'))])),
    ).toEqual([]);
  });
});

describe('in a cluster', () => {
  function scan(objects: any[], events: string[], more = {}, deletePolicies = ['hook-succeeded']) {
    const members = objects.map((object) => ({ object: refOf(object), hook: { events, deletePolicies } }));
    const release = {
      tool: 'helm',
      name: 'app',
      namespace: 'hook',
      state: 'deployed',
      detail: 'deployed',
      current: { members },
      ...more,
    } as const;
    return findingsOf(objects, { releases: [release] });
  }
  const ended = (type: string) => ({ ...job('clean'), status: { conditions: [{ type, status: 'True' }] } });

  it('will block the next run, and may be deleted', () => {
    expect(scan([task], ['pre-delete'])).toMatchObject([
      { severity: 'error', active: false, cause: 'blocking-leftover', owner: { name: 'app' } },
    ]);
  });

  it.each([
    ['failed', 'failed', 'pre-upgrade', 'Failed', true],
    ['failed', 'failed', 'pre-install', 'Failed', true],
    ['failed', 'failed', 'pre-upgrade', 'Succeeded', false],
    ['failed', 'failed', 'test', 'Failed', false],
    ['deployed', 'deployed', 'pre-upgrade', 'Failed', false],
    ['changing', 'pending-upgrade', 'pre-upgrade', 'Running', false],
    ['changing', 'uninstalling', 'pre-delete', 'Running', false],
  ])(
    'of an upgrade, in a release that is %s (%s) and whose %s hook is %s, blocks now: %s',
    (state, detail, event, lastRun, active) => {
      const members = [
        { object: refOf(task), hook: { events: ['pre-upgrade'], deletePolicies: ['hook-failed'] } },
        { object: refOf(job('last')), hook: { events: [event], deletePolicies: [], lastRun } },
      ];
      expect(scan([task], [], { state, detail, current: { members } })).toMatchObject([{ active }]);
    },
  );

  it('is not offered for deletion when it is meant to stay', () => {
    const secret = { apiVersion: 'v1', kind: 'Secret', metadata: task.metadata };
    expect(scan([secret], ['pre-upgrade'], {}, ['hook-failed'])).toMatchObject([{ cause: 'lasting-hook' }]);
  });

  it('is silent on the default policy, on install hooks and under Helm 4', () => {
    expect(scan([task], ['pre-delete'], {}, [])).toEqual([]);
    expect(scan([task], ['post-install'])).toEqual([]);
    expect(scan([task], ['pre-upgrade'], { applyMethod: 'ssa' })).toEqual([]);
    expect(scan([task], ['pre-delete'], { applyMethod: 'csa' })).toEqual([]);
  });

  it('finds a failed Job under Helm 4 too', () => {
    expect(scan([ended('Failed')], ['pre-upgrade'], { applyMethod: 'ssa' })).toHaveLength(1);
  });

  it('tells a running uninstall from a stuck one', () => {
    const uninstalling = { state: 'changing', detail: 'uninstalling' };
    expect(scan([task, job('clean')], ['pre-delete'], uninstalling)).toEqual([]);
    expect(scan([task, ended('Failed')], ['pre-delete'], uninstalling)).toHaveLength(2);
  });
});
