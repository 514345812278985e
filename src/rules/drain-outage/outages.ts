// The backends that lose their last ready pod.
import { type Forecast, saferOrder } from '../../analysis/drain/forecast.ts';
import type { Obstacle, Outcome } from '../../analysis/drain/outcome.ts';
import { webhooksOnWrite } from '../../analysis/drain/requests.ts';
import { type Server, serversOf, workloadOf } from '../../analysis/drain/servers.ts';
import type { Premises } from '../../analysis/drain/simulate.ts';
import type { Callout } from '../../model/callout.ts';
import { refOf } from '../../model/objects.ts';
import { listSome } from '../../model/phrases.ts';
import { commandLine, type Remedy } from '../../model/remedy.ts';
import type { Snapshot } from '../../model/snapshot.ts';
import { isPodReady } from '../../model/workloads.ts';
import type { Cause, Fault } from './fault.ts';
import { keepOnePod, oneAtATime } from './remedies.ts';

type OutageCause = Exclude<Cause, 'budget' | 'overlap' | 'refuses-drain' | 'denies-eviction' | 'refuses-replacements'>;

const ENDINGS: Record<OutageCause, string> = {
  gap: 'until a replacement is ready.',
  deadlock: 'and its replacement needs a webhook that is down with it. That will not clear by itself.',
  'behind-failure': 'and its replacement needs a webhook that is failing already.',
  'cannot-start': 'and its replacement cannot start.',
  'no-node': 'and its replacement fits on no node that remains.',
  'no-controller': 'and nothing replaces it.',
  'node-bound': 'and it has none on another node.',
  'awaits-removal': 'and it gets no other until the lost node is removed from the cluster.',
};

const FIRST_STEPS: Partial<Record<OutageCause, Remedy>> = {
  'behind-failure': ['Repair that webhook first. This names its fault:', commandLine('webhook-doctor', 'scan')],
  'cannot-start': ['Let its next pod start first. This says how:', commandLine('webhook-doctor', 'scan')],
  'no-node': 'First add a node that its pods fit, or relax what they ask of a node.',
  'no-controller': 'Run it from a Deployment, with two replicas.',
  'node-bound': 'Let it run on more nodes.',
};

function obstacleOf({ unreplaced }: Outcome, { pods }: Server): Obstacle | undefined {
  const obstacles = pods.filter(isPodReady).flatMap((pod) => unreplaced.get(pod) ?? []);
  return obstacles.find(({ type }) => type === 'webhook') ?? obstacles[0];
}

/** What keeps it down, then what keeps that down, until the chain ends or closes. */
function chainOf(snapshot: Snapshot, outcome: Outcome, start: Server): Obstacle[] {
  const chain = new Set<Obstacle>();
  for (let server: Server | undefined = start; server && outcome.down.has(server); ) {
    const obstacle: Obstacle | undefined =
      obstacleOf(outcome, server) ?? (server.tunnel && obstacleOf(outcome, server.tunnel));
    if (!obstacle || chain.has(obstacle)) break;
    chain.add(obstacle);
    server = 'callout' in obstacle ? serversOf(snapshot).ofCallout.get(obstacle.callout.id) : undefined;
  }
  return [...chain];
}

function explain(
  snapshot: Snapshot,
  premises: Premises,
  forecast: Forecast,
  server: Server,
): [OutageCause, Obstacle[]] {
  if (!forecast.down.has(server)) return ['gap', []];
  const { afterRemoval = forecast } = forecast;
  if (!afterRemoval.down.has(server)) return ['awaits-removal', chainOf(snapshot, forecast, server)];
  const chain = chainOf(snapshot, afterRemoval, server);
  const [first] = chain;
  if (first && 'callout' in first) return [premises.isFailing(first.callout) ? 'behind-failure' : 'deadlock', chain];
  return [first && first.type in ENDINGS ? (first.type as OutageCause) : 'deadlock', chain];
}

/** What would still keep it down once the webhooks let its replacement through. */
function otherObstacle(snapshot: Snapshot, { withoutWebhooks }: Forecast, server: Server): Obstacle | undefined {
  const chain = withoutWebhooks ? chainOf(snapshot, withoutWebhooks, server) : [];
  return chain.find(({ type }) => type === 'no-node' || type === 'cannot-start');
}

