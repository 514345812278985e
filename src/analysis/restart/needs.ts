import { groupBy } from '../../model/groups.ts';
import type { Workload } from '../../model/kinds.ts';
import type { Snapshot } from '../../model/snapshot.ts';
import { blockedSetsOf } from './analysis.ts';

/** The workloads behind these callouts, and all that those need in order to start. */
export function workloadsNeededBy(snapshot: Snapshot, calloutIds: ReadonlySet<string>): Workload[] {
  const { nodes, edges, workloads } = blockedSetsOf(snapshot).graph;
  const needs = groupBy(edges, ({ from }) => from);
  const examined = [...nodes.values()].filter(({ callouts }) => callouts.some((id) => calloutIds.has(id)));
  const reached = new Set(examined.map(({ id }) => id));
  for (const id of reached) for (const { to } of needs.get(id) ?? []) reached.add(to);
  return [...reached].flatMap((id) => workloads.get(id) ?? []);
}
