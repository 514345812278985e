import { budgetsOf } from '../../analysis/drain/budgets.ts';
import { type Scenario, zoneOf } from '../../analysis/drain/scenario.ts';
import { belongsToNode, type Server, workloadOf } from '../../analysis/drain/servers.ts';
import { formatObject, refOf } from '../../model/objects.ts';
import { commandLine, kubectlOn, type Remedy } from '../../model/remedy.ts';
import { formatSelector } from '../../model/selectors.ts';
import type { Snapshot } from '../../model/snapshot.ts';
import { desiredPods, templateOf } from '../../model/workloads.ts';

const MAX_NODES_IN_COMMAND = 10;

/** An anti-affinity is suggested only on a key by which the nodes that remain differ from all that are lost. */
function spreadOut(snapshot: Snapshot, { type, nodes }: Scenario): string {
  const zones = new Set(nodes.map((name) => snapshot.get('Node', name)).map((node) => node && zoneOf(node)));
  const hasOtherZone =
    zones.size === 1 &&
    !zones.has(undefined) &&
    snapshot.all('Node').some((node) => zoneOf(node) && !zones.has(zoneOf(node)));
  const byZone = 'topology.kubernetes.io/zone';
  if (type !== 'zone' && nodes.length === 1) {
    const wider = hasOtherZone ? `, or on ${byZone} to outlast its zone too` : '';
    return `Keep a pod on another node, as with a pod anti-affinity on kubernetes.io/hostname${wider}.`;
  }
  return hasOtherZone
    ? `Keep a pod in another zone, as with a pod anti-affinity on ${byZone}.`
    : 'Keep a pod on a node that is not among these.';
}

/** What keeps a ready pod through the scenario: a replica elsewhere, and in a drain a budget. */
export function keepOnePod(snapshot: Snapshot, { pods, ready }: Server, scenario: Scenario): Remedy {
  const pod = pods.find((each) => !belongsToNode(each) && workloadOf(snapshot, each));
  const workload = pod && workloadOf(snapshot, pod);
  if (!pod || !workload) return 'Run one of its pods on another node.';
  const { name, namespace = 'default' } = workload.metadata;
  const pinned = templateOf(workload).spec?.nodeName;
  if (pinned)
    return `Remove nodeName from the pod template of ${formatObject(workload)}, which puts every pod on ${pinned}.`;
  const replicas = desiredPods(workload) ?? 1;
  const scale =
    replicas < 2
      ? ['Add a replica:', kubectlOn('scale', refOf(workload), '--replicas=2')]
      : ready < 2
        ? [`Only one pod of ${formatObject(workload)} is ready. Get another ready first.`]
        : [];
  if (scenario.sudden) return [scale, spreadOut(snapshot, scenario)];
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
  const isUnread = snapshot.whyUnread({ kind: 'PodDisruptionBudget', namespace }) !== undefined;
  return [
    scale,
    isUnread ? 'Check that it has no budget yet, since a pod with two cannot be evicted.' : [],
    'Add a budget, so that a drain waits for the replacement:',
    commandLine('kubectl', 'create', 'poddisruptionbudget', name, '-n', namespace, selector, '--min-available=1'),
  ];
}

export function oneAtATime(order: readonly string[], { nodes }: Scenario): Remedy {
  const text = `Or cordon all the nodes first, and drain these one at a time, each when the pods of the last are ready again: ${order.join(', ')}.`;
  return nodes.length > MAX_NODES_IN_COMMAND ? text : [text, commandLine('kubectl', 'cordon', ...nodes)];
}
