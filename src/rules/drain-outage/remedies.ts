import { budgetsOf } from '../../analysis/drain/budgets.ts';
import type { Scenario } from '../../analysis/drain/scenario.ts';
import { belongsToNode, type Server, workloadOf } from '../../analysis/drain/servers.ts';
import { formatObject, refOf } from '../../model/objects.ts';
import { commandLine, kubectlOn, type Remedy } from '../../model/remedy.ts';
import { formatSelector } from '../../model/selectors.ts';
import type { Snapshot } from '../../model/snapshot.ts';
import { desiredPods } from '../../model/workloads.ts';

const MAX_NODES_IN_COMMAND = 10;

/** What keeps a ready pod through the scenario: a replica elsewhere, and in a drain a budget. */
export function keepOnePod(snapshot: Snapshot, { pods, ready }: Server, { sudden, type }: Scenario): Remedy {
  const pod = pods.find((each) => !belongsToNode(each) && workloadOf(snapshot, each));
  const workload = pod && workloadOf(snapshot, pod);
  if (!pod || !workload) return 'Run one of its pods on another node.';
  const { name, namespace = 'default' } = workload.metadata;
  const replicas = desiredPods(workload) ?? 1;
  const scale =
    replicas < 2
      ? ['Add a replica:', kubectlOn('scale', refOf(workload), '--replicas=2')]
      : ready < 2
        ? [`Only one pod of ${formatObject(workload)} is ready. Get another ready first.`]
        : [];
  if (sudden) {
    const key = type === 'node' ? 'kubernetes.io/hostname' : 'topology.kubernetes.io/zone';
    const where = type === 'named' ? 'a node that is not among these' : `another ${type}`;
    return [scale, `Keep a pod on ${where}, as with a pod anti-affinity on ${key}.`];
  }
  const [budget] = budgetsOf(snapshot, pod);
  if (budget && budget.desired > 0)
    return [scale, `${formatObject(budget.object)} is met by other pods. Give it a budget of its own.`];
  if (budget) {
    const patch = '{"spec":{"minAvailable":1,"maxUnavailable":null}}';
    return [
      scale,
      'Make its budget keep one pod:',
      kubectlOn('patch', refOf(budget.object), '--type=merge', '-p', patch),
    ];
  }
  const selector = `--selector=${formatSelector(workload.spec?.selector)}`;
  return [
    scale,
    'Add a budget, so that a drain waits for the replacement:',
    commandLine('kubectl', 'create', 'poddisruptionbudget', name, '-n', namespace, selector, '--min-available=1'),
  ];
}

export function oneAtATime(order: readonly string[], { nodes }: Scenario): Remedy {
  const text = `Or cordon all the nodes first, and drain these one at a time, each when the pods of the last are ready again: ${order.join(', ')}.`;
  return nodes.length > MAX_NODES_IN_COMMAND ? text : [text, commandLine('kubectl', 'cordon', ...nodes)];
}
