import { type AdmissionCallout, webhooksOf } from '../../model/callout.ts';
import { groupBy } from '../../model/groups.ts';
import { perSnapshot, type Snapshot } from '../../model/snapshot.ts';
import { isProviderManaged } from '../ownership/managed.ts';
import { type BlockedSet, blockedSetOf, blockedSetsOf } from './analysis.ts';
import { cutOf } from './cut.ts';
import { canExempt, type Exemption, exemptionFor, untaintExemption } from './exemption.ts';
import { type RestartEdge, type RestartNode, searchAlong } from './graph.ts';

/** One webhook on a cycle. */
export interface Deadlock {
  callout: AdmissionCallout;
  /** True: the cycle holds now. False: it will once all pods are gone. */
  active: boolean;
  /** The shortest through this webhook, from its own Service round to the request that it intercepts. */
  cycle: RestartEdge[];
  /** Where it closes other cycles. */
  alsoBlocks: RestartEdge[];
  /** All that waits for it, its own Service first: now if it is active, else after a restart. */
  staysDown: RestartNode[];
  /** The start of its share of the smallest cut. Where that has none, what would break `cycle` here instead. */
  exemptions: Exemption[];
  /** How many more its share has. `smallestCut` gives them all. */
  moreExemptions: number;
  /** False if the smallest cut leaves this webhook as it is. */
  inSmallestCut: boolean;
  /** The webhooks on its cycles that the smallest cut changes. */
  cutAt: AdmissionCallout[];
}

export interface CutOptions {
  /** Only what holds now, and not all that would after a restart. */
  activeOnly?: boolean;
  /** The webhooks that may be changed. One that the cloud provider reconciles never may. */
  canEdit?: (callout: AdmissionCallout) => boolean;
}

export interface Cut {
  exemptions: Exemption[];
  /** The webhooks that are still on a cycle once the exemptions are applied. */
  unbroken: AdmissionCallout[];
}

const MAX_EXEMPTIONS = 4;

const webhookById = perSnapshot((snapshot) => new Map(webhooksOf(snapshot).map((callout) => [callout.id, callout])));

/** Each covers the doubtful steps too, so that a pod does not get halfway. */
function exemptionsAt(snapshot: Snapshot, edges: RestartEdge[]): Exemption[] {
  const { workloads, backends, prerequisites } = blockedSetsOf(snapshot).graph;
  return edges.flatMap(({ from, callout: id = '', steps = [] }) => {
    const service = backends.get(from)?.service;
    const subject = service?.state === 'found' ? service.object : (workloads.get(from) ?? prerequisites.get(from));
    const callout = webhookById(snapshot).get(id);
    if (!callout || !canExempt(snapshot, steps)) return [];
    if (steps.includes('untaint')) return [untaintExemption(callout)];
    const doubtful = doubtfulEdges(snapshot).get(`${from} ${id}`) ?? [];
    const blocked = [...steps, ...doubtful.flatMap((edge) => edge.steps ?? [])];
    return subject ? [exemptionFor(snapshot, callout, subject, blocked)] : [];
  });
}

const doubtfulEdges = perSnapshot((snapshot) =>
  groupBy(
    blockedSetsOf(snapshot).graph.edges.filter(({ doubt }) => doubt),
    ({ from, callout }) => `${from} ${callout}`,
  ),
);

function edgesToLift(
  snapshot: Snapshot,
  { holding }: BlockedSet,
  canEdit: CutOptions['canEdit'] = () => true,
): RestartEdge[] {
  const editable = new Set(
    webhooksOf(snapshot)
      .filter((callout) => !(snapshot.isLive && isProviderManaged(callout.source)) && canEdit(callout))
      .map(({ id }) => id),
  );
  return cutOf(holding, ({ callout, steps }) => editable.has(callout ?? '') && canExempt(snapshot, steps));
}

