import { describe, expect, it } from 'vitest';
import type { Node, Pod } from '../../model/kinds.ts';
import type { PodSpec } from '../../model/pod-spec.ts';
import { describeMisfits, fitOf, nextPodOf } from './fit.ts';
import { parseQuantity } from './room.ts';

const node = (name: string, labels = {}, rest: Partial<Node> = {}): Node => ({
  apiVersion: 'v1',
  kind: 'Node',
  metadata: { name, labels: { host: name, ...labels } },
  ...rest,
});
const pod = (nodeName: string, app: string, spec: PodSpec = {}, namespace = 'a'): Pod => ({
  apiVersion: 'v1',
  kind: 'Pod',
  metadata: { name: `${app}-${nodeName}`, namespace, labels: { app } },
  spec: { ...spec, nodeName },
});
const fit = (spec: PodSpec, nodes: Node[], pods: Pod[] = [], kind = 'Deployment') => {
  const template = { metadata: { labels: { app: 'hook' } }, spec };
  const workload = { apiVersion: 'apps/v1', kind, metadata: { name: 'hook', namespace: 'a' }, spec: { template } };
  return fitOf(nextPodOf(workload), { nodes, pods });
};
const fitting = (...given: Parameters<typeof fit>) => fit(...given).fitting.map(({ metadata }) => metadata.name);
const near = (app: string, topologyKey: string, more = {}) => ({
  requiredDuringSchedulingIgnoredDuringExecution: [{ labelSelector: { matchLabels: { app } }, topologyKey, ...more }],
});
const asking = (cpu: string): PodSpec => ({ containers: [{ name: 'c', resources: { requests: { cpu } } }] });
const zones = [node('n1', { zone: 'x', size: '2' }), node('n2', { zone: 'x', size: '8' }), node('n3', { zone: 'y' })];

describe('which nodes a pod fits', () => {
  it('needs the selector and one term of the affinity', () => {
    const nodeSelectorTerms = [
      { matchExpressions: [{ key: 'size', operator: 'Gt', values: ['4'] }] },
      { matchFields: [{ key: 'metadata.name', operator: 'In', values: ['n3'] }] },
      {},
    ];
    const affinity = { nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms } } };
    expect(fitting({ affinity }, zones)).toEqual(['n2', 'n3']);
    expect(fitting({ affinity, nodeSelector: { zone: 'x' } }, zones)).toEqual(['n2']);
    expect(describeMisfits(fit({ nodeSelector: { zone: 'y' } }, zones).misfits)).toEqual([
      'nodes n1, n2: each does not match the node selector zone=y',
    ]);
  });

  it('keeps off cordons and taints that it does not tolerate', () => {
    const tainted = (effect: string) => node(effect, {}, { spec: { taints: [{ key: 'k', value: 'v', effect }] } });
    const cordoned = node('cordoned', {}, { spec: { unschedulable: true } });
    const nodes = [cordoned, ...['NoSchedule', 'NoExecute', 'PreferNoSchedule'].map(tainted)];
    expect(fitting({}, nodes)).toEqual(['PreferNoSchedule']);
    expect(fitting({}, nodes, [], 'DaemonSet')).toEqual(['cordoned', 'PreferNoSchedule']);
    expect(fitting({ tolerations: [{ key: 'k', value: 'w' }] }, nodes)).toHaveLength(1);
    expect(fitting({ tolerations: [{ key: 'k', value: 'v' }] }, nodes)).toHaveLength(3);
    expect(fitting({ tolerations: [{ operator: 'Exists' }] }, nodes)).toHaveLength(4);
    expect(fitting({ nodeName: 'cordoned' }, nodes)).toEqual(['cordoned']);
  });

  it("honours its own anti-affinity and its neighbours'", () => {
    const apart = { affinity: { podAntiAffinity: near('hook', 'zone') } };
    expect(fitting(apart, zones, [pod('n1', 'hook')])).toEqual(['n3']);
    expect(fitting(apart, zones, [pod('n1', 'hook', {}, 'elsewhere')])).toHaveLength(3);
    expect(fitting({}, zones, [pod('n3', 'db', apart)])).toEqual(['n1', 'n2']);
    const anywhere = { affinity: { podAntiAffinity: near('hook', 'host', { namespaceSelector: {} }) } };
    expect(fitting(anywhere, zones, [pod('n1', 'hook', {}, 'elsewhere')])).toEqual(['n2', 'n3']);
  });

  it('follows the pods that it wants, unless it is the first of them', () => {
    expect(fitting({ affinity: { podAffinity: near('db', 'zone') } }, zones, [pod('n3', 'db')])).toEqual(['n3']);
    expect(fitting({ affinity: { podAffinity: near('db', 'zone') } }, zones)).toEqual([]);
    expect(fitting({ affinity: { podAffinity: near('hook', 'size') } }, zones)).toEqual(['n1', 'n2']);
  });

  it('spreads where it must', () => {
    const spread = (whenUnsatisfiable: string) => ({
      topologySpreadConstraints: [
        { maxSkew: 1, topologyKey: 'zone', whenUnsatisfiable, labelSelector: { matchLabels: { app: 'hook' } } },
      ],
    });
    expect(fitting(spread('DoNotSchedule'), zones, [pod('n1', 'hook')])).toEqual(['n3']);
    expect(fitting(spread('ScheduleAnyway'), zones, [pod('n1', 'hook')])).toHaveLength(3);
  });

  it('needs room where a node says how much it has', () => {
    const nodes = [node('small', {}, { status: { allocatable: { cpu: '1', pods: '9' } } }), node('silent')];
    expect(fitting(asking('700m'), nodes, [pod('small', 'db', asking('0.3'))])).toHaveLength(2);
    expect(fitting(asking('701m'), nodes, [pod('small', 'db', asking('0.3'))])).toEqual(['silent']);
    const listening = { hostNetwork: true, containers: [{ name: 'c', ports: [{ containerPort: 443 }] }] };
    expect(fitting(listening, nodes, [pod('silent', 'db', listening)])).toEqual(['small']);
    expect(['1Ki', '1k', '1e3', 2, 'lots'].map(parseQuantity)).toEqual([1_024_000, 1e6, 1e6, 2000, Number.NaN]);
  });
});
