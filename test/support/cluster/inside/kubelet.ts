import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Api } from '../api.ts';
import type { Behaviour, PodSelector } from '../behaviour.ts';
import { eventually } from '../eventually.ts';
import type { ControlPlane } from './control-plane.ts';
import { erasePods } from './etcd.ts';
import { collectPod, expelPod, markLost } from './lost-node.ts';
import { NODES } from './network.ts';
import { registerNode, reportNodeReady } from './node.ts';
import { Pod, type PodHost } from './pod.ts';
import { hasLabels } from './pod-inputs.ts';
import { Reconciler } from './reconciler.ts';

const selects = ({ namespace, labels }: PodSelector, pod: any): boolean =>
  pod.metadata.namespace === namespace && hasLabels(pod, labels);

/** Stands in for the kubelets of all nodes. It reads as an administrator, and writes as each node. */
export class Kubelet implements PodHost {
  readonly api: Api;
  readonly ca: string;
  readonly #nodes = new Map<string, { api: Api; readiness: Reconciler; labels: Record<string, string> }>();
  readonly #pods = new Map<string, Pod>();
  readonly #overrides = new Map<string, { selector: PodSelector; behaviour: Behaviour }>();
  readonly #onChange: () => void;
  #cni: PodSelector | null = null;
  #powered = true;
  #held = false;
  readonly #lost = new Set<string>();

  constructor(controlPlane: ControlPlane, labels: Record<string, string>[], onChange: () => void) {
    this.api = controlPlane.api;
    this.ca = controlPlane.ca;
    this.#onChange = onChange;
    for (const [index, name] of Object.keys(NODES).entries()) {
      const api = controlPlane.apiAsNode(name);
      let reported: boolean | undefined = true;
      const readiness = new Reconciler(async () => {
        const ready = this.hasNetwork(name);
        if (ready === reported) return;
        reported = undefined;
        void this.#syncPods();
        await reportNodeReady(api, name, ready);
        reported = ready;
      });
      this.#nodes.set(name, { api, readiness, labels: labels[index]! });
    }
  }