/** The exemptions that together end the snapshot's deadlocks, none of them spare. */
export function smallestCut(snapshot: Snapshot, { activeOnly, canEdit }: CutOptions = {}): Cut {
  const blocked = blockedSetsOf(snapshot)[activeOnly ? 'now' : 'restart'];
  const lifted = new Set(edgesToLift(snapshot, blocked, canEdit));
  const { onCycle } = blockedSetOf(blocked.holding.filter((edge) => !lifted.has(edge)));
  const left = new Set([...onCycle].map(({ callout }) => callout));
  return {
    exemptions: exemptionsAt(snapshot, [...lifted]),
    unbroken: webhooksOf(snapshot).filter(({ id }) => left.has(id)),
  };
}

function cycleThrough(own: RestartEdge[], reached: Map<string, RestartEdge | undefined>): RestartEdge[] {
  const closing = new Map(own.map((edge) => [edge.from, edge]));
  // A blocked Job stops the very first install, so its cycle is the one to show.
  const job = own.find(({ from }) => reached.get(from)?.type === 'job')?.from;
  const nearest = job ?? [...reached.keys()].find((id) => closing.has(id));
  const cycle: RestartEdge[] = [];
  for (let edge = closing.get(nearest ?? ''); edge; edge = reached.get(edge.from)) cycle.push(edge);
  return cycle.reverse();
}

function deadlocksIn(snapshot: Snapshot, blocked: BlockedSet, active: boolean): Deadlock[] {
  const { nodes } = blockedSetsOf(snapshot).graph;
  const neededBy = searchAlong(blocked.onCycle, 'to');
  const waitingFor = searchAlong(blocked.holding, 'from');
  const lifted = groupBy(edgesToLift(snapshot, blocked), ({ callout }) => callout ?? '');
  const admissions = [...blocked.onCycle].filter(({ type }) => type === 'admission');
  return [...groupBy(admissions, ({ to }) => to)].flatMap(([service, edges]) => {
    const reached = neededBy(service);
    const staysDown = [...waitingFor(service).keys()].map((id) => nodes.get(id)).filter((node) => node !== undefined);
    const cutAt = [...lifted].flatMap(([id, share]) =>
      share.some(({ to }) => reached.has(to)) ? (webhookById(snapshot).get(id) ?? []) : [],
    );
    return [...groupBy(edges, ({ callout }) => callout ?? '')].flatMap(([id, own]) => {
      const callout = webhookById(snapshot).get(id);
      const cycle = cycleThrough(own, reached);
      const alsoBlocks = own.filter((edge) => edge !== cycle.at(-1));
      const share = lifted.get(id) ?? cycle.slice(-1);
      const exemptions = exemptionsAt(snapshot, share.slice(0, MAX_EXEMPTIONS));
      const moreExemptions = Math.max(share.length - MAX_EXEMPTIONS, 0);
      const cut = { exemptions, moreExemptions, inSmallestCut: lifted.has(id), cutAt };
      return callout ? [{ callout, active, cycle, alsoBlocks, staysDown, ...cut }] : [];
    });
  });
}

/** Why no exemption can end it, where that is down to the cluster's version. */
export function whyNoExemption(snapshot: Snapshot, { cycle, alsoBlocks, cutAt }: Deadlock): string | undefined {
  const edge = [...cycle, ...alsoBlocks].find(({ steps }) => !canExempt(snapshot, steps));
  if (!edge || cutAt.length > 0) return undefined;
  return edge.steps?.includes('untaint')
    ? 'Before Kubernetes 1.28 an exemption cannot be tied to the node controller. Take UPDATE of nodes out of its rules, or let it fail open.'
    : `Before Kubernetes 1.28 an exemption cannot be tied to one object. Let it fail open until ${blockedSetsOf(snapshot).graph.nodes.get(edge.from)?.label} exists.`;
}

/** Every webhook that is on a cycle, the active ones first. */
export const deadlocksOf: (snapshot: Snapshot) => Deadlock[] = perSnapshot((snapshot) => {
  const { restart, now } = blockedSetsOf(snapshot);
  const active = deadlocksIn(snapshot, now, true);
  const taken = new Set(active.map(({ callout }) => callout));
  return [...active, ...deadlocksIn(snapshot, restart, false).filter(({ callout }) => !taken.has(callout))];
});
