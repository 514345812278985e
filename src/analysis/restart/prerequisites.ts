// The needs that are met by one write, and not by a pod that keeps running. Each joins the graph only if a webhook is in its way.
import { webhooksOf } from '../../model/callout.ts';
import { formatObject, type KubeObject, keyOf, refOf } from '../../model/objects.ts';
import { listSome } from '../../model/phrases.ts';
import type { Snapshot } from '../../model/snapshot.ts';
import { requestFor } from '../admission/request.ts';
import { bundleJobsOf } from './bundle-jobs.ts';
import type { Dependencies } from './dependencies.ts';
import { type Interception, interceptorsOf, podInterceptors } from './interceptors.ts';
import { settingsLackedBy } from './lacking-settings.ts';
import { avoidsNewNodes, NODES, nodesAwaitedBy, taintInterceptors } from './node-taints.ts';

type Intercept = (from: string, label: string, interception: Interception, holdsNow: boolean) => void;

/** False if it is in the graph already. */
function addObject({ nodes, prerequisites }: Dependencies, type: 'settings' | 'job', object: KubeObject): boolean {
  const id = keyOf(object);
  if (nodes.has(id)) return false;
  nodes.set(id, { id, type, label: formatObject(object), object: refOf(object), callouts: [] });
  prerequisites.set(id, object);
  return true;
}

function addNodes(snapshot: Snapshot, { nodes, edges, workloads }: Dependencies, intercept: Intercept): void {
  const needs = [...workloads]
    .map(([from, workload]) => ({ from, workload, awaited: nodesAwaitedBy(snapshot, workload) }))
    .filter(({ workload, awaited }) => awaited.length > 0 || avoidsNewNodes(workload));
  const isAwaited = needs.some(({ awaited }) => awaited.length > 0);
  const interceptions = needs.length > 0 ? taintInterceptors(snapshot, isAwaited) : [];
  if (interceptions.length === 0) return;
  nodes.set(NODES, { id: NODES, type: 'nodes', label: 'new nodes', callouts: [] });
  for (const { from, workload, awaited } of needs) {
    const names = listSome(awaited.map(({ metadata }) => metadata.name));
    const need = names ? `waits for the start-up taint to leave ${names}` : 'needs a node without the not-ready taint';
    const reason = `${formatObject(workload)} ${need}`;
    edges.push({ from, to: NODES, type: 'nodes', reason, holdsNow: awaited.length > 0 });
  }
  for (const interception of interceptions) intercept(NODES, 'the removal of that taint', interception, isAwaited);
}

function addSettings(snapshot: Snapshot, graph: Dependencies, intercept: Intercept): void {
  for (const [from, workload] of graph.workloads) {
    for (const object of settingsLackedBy(snapshot, workload)) {
      const request = requestFor(object, 'CREATE', snapshot);
      const interceptions = interceptorsOf(snapshot, () => [{ step: 'settings', request }]);
      if (interceptions.length === 0) continue;
      const [to, label] = [keyOf(object), formatObject(object)];
      const state = snapshot.isLive ? 'does not exist' : 'a Certificate has yet to create';
      const reason = `${formatObject(workload)} needs ${label}, which ${state}`;
      graph.edges.push({ from, to, type: 'settings', reason, holdsNow: true });
      if (addObject(graph, 'settings', object)) for (const each of interceptions) intercept(to, label, each, true);
    }
  }
}

/** A bundle belongs to one webhook and not to its Service, so only a webhook that waits for the Job counts as blocking it. */
function addBundleJobs(snapshot: Snapshot, graph: Dependencies, intercept: Intercept): void {
  const known = new Set<string>();
  for (const callout of webhooksOf(snapshot).filter(({ failsClosed }) => failsClosed)) {
    const jobs = bundleJobsOf(snapshot, callout);
    const blocked = jobs.flatMap((job) => {
      const interception = podInterceptors(snapshot, job, false).find((each) => each.callout === callout);
      return interception ? { job, interception } : [];
    });
    // One that gets through may be the one that writes it.
    if (jobs.length === 0 || blocked.length < jobs.length) continue;
    const service = [...graph.nodes.values()].find(({ callouts }) => callouts.includes(callout.id));
    if (!service) continue;
    for (const { job, interception } of blocked) {
      const [from, to, label] = [service.id, keyOf(job), formatObject(job)];
      addObject(graph, 'job', job);
      intercept(to, label, interception, true);
      if (known.has(`${from} ${to}`)) continue;
      known.add(`${from} ${to}`);
      const reason = `calls to ${service.label} need the caBundle that ${label} has yet to write`;
      graph.edges.push({ from, to, type: 'job', reason, holdsNow: true });
    }
  }
}

export function addPrerequisites(snapshot: Snapshot, graph: Dependencies, intercept: Intercept): void {
  for (const add of [addNodes, addSettings, addBundleJobs]) add(snapshot, graph, intercept);
}
