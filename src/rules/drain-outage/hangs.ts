// The budgets and webhooks that keep a drain from finishing.
import { type Budget, neverAllows } from '../../analysis/drain/budgets.ts';
import type { Forecast } from '../../analysis/drain/forecast.ts';
import type { Held, Obstacle } from '../../analysis/drain/outcome.ts';
import { Placement } from '../../analysis/drain/placement.ts';
import type { Scenario } from '../../analysis/drain/scenario.ts';
import { serversOf, workloadOf } from '../../analysis/drain/servers.ts';
import { cannotStart } from '../../analysis/next-pod/checks.ts';
import type { Callout } from '../../model/callout.ts';
import { groupBy } from '../../model/groups.ts';
import type { Pod, Workload } from '../../model/kinds.ts';
import { formatObject, keyOf, refOf } from '../../model/objects.ts';
import { listSome } from '../../model/phrases.ts';
import { commandLine, kubectlOn, type Remedy } from '../../model/remedy.ts';
import { selects } from '../../model/selectors.ts';
import type { Snapshot } from '../../model/snapshot.ts';
import { desiredPods, isPodReady } from '../../model/workloads.ts';
import type { Fault } from './fault.ts';

function heldLine(held: readonly Held[]): string {
  return `it holds up ${listSome(held.map(({ object }) => formatObject(object)))}`;
}

/** What has to be done before one more replica would run on a node that remains. */
function beforeReplica(snapshot: Snapshot, { nodes }: Scenario, workload: Workload): string | undefined {
  const { misfits, doubt } = new Placement(snapshot, new Set(nodes), 'cordoned').place(workload);
  if (misfits && !doubt) return 'Another replica would fit on no node that remains, so add a node that it fits.';
  return cannotStart(snapshot, workload)
    ? 'Another replica would not start, so let its next pod start first.'
    : undefined;
}

function loosen(snapshot: Snapshot, scenario: Scenario, budget: Budget, pod: Pod, isUnreplaced: boolean): Remedy {
  const ref = refOf(budget.object);
  const patch = (spec: object): Remedy => kubectlOn('patch', ref, '--type=merge', '-p', JSON.stringify({ spec }));
  if (isUnreplaced)
    return 'The budget waits for a replacement that cannot come. First remove what the evidence names, or add a node that it fits.';
  if (!isPodReady(pod))
    return ['Let pods that are not ready be evicted:', patch({ unhealthyPodEvictionPolicy: 'AlwaysAllow' })];
  if (!neverAllows(budget)) return 'Get its other pods ready first.';
  const workload = workloadOf(snapshot, pod);
  if (budget.expected === 0)
    return [
      'Give the budget a whole number of pods to keep:',
      patch({ minAvailable: budget.healthy - 1, maxUnavailable: null }),
    ];
  const more = (workload && desiredPods(workload)) ?? 1;
  const scale = (replicas: number): Remedy =>
    workload ? kubectlOn('scale', refOf(workload), `--replicas=${replicas}`) : [];
  const before = workload && beforeReplica(snapshot, scenario, workload);
  const oneAtATime = ['Let the budget give up one pod at a time:', patch({ minAvailable: null, maxUnavailable: 1 })];
  if (typeof budget.object.spec?.minAvailable === 'number' && workload)
    return [
      before ?? [],
      'Add a replica beyond what the budget keeps:',
      scale(more + budget.desired - budget.expected + 1),
    ];
  return [budget.expected < 2 && workload ? [before ?? [], 'Add a replica:', scale(2)] : [], oneAtATime];
}

function budgetFault(
  snapshot: Snapshot,
  forecast: Forecast,
  held: Held[],
  obstacle: Obstacle & { budgets: Budget[] },
): Fault {
  const { type, budgets, evidence } = obstacle;
  const [budget] = budgets as [Budget];
  const { metadata, spec } = budget.object;
  const pods: Pod[] = held.map(({ object }) => object as Pod);
  const callouts = new Set(
    pods.flatMap((pod) => serversOf(snapshot).ofPod.get(keyOf(pod)) ?? []).flatMap((server) => server.callouts),
  );
  const awaited = [...forecast.unreplaced]
    .filter(([pod]) => pod.metadata.namespace === metadata.namespace && selects(spec?.selector, pod.metadata.labels))
    .map(([, why]) => why);
  // The pods of another workload may be on their way to being ready.
  const mayPass = type === 'budget' && callouts.size === 0 && !neverAllows(budget);
  return {
    cause: type === 'overlap' ? 'overlap' : 'budget',
    severity: mayPass ? 'warning' : 'error',
    subjects: callouts.size > 0 ? [...callouts].map((callout) => ({ callout })) : [{ object: budget.object }],
    culprit: budgets.map(({ object }) => refOf(object)),
    effect:
      type === 'overlap'
        ? 'fails, since a pod has more than one disruption budget.'
        : `${mayPass ? 'waits for as long as' : 'does not finish, since'} ${formatObject(budget.object)} refuses an eviction.`,
    evidence: [heldLine(held), ...evidence, ...awaited.flatMap((why) => why.evidence)],
    blockers: awaited.flatMap((why) => ('callout' in why ? why.callout.id : [])),
    remedy: () =>
      type === 'overlap'
        ? 'Narrow the selectors or delete a budget, so that each pod has one.'
        : loosen(snapshot, forecast.scenario, budget, pods[0] as Pod, awaited.length > 0),
  };
}

function webhookFault(held: Held[], { type, callout }: Obstacle & { callout: Callout }): Fault {
  const isDenied = type === 'denied';
  return {
    cause: isDenied ? 'denies-eviction' : 'refuses-drain',
    severity: 'error',
    subjects: [{ callout }],
    effect: `does not finish while this webhook ${isDenied ? 'denies an eviction' : 'fails, as it does already'}.`,
    evidence: [heldLine(held), ...held.slice(0, 3).flatMap(({ obstacle }) => obstacle.evidence)],
    remedy: () =>
      isDenied
        ? 'Meet its condition first. A webhook that moves the pod itself denies the eviction until it has done so.'
        : ['Repair it first. This names its fault:', commandLine('webhook-doctor', 'scan')],
  };
}

function keyOfObstacle({ obstacle }: Held): string {
  if ('budgets' in obstacle) return obstacle.budgets.map(({ object }) => keyOf(object)).join();
  return 'callout' in obstacle ? `${obstacle.type} ${obstacle.callout.id}` : obstacle.type;
}

export function hangsOf(snapshot: Snapshot, forecast: Forecast): Fault[] {
  return [...groupBy(forecast.held, keyOfObstacle).values()].flatMap((held) => {
    const { obstacle } = held[0] as Held;
    if ('budgets' in obstacle) return budgetFault(snapshot, forecast, held, obstacle);
    if (!('callout' in obstacle)) return [];
    // One that the drain itself takes down has a finding for that.
    const server = serversOf(snapshot).ofCallout.get(obstacle.callout.id);
    return obstacle.type === 'webhook' && server && forecast.down.has(server) ? [] : webhookFault(held, obstacle);
  });
}
