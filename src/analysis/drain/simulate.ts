// A drain or a loss in its worst order: every pod that may go goes, and only then is any replaced.
import type { Callout } from '../../model/callout.ts';
import type { Pod, Workload } from '../../model/kinds.ts';
import { controllerOf, formatObject, type KubeObject, keyOf } from '../../model/objects.ts';
import type { Snapshot } from '../../model/snapshot.ts';
import { isPodReady } from '../../model/workloads.ts';
import { outlookOf } from '../next-pod/checks.ts';
import { podsOf } from '../next-pod/outlook.ts';
import { allowsEviction, type Budget, budgetsOf, describeBudget } from './budgets.ts';
import { staysOnLostNode, whyEvictionsStop } from './lost-nodes.ts';
import type { Held, Obstacle, Outcome } from './outcome.ts';
import { type NodeFate, Placement } from './placement.ts';
import { DRAIN_WRITES, type DrainWrite, gatesOf } from './requests.ts';
import { belongsToNode, type Server, type Servers, serversOf, workloadOf } from './servers.ts';

/** What is known of the cluster beyond its objects. */
export interface Premises {
  /** Whether calls to it fail already. */
  isFailing: (callout: Callout) => boolean;
}

export interface Course {
  fate: NodeFate;
  /** Each group is emptied at once, when the one before it has settled. All are cordoned first. */
  stages: readonly (readonly string[])[];
  /** Follow the pods of other workloads too. */
  withOtherPods?: boolean;
  /** Take a webhook that may get a request to get it. */
  heedsDoubts?: boolean;
  /** Take a webhook that is down to refuse nothing. */
  skipsWebhooks?: boolean;
}

/** Such a StatefulSet makes a pod only while all those with a lower number are ready. */
function unreadyPredecessorOf(snapshot: Snapshot, workload: Workload, pod: Pod): Pod | undefined {
  if (workload.spec?.podManagementPolicy !== 'OrderedReady') return undefined;
  const ordinalOf = ({ metadata }: Pod): number => Number(metadata.name.split('-').at(-1));
  return podsOf(snapshot, workload).find((other) => ordinalOf(other) < ordinalOf(pod) && !isPodReady(other));
}

class Simulation {
  readonly #snapshot: Snapshot;
  readonly #premises: Premises;
  readonly #course: Course;
  readonly #servers: Servers;
  readonly #leaving: ReadonlySet<string>;
  readonly #placement: Placement;
  /** How many ready pods each has gained. */
  readonly #change = new Map<Server | Budget, number>();
  readonly #staying = new Map<Pod, Obstacle | undefined>();
  readonly #terminating = new Map<Pod, Obstacle | undefined>();
  readonly #missing = new Map<Pod, Obstacle | undefined>();
  readonly #result = { interrupted: new Set<Server>(), unknown: [] as Outcome['unknown'], doubts: new Set<string>() };

  constructor(snapshot: Snapshot, premises: Premises, course: Course) {
    this.#snapshot = snapshot;
    this.#premises = premises;
    this.#course = course;
    this.#servers = serversOf(snapshot);
    this.#leaving = new Set(course.stages.flat());
    this.#placement = new Placement(snapshot, this.#leaving, course.fate);
  }