  async start(): Promise<void> {
    await eventually(() => this.api.get('/api/v1/namespaces/kube-node-lease'));
    for (const [name, { api, labels }] of this.#nodes) await registerNode(api, name, labels);
    void this.#watchForever();
  }

  apiAsNode(node: string): Api {
    return this.#nodes.get(node)!.api;
  }

  find(namespace: string, name: string): Pod | undefined {
    return [...this.#pods.values()].find(
      ({ object }) => selects({ namespace }, object) && object.metadata.name === name,
    );
  }

  isRunning(selector: PodSelector, node?: string): boolean {
    return [...this.#pods.values()].some(
      (pod) => pod.running && selects(selector, pod.object) && (!node || pod.object.spec.nodeName === node),
    );
  }

  hasNetwork(node: string): boolean {
    return !this.#cni || this.isRunning(this.#cni, node);
  }

  overrideFor(pod: any): Behaviour {
    const matching = [...this.#overrides.values()].filter(({ selector }) => selects(selector, pod));
    return Object.assign({}, ...matching.map(({ behaviour }) => behaviour));
  }

  onRunningChanged(): void {
    this.#onChange();
    if (this.#cni) void this.#syncNodes();
  }

  async setBehaviour(selector: PodSelector, behaviour: Behaviour): Promise<void> {
    const key = JSON.stringify([
      selector.namespace,
      Object.entries(selector.labels ?? {})
        .map(String)
        .sort(),
    ]);
    this.#overrides.delete(key);
    this.#overrides.set(key, { selector, behaviour });
    await this.#syncPods(selector);
  }

  async requireCni(selector: PodSelector | null): Promise<void> {
    this.#cni = selector;
    await this.#syncNodes();
  }

  async reset(): Promise<void> {
    this.#overrides.clear();
    await this.requireCni(null);
    await this.#syncPods();
  }

  async powerOff(): Promise<void> {
    this.#powered = false;
    for (const pod of this.#pods.values()) pod.kill();
    // A request that was already under way may add a pod after the first sweep.
    await eventually(async () => {
      await erasePods();
      return this.#pods.size === 0;
    });
    await this.#syncNodes();
    this.#powered = true;
  }

  /** Deleted pods go on running until `release`, which stops them all at once. */
  hold(): void {
    this.#held = true;
  }

  async release(wakeControllers: () => void): Promise<void> {
    await this.#list();
    for (const pod of this.#pods.values()) if (pod.object.metadata.deletionTimestamp) pod.stop();
    wakeControllers();
    // A budget remembers an evicted pod by name. Unless its controller sees that pod go, a namesake counts as evicted for two minutes.
    await eventually(async () => {
      const budgets = await this.api.list('/apis/policy/v1/poddisruptionbudgets');
      return budgets.every(({ status }) => Object.keys(status.disruptedPods ?? {}).length === 0);
    });
    this.#held = false;
    await this.#syncPods();
  }

  async lose(names: string[]): Promise<void> {
    for (const name of names) this.#lost.add(name);
    const pods = this.#podsOn(names);
    for (const pod of pods) pod.kill();
    for (const name of names) await markLost(this.api, name);
    await Promise.all(pods.map(({ object }) => expelPod(this.api, object)));
  }

  async remove(names: string[]): Promise<void> {
    for (const name of names) await this.api.delete(`/api/v1/nodes/${name}`);
    await Promise.all(this.#podsOn(names).map(({ object }) => collectPod(this.api, object)));
  }

  async restore(): Promise<void> {
    await this.remove([...this.#lost]);
    for (const [name, { api, labels }] of this.#nodes) {
      if (this.#lost.delete(name)) await registerNode(api, name, labels);
      else await this.api.patch(`/api/v1/nodes/${name}`, { spec: { unschedulable: false } });
    }
  }

  #podsOn(nodes: string[]): Pod[] {
    return [...this.#pods.values()].filter(({ object }) => nodes.includes(object.spec.nodeName));
  }

  async #syncNodes(): Promise<void> {
    await Promise.all([...this.#nodes.values()].map(({ readiness }) => readiness.run()));
  }

  async #syncPods(selector?: PodSelector): Promise<void> {
    const pods = [...this.#pods.values()].filter((pod) => !selector || selects(selector, pod.object));
    await Promise.all(pods.map((pod) => pod.sync()));
  }

  async #watchForever(): Promise<never> {
    for (;;) {
      // The watch breaks whenever the API server restarts.
      await this.#listAndWatch().catch(() => {});
      await sleep(500);
    }
  }

  /** Gives the version from which to watch. */
  async #list(): Promise<string> {
    const { items, metadata } = await this.api.get('/api/v1/pods');
    const present = new Set(items.map((object: any) => object.metadata.uid));
    for (const uid of this.#pods.keys()) if (!present.has(uid)) this.#forget(uid);
    for (const object of items) this.#observe(object);
    return metadata.resourceVersion;
  }

  async #listAndWatch(): Promise<void> {
    const events = await this.api.open('GET', `/api/v1/pods?watch=1&resourceVersion=${await this.#list()}`);
    for await (const line of createInterface({ input: events })) {
      const { type, object } = JSON.parse(line);
      if (type === 'DELETED') this.#forget(object.metadata.uid);
      else if (object?.kind === 'Pod') this.#observe(object);
    }
  }

  #observe(object: any): void {
    if (!this.#nodes.has(object.spec.nodeName)) return;
    const pod = this.#pods.get(object.metadata.uid) ?? new Pod(this, object);
    this.#pods.set(object.metadata.uid, pod);
    pod.object = object;
    if (this.#lost.has(object.spec.nodeName)) pod.kill();
    else if (this.#powered && !this.#held) void pod.sync();
  }

  #forget(uid: string): void {
    this.#pods.get(uid)?.kill();
    this.#pods.delete(uid);
  }
}
