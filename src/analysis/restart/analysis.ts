import { webhooksOf } from '../../model/callout.ts';
import { perSnapshot, type Snapshot } from '../../model/snapshot.ts';
import { cannotStart } from '../next-pod/checks.ts';
import { type Dependencies, dependenciesOf } from './dependencies.ts';
import {
  edgesOnCycles,
  holdingEdges,
  isServiceProvider,
  neverStarting,
  type RestartEdge,
  type RestartNode,
} from './graph.ts';
import { waitingEdges, wasRefused } from './present.ts';

/** `stuck` is behind a deadlock or behind something that is `missing` or `cannot-start`, and on no cycle itself. */
type RestartOutcome = 'comes-back' | 'deadlocked' | 'stuck' | 'missing' | 'cannot-start' | 'unknown';

/** If every pod is gone, what comes back? Plain data. */
export interface RestartAnalysis {
  /** `active`: it is down behind a deadlock now. */
  nodes: (RestartNode & { outcome: RestartOutcome; active: boolean })[];
  /** `active`: it is on a cycle that holds now. */
  edges: (RestartEdge & { onCycle: boolean; active: boolean })[];
}

/** The part of the graph that deadlocks keep down. */
export interface BlockedSet {
  /** All the needs that were considered. */
  edges: RestartEdge[];
  down: Set<string>;
  holding: RestartEdge[];
  onCycle: Set<RestartEdge>;
}

export function blockedSetOf(edges: RestartEdge[]): BlockedSet {
  const down = neverStarting(edges);
  const holding = holdingEdges(edges, down);
  return { edges, down, holding, onCycle: new Set(edgesOnCycles(holding)) };
}

/** A controller's own complaint settles a match that could not be decided. */
function settleDoubts(snapshot: Snapshot, graph: Dependencies): Dependencies {
  const names = new Map(webhooksOf(snapshot).map(({ id, name }) => [id, name]));
  const edges = graph.edges.map((edge) => {
    const workload = edge.doubt && edge.steps?.includes('create') ? graph.workloads.get(edge.from) : undefined;
    const isProven = workload && wasRefused(snapshot, workload, names.get(edge.callout ?? ''));
    // The complaint outlasts a repair, whose condition then decides the match; so only a doubt is ever overruled.
    return isProven ? { ...edge, doubt: undefined } : edge;
  });
  return { ...graph, edges };
}

/** The graph, with what stays down after a restart and what is down for the same reason now. */
export const blockedSetsOf: (snapshot: Snapshot) => { graph: Dependencies; restart: BlockedSet; now: BlockedSet } =
  perSnapshot((snapshot) => {
    const graph = settleDoubts(snapshot, dependenciesOf(snapshot));
    const restart = blockedSetOf(graph.edges.filter(({ doubt }) => !doubt));
    return { graph, restart, now: blockedSetOf(waitingEdges(snapshot, graph, restart.holding)) };
  });

export const analyseRestart: (snapshot: Snapshot) => RestartAnalysis = perSnapshot((snapshot) => {
  const { graph, restart, now } = blockedSetsOf(snapshot);
  const nodes = [...graph.nodes.values()];
  const idsOf = (some: RestartNode[]): Set<string> => new Set(some.map(({ id }) => id));
  const deadlocked = new Set([...restart.onCycle].map(({ from }) => from));
  const stopped = new Set([...graph.workloads].flatMap(([id, each]) => (cannotStart(snapshot, each) ? id : [])));
  const providers = restart.edges.filter(({ type }) => type === 'provider');
  const unstartable = neverStarting(providers, { down: stopped });
  const absent = idsOf(nodes.filter(({ id, missing }) => missing ?? stopped.has(id)));
  const certainlyDown = absent.size > 0 ? neverStarting(restart.edges, { down: absent }) : restart.down;
  const possiblyDown = neverStarting(graph.edges, {
    down: idsOf(nodes.filter(({ id, missing, unread }) => missing ?? unread ?? stopped.has(id))),
    isAlternative: isServiceProvider,
  });
  const outcomeOf = ({ id, missing }: RestartNode): RestartOutcome => {
    if (deadlocked.has(id)) return 'deadlocked';
    if (missing) return 'missing';
    if (unstartable.has(id)) return 'cannot-start';
    if (certainlyDown.has(id)) return 'stuck';
    return possiblyDown.has(id) ? 'unknown' : 'comes-back';
  };
  return {
    nodes: nodes.map((node) => ({ ...node, outcome: outcomeOf(node), active: now.down.has(node.id) })),
    edges: graph.edges.map((edge) => ({ onCycle: restart.onCycle.has(edge), active: now.onCycle.has(edge), ...edge })),
  };
});
