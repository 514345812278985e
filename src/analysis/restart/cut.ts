import { groupBy } from '../../model/groups.ts';
import { cyclesIn, holdingEdges, isServiceProvider, neverStarting, type RestartEdge } from './graph.ts';

// Trying each edge of the cut again costs a pass over the graph.
const PRUNING_BUDGET = 200_000;

/** The admission edges to lift so that a node starts before anything else in its cycle. Undefined if that cannot be. */
function priceOf(
  id: string,
  outgoing: Map<string, RestartEdge[]>,
  canLift: (edge: RestartEdge) => boolean,
): RestartEdge[] | undefined {
  const edges = outgoing.get(id) ?? [];
  // Below a Service the graph has no cycle but through an admission edge, and is at most five deep.
  const priced = (edge: RestartEdge): RestartEdge[] | undefined => {
    if (edge.type !== 'admission') return priceOf(edge.to, outgoing, canLift);
    return canLift(edge) ? [edge] : undefined;
  };
  const needs = edges.filter((edge) => !isServiceProvider(edge)).map(priced);
  if (edges.some(isServiceProvider)) needs.push(cheapest(edges.filter(isServiceProvider).map(priced)));
  return needs.every((need) => need !== undefined) ? [...new Set(needs.flat())] : undefined;
}

function cheapest(prices: (RestartEdge[] | undefined)[]): RestartEdge[] | undefined {
  return prices.filter((price) => price !== undefined).sort((a, b) => a.length - b.length)[0];
}

function withoutSpare(edges: RestartEdge[], cut: Set<RestartEdge>): RestartEdge[] {
  if (cut.size * edges.length > PRUNING_BUDGET) return [...cut];
  const stillDown = (): number =>
    neverStarting(
      edges.filter((edge) => !cut.has(edge)),
      { isAlternative: isServiceProvider },
    ).size;
  const least = stillDown();
  for (const edge of Array.from(cut)) {
    cut.delete(edge);
    if (stillDown() > least) cut.add(edge);
  }
  return [...cut];
}

/**
 * Few admission edges whose removal ends every cycle that can be ended. The fewest is NP-hard to find, so each round
 * starts the cheapest backend of each cycle, and edges that turn out to be spare are then put back.
 */
function greedyCut(edges: RestartEdge[], canLift: (edge: RestartEdge) => boolean): RestartEdge[] {
  const cut = new Set<RestartEdge>();
  for (let holding = edges; holding.length > 0; ) {
    const lifted = cyclesIn(holding).flatMap((cycle) => {
      const outgoing = groupBy(cycle, ({ from }) => from);
      const services = new Set(cycle.filter(({ type }) => type === 'admission').map(({ to }) => to));
      return cheapest([...services].map((id) => priceOf(id, outgoing, canLift))) ?? [];
    });
    if (lifted.length === 0) break;
    for (const edge of lifted) cut.add(edge);
    const left = holding.filter((edge) => !cut.has(edge));
    holding = holdingEdges(left, neverStarting(left));
  }
  return withoutSpare(edges, cut);
}

/** The admission edges to lift. Those that join the same two nodes go together or not at all, so one stands for them. */
export function cutOf(edges: RestartEdge[], canLift: (edge: RestartEdge) => boolean): RestartEdge[] {
  const bundles = new Map(
    [...groupBy(edges, ({ from, to }) => `${from} ${to}`).values()].flatMap((bundle) =>
      bundle.slice(0, 1).map((first) => [first, bundle] as const),
    ),
  );
  const liftable = new Set([...bundles].filter(([, bundle]) => bundle.every(canLift)).map(([first]) => first));
  return greedyCut([...bundles.keys()], (edge) => liftable.has(edge)).flatMap((edge) => bundles.get(edge) ?? []);
}