  run(): Outcome {
    const { fate, stages } = this.#course;
    const held = fate === 'cordoned' ? this.#refusedCordons() : [];
    for (const stage of stages) {
      for (const pod of this.#podsOn(stage)) this.#staying.set(pod, undefined);
      while (this.#takePods()) while (this.#finishDeletions() + this.#replacePods() > 0);
    }
    const waiting = fate === 'cordoned' ? [...this.#staying, ...this.#terminating] : [];
    for (const [object, obstacle] of waiting) if (obstacle) held.push({ object, obstacle });
    return {
      ...this.#result,
      down: new Set([...this.#result.interrupted].filter((server) => !this.#isUp(server))),
      unreplaced: new Map([...this.#missing].flatMap(([pod, obstacle]) => (obstacle ? [[pod, obstacle]] : []))),
      held,
    };
  }

  #refusedCordons(): Held[] {
    return this.#course.stages.flat().flatMap((name) => {
      const object = this.#snapshot.get('Node', name);
      const obstacle = object && !object.spec?.unschedulable ? this.#closedGate('cordon', object) : undefined;
      return object && obstacle ? [{ object, obstacle }] : [];
    });
  }

  #serversOf(pod: Pod): Server[] {
    return this.#servers.ofPod.get(keyOf(pod)) ?? [];
  }

  /** The backends' pods come first, since at worst it is they that use up a budget which they share. */
  #podsOn(nodes: readonly string[]): Pod[] {
    const { fate, withOtherPods } = this.#course;
    const all = nodes.flatMap((node) => this.#servers.podsOn.get(node) ?? []);
    const leaving = all.filter((pod) => fate !== 'cordoned' || !belongsToNode(pod));
    const serves = (pod: Pod): boolean => this.#serversOf(pod).length > 0;
    return [...leaving.filter(serves), ...(withOtherPods ? leaving.filter((pod) => !serves(pod)) : [])];
  }

  #isUp(server: Server): boolean {
    return server.ready + (this.#change.get(server) ?? 0) > 0 && (!server.tunnel || this.#isUp(server.tunnel));
  }

  #refuses(callout: Callout, doubt: string | undefined): boolean {
    if (this.#course.skipsWebhooks) return false;
    const server = this.#servers.ofCallout.get(callout.id);
    if (!this.#premises.isFailing(callout) && (!server || this.#isUp(server))) return false;
    if (doubt) this.#result.doubts.add(`${callout.name} may be in the way: ${doubt}`);
    return !doubt || this.#course.heedsDoubts === true;
  }

  #closedGate(write: DrainWrite, object: KubeObject): Obstacle | undefined {
    const { callout } =
      gatesOf(this.#snapshot, write, object).find((gate) => this.#refuses(gate.callout, gate.doubt)) ?? {};
    return callout && { type: 'webhook', callout, evidence: [`${callout.name} has to admit ${DRAIN_WRITES[write]}`] };
  }

  #count(pod: Pod, change: number): void {
    if (!isPodReady(pod)) return;
    for (const counter of [...this.#serversOf(pod), ...budgetsOf(this.#snapshot, pod)])
      this.#change.set(counter, (this.#change.get(counter) ?? 0) + change);
  }

  #whyBudgetsRefuse(pod: Pod): Obstacle | undefined {
    const budgets = pod.status?.phase === 'Pending' ? [] : budgetsOf(this.#snapshot, pod);
    const [budget, second] = budgets;
    if (!budget) return undefined;
    if (second) {
      const names = budgets.map(({ object }) => formatObject(object)).join(' and ');
      return { type: 'overlap', budgets, evidence: [`${names} cover the same pod, and such a pod cannot be evicted`] };
    }
    if (budget.unread)
      this.#result.unknown.push({ what: `what ${formatObject(budget.object)} allows`, why: budget.unread });
    const healthy = budget.healthy + (this.#change.get(budget) ?? 0);
    if (allowsEviction(budget, healthy, pod)) return undefined;
    return { type: 'budget', budgets, evidence: [describeBudget(budget, healthy)] };
  }

  #whyEvictionFails(pod: Pod): Obstacle | undefined {
    const { webhook, denied, message } = this.#snapshot.data.evictions?.[keyOf(pod)] ?? {};
    const callout = this.#servers.calloutById.get(webhook ?? '');
    if (!callout) return this.#closedGate('evict', pod);
    const evidence = [`a dry run of the eviction of ${formatObject(pod)} ${denied ? 'was denied' : 'failed'}`];
    return { type: denied ? 'denied' : 'webhook', callout, evidence: message ? [...evidence, message] : evidence };
  }

  /** One wave. Its evictions are sent together, so each meets the webhooks as they were before it. */
  #takePods(): boolean {
    const isDrain = this.#course.fate === 'cordoned';
    const wave = [...this.#staying.keys()].map(
      (pod) => [pod, isDrain ? this.#whyEvictionFails(pod) : undefined] as const,
    );
    for (const [pod, refusal] of wave) {
      const obstacle = refusal ?? (isDrain ? this.#whyBudgetsRefuse(pod) : undefined);
      this.#staying.set(pod, obstacle);
      if (obstacle) continue;
      this.#staying.delete(pod);
      this.#terminating.set(pod, undefined);
      this.#missing.set(pod, undefined);
      this.#placement.terminate(pod);
      this.#count(pod, -1);
    }
    if (this.#staying.size === wave.length) return false;
    for (const server of this.#servers.all) {
      const wasUp = server.ready > 0 && server.tunnel?.ready !== 0;
      if (wasUp && !this.#isUp(server)) this.#result.interrupted.add(server);
    }
    return true;
  }

  #whyNotDeleted(pod: Pod): Obstacle | undefined {
    const { fate } = this.#course;
    if (fate !== 'lost') return this.#closedGate(fate === 'cordoned' ? 'finish' : 'expel', pod);
    const evidence = [`${formatObject(pod)} is replaced only once it is gone, and no kubelet is left to confirm that`];
    return { type: 'awaits-removal', evidence };
  }

  #finishDeletions(): number {
    const before = this.#terminating.size;
    for (const pod of this.#terminating.keys()) {
      const obstacle = this.#whyNotDeleted(pod);
      this.#terminating.set(pod, obstacle);
      if (obstacle) continue;
      this.#terminating.delete(pod);
      this.#placement.remove(pod);
    }
    return before - this.#terminating.size;
  }

  /** Why its controller does not yet ask for another. */
  #whyNotMissed(pod: Pod): Obstacle | undefined {
    if (controllerOf(pod)?.kind === 'StatefulSet') return this.#terminating.get(pod);
    if (this.#course.fate !== 'lost') return undefined;
    if (staysOnLostNode(pod))
      return { type: 'awaits-removal', evidence: [`${formatObject(pod)} tolerates a lost node without a time limit`] };
    const node = this.#snapshot.get('Node', pod.spec?.nodeName ?? '');
    const halt = node && whyEvictionsStop(this.#snapshot, node, this.#leaving);
    if (halt) return { type: 'awaits-removal', evidence: [halt] };
    return (node && this.#closedGate('taint', node)) ?? this.#closedGate('expel', pod);
  }

  #whyNotAdmitted(ids: string[]): Obstacle | undefined {
    for (const { callout: id = '', doubt, reason } of ids.flatMap((each) => this.#servers.needs.get(each) ?? [])) {
      const callout = this.#servers.calloutById.get(id);
      if (callout && this.#refuses(callout, doubt)) return { type: 'webhook', callout, evidence: [reason] };
    }
    return undefined;
  }

  #start(pod: Pod, servers: Server[]): Obstacle | undefined {
    const [name, owner] = [formatObject(pod), controllerOf(pod)];
    if (!owner) return { type: 'no-controller', evidence: [`${name} has no controller`] };
    if (belongsToNode(pod)) return { type: 'node-bound', evidence: [`${name} belongs to its node, and does not move`] };
    const workload = workloadOf(this.#snapshot, pod);
    const ids = [...(workload ? [keyOf(workload)] : []), ...servers.map(({ id }) => id)];
    const obstacle = this.#whyNotMissed(pod) ?? this.#whyNotAdmitted(ids);
    if (obstacle) return obstacle;
    if (!workload) {
      const why = `it is made by ${owner.kind} ${owner.name}, whose template is not known`;
      this.#result.unknown.push({ what: `whether ${name} is replaced`, why });
      return undefined;
    }
    const next = `the next pod of ${formatObject(workload)}`;
    const earlier = unreadyPredecessorOf(this.#snapshot, workload, pod);
    if (earlier)
      return { type: 'cannot-start', evidence: [`${next} is made only once ${formatObject(earlier)} is ready`] };
    const refusals = outlookOf(this.#snapshot, workload).obstacles.filter(({ cause }) => cause !== 'no-node');
    for (const { because, evidence, doubt } of refusals) {
      if (!doubt) return { type: 'cannot-start', evidence: [`${next} ${because}`, ...evidence] };
      this.#result.unknown.push({ what: `whether ${next} ${because}`, why: doubt });
    }
    const { misfits, doubt } = this.#placement.place(workload, pod);
    if (doubt) this.#result.unknown.push({ what: `whether ${next} fits a node`, why: doubt });
    return misfits && !doubt
      ? { type: 'no-node', evidence: [`${next} fits on no node that remains`, ...misfits] }
      : undefined;
  }

  /** A pod that serves no webhook is taken to be replaced, and one that was not ready to stay so. */
  #replacePods(): number {
    const before = this.#missing.size;
    for (const pod of this.#missing.keys()) {
      const servers = this.#serversOf(pod);
      const obstacle = servers.length > 0 ? this.#start(pod, servers) : undefined;
      this.#missing.set(pod, obstacle);
      if (obstacle) continue;
      this.#missing.delete(pod);
      this.#count(pod, 1);
    }
    return before - this.#missing.size;
  }
}

export function simulate(snapshot: Snapshot, premises: Premises, course: Course): Outcome {
  return new Simulation(snapshot, premises, course).run();
}
