import { expect, it } from 'vitest';
import { cniDaemonSet, rule, workloadObject } from '../../../test/support/cluster/fixtures.ts';
import { podHook } from '../../../test/support/guarding.ts';
import { snapshotOf } from '../../../test/support/snapshots.ts';
import { blockersOf } from '../../commands/guard/own-workload.ts';
import { nextDeadlockByAge } from '../../commands/guard/watches.ts';
import { planHeal } from './heal.ts';

/** With no pod anywhere. */
function afterColdStart(hooks: any[], others: any[] = []) {
  return snapshotOf([...hooks.flatMap(({ objects }) => objects), ...others]);
}

function plan(hooks: any[], editable: string[]) {
  const canEdit = ({ object }: any) => editable.includes(object.name);
  const names = (subjects: any[]) => subjects.map(({ kind, name }) => `${kind} ${name}`).sort();
  return planHeal(afterColdStart(hooks), { isDue: canEdit, canEdit }).steps.map((step) => ({
    on: step.configuration.metadata.name,
    exempts: names(step.exemptions.map(({ subject }) => subject)),
    waitsFor: names(step.waitsFor),
    requeues: names(step.requeues),
  }));
}

it('breaks a mutual pair on the side that has opted in', () => {
  const pair = [podHook('a', ['b']), podHook('b', ['a'])];
  expect(plan(pair, ['a'])).toMatchObject([{ on: 'a', exempts: ['Deployment b'] }]);
  expect(plan(pair, ['b'])).toMatchObject([{ on: 'b', exempts: ['Deployment a'] }]);
  expect(plan(pair, ['a', 'b'])).toHaveLength(1);
});

it('opens nothing for pods that another deadlock would still block', () => {
  const layers = [podHook('lower', ['lower', 'upper']), podHook('upper', ['upper'])];
  expect(plan(layers, ['upper'])).toEqual([]);
  expect(plan(layers, ['lower', 'upper']).map(({ on }) => on)).toEqual(['lower', 'upper']);
});

it('requeues a backend that only waits behind the cycle, but keeps no exemption for its sake', () => {
  expect(plan([podHook('self', ['self', 'behind']), podHook('behind', ['nowhere'])], ['self'])).toEqual([
    {
      on: 'self',
      exempts: ['Deployment self'],
      waitsFor: ['Deployment self', 'Service self'],
      requeues: ['Deployment behind', 'Deployment self'],
    },
  ]);
});

it.each([
  ['kube-system', true],
  ['kube-node-lease', true],
  ['elsewhere', false],
])('frees the control plane too, where the webhook refuses the Leases of %s: %s', (namespace, isFreed) => {
  const rules = [rule(['pods']), rule(['leases'], ['UPDATE'], ['coordination.k8s.io'])];
  const snapshot = afterColdStart([podHook('self', ['self', namespace], { rules })]);
  const [{ exemptions }] = planHeal(snapshot, { isDue: () => true, canEdit: () => true }).steps;
  expect(exemptions.some(({ covers }) => covers.includes('Leases'))).toBe(isFreed);
});

it('looks again at the moment when a new workload without pods counts as deadlocked', () => {
  const hook = podHook('new', ['new']);
  hook.workload.metadata.creationTimestamp = '2030-01-01T00:00:00Z';
  const at = (time: number) => snapshotOf(hook.objects, { capturedAt: new Date(time).toISOString() });
  const steps = (time: number) => planHeal(at(time), { isDue: () => true, canEdit: () => true }).steps.length;
  const due = nextDeadlockByAge(at(Date.parse('2030-01-01T00:00:01Z')));
  expect([steps(due - 1), steps(due)]).toEqual([0, 1]);
  expect(nextDeadlockByAge(at(due))).toBe(Number.POSITIVE_INFINITY);
});

it('takes for blockers of its own pods only the webhooks that would stay down', () => {
  const guard: any = workloadObject({ name: 'guard' });
  const blockers = (hooks: any[], others?: any[]) =>
    blockersOf(afterColdStart(hooks, others), guard).map(({ callout, exemption }) => [
      callout.object.name,
      !!exemption,
    ]);
  expect(blockers([podHook('safe', ['guard']), podHook('apart', ['apart'])])).toEqual([]);
  expect(blockers([podHook('self', ['self', 'guard'])])).toEqual([['self', true]]);
  expect(blockers([podHook('net', ['kube-system'])], [cniDaemonSet()])).toEqual([['net', false]]);
});
