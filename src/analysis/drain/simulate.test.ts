import { describe, expect, it } from 'vitest';
import { liveWebhook, runningPod, snapshotOf, without } from '../../../test/support/snapshots.ts';
import { savedForm } from '../../io/snapshots/form.ts';
import { Snapshot } from '../../model/snapshot.ts';
import type { NodeFate } from './placement.ts';
import { simulate } from './simulate.ts';

const ZONE = 'topology.kubernetes.io/zone';
const IN_ZONE = { nodeSelector: { [ZONE]: 'a' } };
const PREMISES = { isFailing: () => false };

function node(name: string, status = 'True'): any {
  const conditions = [{ type: 'Ready', status }];
  return { apiVersion: 'v1', kind: 'Node', metadata: { name, labels: { [ZONE]: name[0] } }, status: { conditions } };
}

/** One backend on node a1, whose pod may have more than its template. */
function objectsOf({ podSpec, admitted, more = [] }: any): any[] {
  const { objects, pod } = liveWebhook({ podSpec });
  Object.assign(pod.spec, { nodeName: 'a1' }, admitted);
  return [node('a1'), node('a2'), node('b1'), ...more, ...objects];
}

/** A saved snapshot must give the same answer. */
function obstacles(fate: NodeFate, nodes: string[], layout: object): string[] {
  const live = snapshotOf(objectsOf(layout));
  const [found, saved] = [live, new Snapshot(savedForm(live.data))].map((snapshot) =>
    [...simulate(snapshot, PREMISES, { fate, stages: [nodes] }).unreplaced.values()].map(({ type }) => type),
  );
  expect(saved).toEqual(found);
  return found!;
}

describe('the pod of a lost node', () => {
  it.each([
    [undefined, ['awaits-removal']],
    [300, []],
  ])('stays if it tolerates that by name for %s seconds: %j', (tolerationSeconds, expected) => {
    const tolerations = [{ key: 'node.kubernetes.io/unreachable', operator: 'Exists', tolerationSeconds }];
    expect(obstacles('lost', ['a1'], { podSpec: { tolerations } })).toEqual(expected);
  });

  it.each([
    [['a1', 'a2'], 'True', []],
    [['a1', 'a2'], 'False', ['awaits-removal']],
    [['a1', 'a2', 'a3'], 'True', ['awaits-removal']],
    [['a1', 'a2', 'a3', 'a4'], 'True', []],
  ])('stays only if most of its zone is down, and not all: %j, with a3 ready: %s', (nodes, ready, expected) => {
    const more = [node('a3', ready), node('a4')];
    expect(obstacles('lost', nodes, { more })).toEqual(expected);
    expect(obstacles('removed', nodes, { more })).toEqual([]);
  });
});

describe('a replacement', () => {
  it('keeps to the pool to which admission has tied its pod', () => {
    expect(obstacles('cordoned', ['a1', 'a2'], { admitted: IN_ZONE })).toEqual(['no-node']);
    expect(obstacles('cordoned', ['a1'], { admitted: IN_ZONE })).toEqual([]);
  });

  it('has the tolerations that admission adds', () => {
    const tainted = { ...node('a3'), spec: { taints: [{ key: 'pool', effect: 'NoSchedule' }] } };
    const layout = { podSpec: IN_ZONE, more: [tainted] };
    const admitted = { tolerations: [{ key: 'pool', operator: 'Exists' }] };
    expect(obstacles('cordoned', ['a1', 'a2'], layout)).toEqual(['no-node']);
    expect(obstacles('cordoned', ['a1', 'a2'], { ...layout, admitted })).toEqual([]);
  });

  it.each([
    ['Unknown', ['no-node']],
    ['True', []],
  ])('that tolerates everything needs a kubelet that reports: %s', (ready, expected) => {
    const podSpec = { ...IN_ZONE, tolerations: [{ operator: 'Exists' }] };
    expect(obstacles('removed', ['a1', 'a2'], { podSpec, more: [node('a3', ready)] })).toEqual(expected);
  });

  it.each([
    ['OrderedReady', 0, ['cannot-start']],
    ['OrderedReady', 2, []],
    ['Parallel', 0, []],
  ])('of pod 1 of a StatefulSet that is %s, whose pod %i is not ready: %j', (policy, unready, expected) => {
    const { objects, workload } = liveWebhook({ workloadKind: 'StatefulSet', replicas: 3 });
    workload.spec.podManagementPolicy = policy;
    const pods = [0, 1, 2].map((index) => {
      const pod = runningPod(workload, index);
      Object.assign(pod.metadata.ownerReferences[0], { kind: 'StatefulSet', name: 'hook' });
      pod.spec.nodeName = index === 1 ? 'a1' : 'b1';
      if (index === unready) pod.status.conditions[0].status = 'False';
      return pod;
    });
    const snapshot = snapshotOf([node('a1'), node('b1'), ...without(objects, 'Pod'), ...pods]);
    const { unreplaced } = simulate(snapshot, PREMISES, { fate: 'cordoned', stages: [['a1']] });
    expect([...unreplaced.values()].map(({ type }) => type)).toEqual(expected);
  });

  it('is in doubt where it can only go back to a node that is drained', () => {
    const snapshot = snapshotOf(objectsOf({ podSpec: { ...IN_ZONE, tolerations: [{ operator: 'Exists' }] } }));
    const unknownFor = (...nodes: string[]) =>
      simulate(snapshot, PREMISES, { fate: 'cordoned', stages: [nodes] }).unknown;
    expect(unknownFor('a1')).toEqual([]);
    expect(unknownFor('a1', 'a2')).toMatchObject([{ why: expect.stringContaining('whose cordon it tolerates') }]);
  });

  it('is not known to fit while the pods that it must avoid are unread', () => {
    const term = { labelSelector: { matchLabels: { app: 'db' } }, namespaces: ['db'], topologyKey: ZONE };
    const affinity = { podAntiAffinity: { requiredDuringSchedulingIgnoredDuringExecution: [term] } };
    const whole = snapshotOf(objectsOf({ podSpec: { affinity } }));
    const coverage = whole.data.coverage.map((scope) =>
      scope.kind === 'Pod' ? { ...scope, namespace: 'hook' } : scope,
    );
    const unknownIn = (snapshot: Snapshot) =>
      simulate(snapshot, PREMISES, { fate: 'cordoned', stages: [['a1']] }).unknown;
    expect(unknownIn(whole)).toEqual([]);
    expect(unknownIn(new Snapshot({ ...whole.data, coverage }))).toMatchObject([
      { what: expect.stringContaining('fits a node') },
    ]);
  });
});
