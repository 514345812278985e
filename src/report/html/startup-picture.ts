import { graphlib, layout } from '@dagrejs/dagre';
import type { Topology } from '../../model/topology.ts';
import { html, type Markup } from './markup.ts';

type Startup = Topology['startup'];
type Graph = InstanceType<typeof graphlib.Graph>;

interface Point {
  x: number;
  y: number;
}

// Beyond this a picture is no longer read, and its layout takes seconds.
const MAX_NODES = 60;
const MAX_EDGES = 200;
const MAX_LABEL = 44;
const CHARACTER_WIDTH = 7.3;
const NODE_HEIGHT = 42;
const NOTHING_STARTS = 'nothing starts it';
const OUTCOMES = ['deadlocked', 'stuck', 'missing', 'cannot-start', 'unknown', 'comes-back'];

/** The worst off first, and one arrow between any two. The ids become numbers, since the layout keeps them as keys. */
function selection({ nodes, edges }: Startup): Startup {
  const kept = nodes.toSorted((a, b) => OUTCOMES.indexOf(a.outcome) - OUTCOMES.indexOf(b.outcome)).slice(0, MAX_NODES);
  const ids = new Map(kept.map(({ id }, index) => [id, `n${index}`]));
  const numbered = (id: string): string => ids.get(id) ?? '';
  const arrows = new Map<string, Startup['edges'][number]>();
  for (const edge of edges
    .filter(({ from, to }) => ids.has(from) && ids.has(to))
    .sort((a, b) => Number(b.onCycle) - Number(a.onCycle))) {
    const key = `${edge.from} ${edge.to}`;
    if (!arrows.has(key) && arrows.size < MAX_EDGES)
      arrows.set(key, { ...edge, from: numbered(edge.from), to: numbered(edge.to) });
  }
  return { nodes: kept.map((node) => ({ ...node, id: numbered(node.id) })), edges: [...arrows.values()] };
}

function shorten(label: string): string {
  return label.length > MAX_LABEL ? `${label.slice(0, MAX_LABEL - 1)}…` : label;
}

function curveThrough(points: Point[]): string {
  const at = ({ x, y }: Point): string => `${Math.round(x)},${Math.round(y)}`;
  return points
    .map((point, index) => {
      const next = points[index + 1];
      if (index === 0 || !next) return `${index === 0 ? 'M' : 'L'}${at(point)}`;
      return `Q${at(point)} ${at({ x: (point.x + next.x) / 2, y: (point.y + next.y) / 2 })}`;
    })
    .join(' ');
}

/** The parts that no arrow joins, in the order of their first nodes. */
function islandsOf({ nodes, edges }: Startup): Startup[] {
  const graph = new graphlib.Graph();
  for (const { id } of nodes) graph.setNode(id);
  for (const { from, to } of edges) graph.setEdge(from, to);
  return graphlib.alg.components(graph).map((ids: string[]) => ({
    nodes: nodes.filter(({ id }) => ids.includes(id)),
    edges: edges.filter(({ from }) => ids.includes(from)),
  }));
}

function laidOut({ nodes, edges }: Startup, rankdir: 'TB' | 'LR'): { graph: Graph; width: number; height: number } {
  const ranksep = rankdir === 'TB' ? 32 : 56;
  const graph = new graphlib.Graph().setGraph({ rankdir, nodesep: 14, ranksep, marginx: 8, marginy: 8 });
  for (const { id, label } of nodes) {
    const characters = Math.max(shorten(label).length, NOTHING_STARTS.length);
    graph.setNode(id, { width: characters * CHARACTER_WIDTH + 24, height: NODE_HEIGHT });
  }
  for (const { from, to } of edges) graph.setEdge(from, to, {});
  layout(graph);
  const { width = 0, height = 0 } = graph.graph() as { width?: number; height?: number };
  return { graph, width: Math.ceil(width), height: Math.ceil(height) };
}

/** In whichever direction is narrower, so that it fits the window. */
function drawing(island: Startup): Markup {
  const [down, across] = [laidOut(island, 'TB'), laidOut(island, 'LR')];
  const { graph, width, height } = down.width <= across.width ? down : across;
  const arrows = island.edges.map(({ from, to, reason, onCycle, doubt }) => {
    const { points } = graph.edge(from, to) as { points: Point[] };
    const kind = onCycle ? 'cycle' : doubt ? 'doubt' : 'need';
    return html`<path class="edge ${kind}" d="${curveThrough(points)}" marker-end="url(#${onCycle ? 'cycle-head' : 'head'})"><title>${reason}</title></path>`;
  });
  const boxes = island.nodes.map(({ id, label, outcome }) => {
    const box = graph.node(id) as Point & { width: number };
    return html`<g class="node ${outcome}" transform="translate(${Math.round(box.x)},${Math.round(box.y)})"><title>${label}</title><rect x="${-box.width / 2}" y="${-NODE_HEIGHT / 2}" width="${box.width}" height="${NODE_HEIGHT}" rx="6"/><text y="-3">${shorten(label)}</text><text class="outcome" y="13">${outcome === 'missing' ? NOTHING_STARTS : outcome.replace('-', ' ')}</text></g>`;
  });
  return html`<svg role="img" aria-label="Start-up dependencies" viewBox="0 0 ${width} ${height}" width="${width}">${arrows}${boxes}</svg>`;
}

export function startupPicture(startup: Startup): Markup {
  const shown = selection(startup);
  const { nodes, edges } = shown;
  const heads = ['head', 'cycle-head'].map(
    (id) =>
      html`<marker id="${id}" viewBox="0 0 8 8" refX="8" refY="4" markerWidth="9" markerHeight="9" markerUnits="userSpaceOnUse" orient="auto"><path d="M0,0 8,4 0,8z"/></marker>`,
  );
  const hidden = startup.nodes.length - nodes.length;
  return html`<figure><svg aria-hidden="true" width="0" height="0"><defs>${heads}</defs></svg><div class="islands">${islandsOf(shown).map(drawing)}</div>
<figcaption>An arrow points at what must run first.${edges.some(({ onCycle }) => onCycle) && ' Thick red arrows form a cycle: nothing on it can start.'}${edges.some(({ doubt }) => doubt) && ' A dashed one may or may not hold.'}${hidden > 0 && ` ${hidden} more, no worse off than these, are not drawn.`}</figcaption></figure>`;
}
