import { groupBy } from '../../model/groups.ts';
import type { ObjectRef } from '../../model/objects.ts';
import type { StartupWrite } from './startup-order.ts';

export interface RestartNode {
  id: string;
  /** A `service` is a callout's backend. `network` and `tunnel` are what their workloads provide. */
  type: 'service' | 'workload' | 'network' | 'tunnel';
  label: string;
  object?: ObjectRef;
  /** For a service, the ids of the callouts that it answers. */
  callouts: string[];
  /** Why nothing would bring it back, whatever the webhooks do. */
  missing?: string;
  /** Why it is not known what would bring it back. */
  unread?: string;
}

/** `from` cannot start without `to`. */
export interface RestartEdge {
  from: string;
  to: string;
  /** Of a node's `provider` edges one is enough. It needs all of its others. */
  type: 'admission' | 'provider' | 'network' | 'tunnel';
  /** A sentence. */
  reason: string;
  /** For `admission`: the id of the webhook, and the requests that it intercepts. */
  callout?: string;
  steps?: StartupWrite[];
  /** Why it is not known whether the need exists. */
  doubt?: string;
}

/** Any one workload will do for a Service. Of several network plugins or tunnel agents, each may be the one that matters. */
export function isServiceProvider({ type, from }: RestartEdge): boolean {
  return type === 'provider' && from !== 'network' && from !== 'tunnel';
}

interface Assumptions {
  /** The nodes that are down whatever else happens. */
  down?: ReadonlySet<string>;
  /** Which edges are alternatives. */
  isAlternative?: (edge: RestartEdge) => boolean;
}

/** The fixed point: starting with nothing running, the nodes whose needs are never met. */
export function neverStarting(
  edges: readonly RestartEdge[],
  { down = new Set(), isAlternative = ({ type }) => type === 'provider' }: Assumptions = {},
): Set<string> {
  const unmet = new Map<string, number>();
  const withoutProvider = new Set<string>();
  const need = (id: string): void => void unmet.set(id, (unmet.get(id) ?? 0) + 1);
  for (const edge of edges) {
    if (!isAlternative(edge)) need(edge.from);
    else withoutProvider.add(edge.from);
  }
  for (const id of [...withoutProvider, ...down]) need(id);
  const dependants = groupBy(edges, ({ to }) => to);
  const started = [...dependants.keys()].filter((id) => !unmet.has(id));
  for (const id of started) {
    for (const edge of dependants.get(id) ?? []) {
      if (isAlternative(edge) && !withoutProvider.delete(edge.from)) continue;
      const left = (unmet.get(edge.from) ?? 0) - 1;
      if (left > 0) unmet.set(edge.from, left);
      else if (unmet.delete(edge.from)) started.push(edge.from);
    }
  }
  return new Set(unmet.keys());
}

/** The edges that keep a node down: both ends are down, and no alternative is up. */
export function holdingEdges(edges: readonly RestartEdge[], down: ReadonlySet<string>): RestartEdge[] {
  const provided = new Set(
    edges.filter(({ type, to }) => type === 'provider' && !down.has(to)).map(({ from }) => from),
  );
  return edges.filter(
    ({ from, to, type }) => down.has(from) && down.has(to) && !(type === 'provider' && provided.has(from)),
  );
}

/** Depth first and without recursion, since a chain may be thousands long. Each node comes after all it leads to. */
function postOrder(start: string, next: (id: string) => string[], seen: Set<string>): string[] {
  if (seen.has(start)) return [];
  seen.add(start);
  const order: string[] = [];
  const path = [{ id: start, left: next(start) }];
  for (let top = path.at(-1); top; top = path.at(-1)) {
    const id = top.left.pop();
    if (id === undefined) {
      order.push(top.id);
      path.pop();
    } else if (!seen.has(id)) {
      seen.add(id);
      path.push({ id, left: next(id) });
    }
  }
  return order;
}

/** The edges that lie on a cycle, grouped by strongly connected component (Kosaraju's algorithm). */
export function cyclesIn(edges: readonly RestartEdge[]): RestartEdge[][] {
  const outgoing = groupBy(edges, ({ from }) => from);
  const incoming = groupBy(edges, ({ to }) => to);
  const forward = (id: string): string[] => outgoing.get(id)?.map(({ to }) => to) ?? [];
  const backward = (id: string): string[] => incoming.get(id)?.map(({ from }) => from) ?? [];
  const visited = new Set<string>();
  const order = [...outgoing.keys()].flatMap((id) => postOrder(id, forward, visited));
  const placed = new Set<string>();
  const rootOf = new Map<string, string>();
  for (const root of order.reverse()) for (const id of postOrder(root, backward, placed)) rootOf.set(id, root);
  const inner = edges.filter(({ from, to }) => rootOf.get(from) === rootOf.get(to));
  return [...groupBy(inner, ({ from }) => rootOf.get(from) ?? '').values()];
}

/** Breadth first from `start`: for each node in the order reached, the edge that led to it. */
export function reach(
  start: string,
  adjacent: ReadonlyMap<string, RestartEdge[]>,
  end: 'from' | 'to',
): Map<string, RestartEdge | undefined> {
  const reached = new Map<string, RestartEdge | undefined>([[start, undefined]]);
  for (const id of reached.keys()) {
    for (const edge of adjacent.get(id) ?? []) if (!reached.has(edge[end])) reached.set(edge[end], edge);
  }
  return reached;
}
