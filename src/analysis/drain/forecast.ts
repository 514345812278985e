import type { Snapshot } from '../../model/snapshot.ts';
import type { Outcome } from './outcome.ts';
import { formatAction, type Scenario } from './scenario.ts';
import { type Server, serversOf } from './servers.ts';
import { type Course, type Premises, simulate } from './simulate.ts';

export interface Forecast extends Outcome {
  scenario: Scenario;
  /** Where a loss leaves something down: how it goes on once the Node objects are deleted. */
  afterRemoval?: Outcome;
  /** Where a webhook keeps something down: how it would go if no webhook were in the way. */
  withoutWebhooks?: Outcome;
}

export function forecast(snapshot: Snapshot, premises: Premises, scenario: Scenario): Forecast {
  const { nodes, sudden, type } = scenario;
  const course: Course = { fate: sudden ? 'lost' : 'cordoned', stages: [nodes], withOtherPods: type === 'named' };
  const outcome = simulate(snapshot, premises, course);
  const worst = outcome.doubts.size > 0 ? simulate(snapshot, premises, { ...course, heedsDoubts: true }) : outcome;
  if (worst.down.size > outcome.down.size || worst.held.length > outcome.held.length) {
    const what = `whether ${formatAction([scenario]).replace(/^./, (letter) => letter.toLowerCase())} ends well`;
    outcome.unknown.push(...[...outcome.doubts].map((why) => ({ what, why })));
  }
  const afterRemoval =
    sudden && outcome.down.size > 0 ? simulate(snapshot, premises, { ...course, fate: 'removed' }) : undefined;
  const last = afterRemoval ?? outcome;
  const isBlocked = last.down.size > 0 && [...last.unreplaced.values()].some((obstacle) => 'callout' in obstacle);
  const withoutWebhooks = isBlocked
    ? simulate(snapshot, premises, { fate: sudden ? 'removed' : 'cordoned', stages: [nodes], skipsWebhooks: true })
    : undefined;
  return { ...outcome, scenario, afterRemoval, withoutWebhooks };
}

/** An order in which the nodes can be drained one at a time, so that this server does better and no other worse. */
export function saferOrder(
  snapshot: Snapshot,
  premises: Premises,
  { scenario, down }: Forecast,
  server: Server,
): readonly string[] | undefined {
  if (scenario.sudden) return undefined;
  const { podsOn, all } = serversOf(snapshot);
  const serving = new Set(all.flatMap(({ pods }) => pods));
  const hosts = scenario.nodes.filter((node) => podsOn.get(node)?.some((pod) => serving.has(pod)));
  if (hosts.length < 2) return undefined;
  return [hosts, hosts.toReversed()].find((order) => {
    const stages = order.map((node) => [node]);
    const rest = scenario.nodes.filter((node) => !hosts.includes(node));
    const outcome = simulate(snapshot, premises, { fate: 'cordoned', stages: [...stages, rest] });
    const isBetter = down.has(server) ? !outcome.down.has(server) : !outcome.interrupted.has(server);
    return isBetter && [...outcome.down].every((other) => down.has(other));
  });
}