function effectOnDrain(snapshot: Snapshot, { scenario, held, down }: Forecast, server: Server): string[] {
  if (scenario.sudden) return [];
  const isOwn = (callout: Callout): boolean => callout.failsClosed && server.callouts.includes(callout);
  const waiting = held.filter(({ obstacle }) => obstacle.type === 'webhook' && isOwn(obstacle.callout));
  if (waiting.length > 0)
    return waiting.map(({ obstacle }) => `the drain cannot finish either: ${obstacle.evidence[0]}`);
  const until = down.has(server) ? '' : ', and has to be run again';
  return [
    ...webhooksOnWrite(snapshot, 'evict')
      .filter(isOwn)
      .map(({ name }) => `kubectl drain fails on an eviction that ${name} gets meanwhile${until}`),
    ...webhooksOnWrite(snapshot, 'finish')
      .filter(isOwn)
      .map(({ name }) => `an evicted pod whose DELETE goes to ${name} stays Terminating meanwhile`),
  ];
}

function outageOf(snapshot: Snapshot, premises: Premises, forecast: Forecast, server: Server): Fault {
  const { scenario, interrupted } = forecast;
  const leaving = new Set(scenario.nodes);
  const keepsPods =
    server.pods.length === 0 || server.pods.some((pod) => isPodReady(pod) && !leaving.has(pod.spec?.nodeName ?? ''));
  const lost = server.tunnel && interrupted.has(server.tunnel) && keepsPods ? server.tunnel : server;
  const [cause, chain] = explain(snapshot, premises, forecast, server);
  const other =
    cause === 'deadlock' || cause === 'behind-failure' ? otherObstacle(snapshot, forecast, server) : undefined;
  const pods = lost.pods.filter(isPodReady);
  const places = pods.map(({ metadata, spec }) => `${metadata.name} on ${spec?.nodeName}`);
  const notes = [
    cause === 'deadlock' &&
      !scenario.sudden &&
      'a pod that is shutting down may still admit the replacement, but nothing ensures that',
    cause === 'gap' &&
      scenario.sudden &&
      'the pods of a lost node are replaced after about five minutes, unless they set another toleration',
    cause === 'no-controller' && !scenario.sudden && 'kubectl drain refuses such a pod unless it is given --force',
  ];
  return {
    cause,
    severity: cause === 'gap' ? 'warning' : 'error',
    subjects: server.callouts.map((callout) => ({ callout })),
    culprit: lost === server ? undefined : pods.slice(0, 1).map((pod) => refOf(workloadOf(snapshot, pod) ?? pod)),
    effect: `leaves ${lost.label} without a ready pod${cause === 'gap' ? '' : ','} ${ENDINGS[cause]}`,
    evidence: [
      `its ${places.length === 1 ? 'only ready pod is' : 'ready pods are'} ${listSome(places)}`,
      ...chain.flatMap(({ evidence }) => evidence),
      ...(other?.evidence ?? []),
      ...notes.flatMap((note) => note || []),
      ...effectOnDrain(snapshot, forecast, server),
    ],
    blockers: chain.flatMap((obstacle) => ('callout' in obstacle ? obstacle.callout.id : [])),
    hasOtherObstacle: other !== undefined,
    remedy() {
      const order = saferOrder(snapshot, premises, forecast, server);
      const removal = 'After such a loss, make sure that the machine is off, and delete its Node.';
      return [
        (other && FIRST_STEPS[other.type as OutageCause]) ?? [],
        FIRST_STEPS[cause] ?? keepOnePod(snapshot, lost, scenario),
        order ? oneAtATime(order, scenario) : [],
        cause === 'awaits-removal' ? removal : [],
      ];
    },
  };
}

export function outagesOf(snapshot: Snapshot, premises: Premises, forecast: Forecast): Fault[] {
  return [...forecast.interrupted]
    .filter(({ callouts }) => callouts.length > 0)
    .map((server) => outageOf(snapshot, premises, forecast, server));
}
