import { describe, expect, it } from 'vitest';
import { rule } from '../../../test/support/cluster/fixtures.ts';
import { configMap, job } from '../../../test/support/delivering.ts';
import { releaseOf } from '../../../test/support/releases.ts';
import { ANSWERED, failed, liveWebhook, snapshotOf, without } from '../../../test/support/snapshots.ts';
import { keyOf, refOf } from '../../model/objects.ts';
import { remedyText } from '../../model/remedy.ts';
import { runRules } from '../../rules/run.ts';
import { faultsIn } from '../faults.ts';
import { planRepairs } from '../plan.ts';
import { isTemporary } from '../repair.ts';

function plan(objects, options, ...names) {
  const snapshot = snapshotOf(objects, options);
  const faults = faultsIn(snapshot, runRules(snapshot), names);
  const { repairs, refusals } = planRepairs(snapshot, faults, { reissues: new Map(), candidates: new Map() });
  return {
    made: repairs.map((repair) => `${repair.action}${isTemporary(repair) ? ' for a time' : ''}`),
    said: [...repairs.flatMap(({ notes }) => notes), ...refusals.map(({ remedy }) => remedyText(remedy))].join('\n'),
  };
}

describe('a leftover hook', () => {
  const UNUSED = { users: [], unconfirmed: [] };
  const leftover = (object, state, use, ...names) => {
    const hook = { events: ['pre-upgrade'], deletePolicies: ['hook-succeeded'], lastRun: 'Failed' };
    const release = releaseOf([], { state, detail: state, current: { members: [{ object: refOf(object), hook }] } });
    return plan([object], { releases: [release], hookUses: use && { [keyOf(object)]: use } }, ...names);
  };
  const task = configMap('task');

  it('is deleted if it blocks now and is unused', () => {
    expect(leftover(task, 'failed', UNUSED).made).toEqual(['delete-hook']);
  });

  it.each([
    ['No operation of Helm', task, 'deployed', UNUSED],
    ['Job hook/app uses it', task, 'failed', { ...UNUSED, users: [refOf(job('app', 'hook'))] }],
    ['nothing uses it: forbidden', task, 'failed', { ...UNUSED, unconfirmed: ['forbidden'] }],
    ['its users were not read', task, 'failed', undefined],
    ['The Job has not finished', job('task'), 'failed', UNUSED],
  ])('needs its name, and is then told "%s"', (words, object, state, use) => {
    expect(leftover(object, state, use).made).toEqual([]);
    expect(leftover(object, state, use, 'task')).toEqual({
      made: ['delete-hook'],
      said: expect.stringContaining(words),
    });
  });

  it.each(['Secret', 'PersistentVolumeClaim'])('stays even by name if it is a %s', (kind) => {
    expect(leftover({ ...task, kind, data: undefined }, 'failed', UNUSED, 'task').made).toEqual([]);
  });
});

describe('an exemption', () => {
  const DOWN = failed('no endpoints available for service "hook"');
  const onPods = (name) => liveWebhook({ name, rules: [rule(['pods'])] }).objects;
  const stopped = (...names) => without(names.flatMap(onPods), 'Pod', 'EndpointSlice');
  const old = { kubeVersion: '1.27', probe: DOWN };

  it('lasts without a name only where it is narrow', () => {
    expect(plan(stopped('hook'), { probe: DOWN }).made).toEqual(['exempt-pods']);
    expect(plan(stopped('hook'), old)).toEqual({
      made: ['exempt-pods for a time'],
      said: expect.stringContaining('only if you name hook'),
    });
    expect(plan(stopped('hook'), old, 'hook').made).toEqual(['exempt-pods']);
    expect(plan(onPods('hook'), { ...old, probe: ANSWERED }, 'hook').made).toEqual(['exempt-pods']);
  });

  it('does not last on a webhook that is only on the cycle of a named one', () => {
    expect(plan(stopped('a', 'b'), old, 'a')).toEqual({
      made: ['exempt-pods for a time'],
      said: expect.stringMatching(/you name (a and b|b and a)/),
    });
    expect(plan(stopped('a', 'b'), old, 'a', 'b').made).toEqual(['exempt-pods']);
  });

  it('leaves out the namespaces of the Leases only by name', () => {
    const { objects } = liveWebhook({ rules: [rule(['leases'], ['*'], ['coordination.k8s.io'])] });
    const options = { ...old, probe: failed('context deadline exceeded') };
    expect(plan(objects, options)).toEqual({ made: [], said: expect.stringContaining('Everything in kube-system') });
    expect(plan(objects, options, 'hook').made).toEqual(['exclude-control-plane']);
    expect(plan(objects, { ...options, kubeVersion: '1.34' }).made).toEqual(['exclude-control-plane']);
  });
});
