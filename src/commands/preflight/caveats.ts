import { type Scenario, zoneOf } from '../../analysis/drain/scenario.ts';
import { runsOn, serversOf } from '../../analysis/drain/servers.ts';
import { outlookOf } from '../../analysis/next-pod/checks.ts';
import { isProviderManaged } from '../../analysis/ownership/managed.ts';
import { workloadsNeededBy } from '../../analysis/restart/needs.ts';
import { type Callout, calloutsOf } from '../../model/callout.ts';
import { listSome } from '../../model/phrases.ts';
import { commandLine, type Remedy } from '../../model/remedy.ts';
import type { Snapshot } from '../../model/snapshot.ts';

function namesOf(callouts: readonly Callout[]): string {
  return listSome([...new Set(callouts.map(({ name }) => name))]);
}

function untriedOf(snapshot: Snapshot, scenarios: readonly Scenario[]): string[] {
  const leaving = new Set(scenarios.flatMap(({ nodes }) => nodes));
  const moving = serversOf(snapshot).all.filter((server) => runsOn(server, leaving));
  const workloads = workloadsNeededBy(
    snapshot,
    new Set(moving.flatMap(({ callouts }) => callouts.map(({ id }) => id))),
  );
  const untried = workloads.flatMap((workload) => outlookOf(snapshot, workload).untried);
  return [...new Set(untried.map(({ what, why }) => `${what} (${why})`))];
}

/** The closing lines, on what the answer does not cover. */
export function caveatsOf(snapshot: Snapshot, scenarios: readonly Scenario[], failing: readonly Callout[]): Remedy[] {
  const managed = calloutsOf(snapshot).filter(({ source }) => isProviderManaged(source));
  const byUrl = calloutsOf(snapshot).filter((callout) => callout.url && !managed.includes(callout));
  const isSurvey = scenarios[0]?.type !== 'named';
  const zones = new Set(snapshot.all('Node').map(zoneOf));
  const [zone] = isSurvey && zones.size === 1 && !snapshot.whyUnread({ kind: 'Node' }) ? zones : [];
  const unchecked = [
    ...untriedOf(snapshot, scenarios),
    'volumes',
    'the room that other pods take on the nodes that remain',
    ...(isSurvey && !scenarios[0]?.sudden
      ? ['what holds up the eviction of other pods, for which you name the nodes']
      : []),
  ];
  return [
    failing.length > 0 && [
      `Failing already: ${namesOf(failing)}. This says why:`,
      commandLine('webhook-doctor', 'scan'),
    ],
    zone !== undefined && `Every node is in zone ${zone}, so nothing would outlast that zone.`,
    byUrl.length > 0 && `Not followed, since a URL does not say where it runs: ${namesOf(byUrl)}.`,
    managed.length > 0 && `Left to the cloud provider: ${namesOf(managed)}.`,
    `Not checked: ${unchecked.join('; ')}.`,
  ].flatMap((line) => (line ? [line] : []));
}
