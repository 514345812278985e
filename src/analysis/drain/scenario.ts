import { groupBy } from '../../model/groups.ts';
import type { Node } from '../../model/kinds.ts';
import { listSome } from '../../model/phrases.ts';

/** Nodes that go together. */
export interface Scenario {
  /** `named`: the user chose them. The others are each tried in turn. */
  type: 'named' | 'node' | 'zone';
  name: string;
  nodes: readonly string[];
  /** They are lost without warning, and not drained. */
  sudden: boolean;
}

export function zoneOf({ metadata: { labels } }: Node): string | undefined {
  return labels?.['topology.kubernetes.io/zone'] ?? labels?.['failure-domain.beta.kubernetes.io/zone'];
}

export function namedScenario(nodes: readonly string[], sudden: boolean): Scenario {
  return { type: 'named', name: listSome(nodes), nodes, sudden };
}

/** A zone that is the whole cluster is left out, since nothing could outlast it. */
export function zoneScenarios(nodes: readonly Node[], sudden: boolean): Scenario[] {
  return [...groupBy(nodes, (node) => zoneOf(node) ?? '')]
    .filter(([name, members]) => name !== '' && members.length < nodes.length)
    .map(([name, members]) => ({ type: 'zone', name, nodes: members.map(({ metadata }) => metadata.name), sudden }));
}

export function formatScenario({ type, name, nodes }: Scenario): string {
  return `${type === 'zone' ? 'zone' : nodes.length > 1 ? 'nodes' : 'node'} ${name}`;
}

/** Such as `Draining node a` or `Losing node a or zone b`. */
export function formatAction(scenarios: readonly Scenario[]): string {
  const places = scenarios.map(formatScenario);
  const shown = places.length > 4 ? [...places.slice(0, 3), `any of ${places.length - 3} more`] : places;
  const last = shown.pop();
  return `${scenarios[0]?.sudden ? 'Losing' : 'Draining'} ${shown.length > 0 ? `${shown.join(', ')} or ` : ''}${last}`;
}
