// One healthy install that somebody wants: its objects in each version, and what happens to them between deliveries.
import { expect } from 'vitest';
import {
  type Authority,
  type Cluster,
  eventually,
  ignoreNotFound,
  type Manifest,
  openDefinition,
  webhookFixture,
} from '../cluster/index.ts';
import { marked } from '../incidents/gitops.ts';

export const WORKLOADS = ['Deployment', 'StatefulSet', 'DaemonSet', 'ReplicaSet', 'custom', 'unrelated'] as const;
export type WorkloadKind = (typeof WORKLOADS)[number];

/** The workload of a custom controller, whose part `Install.runPods` plays. */
export const POD_GROUP = openDefinition('workloads.example.com', 'PodGroup');

const FORBIDDEN = 'example.com/forbidden';

export interface Parts {
  namespace: Manifest;
  secret: Manifest;
  service: Manifest;
  workload: Manifest;
  configuration: Manifest;
}

export class Install {
  readonly cluster: Cluster;
  /** Also that of its namespace, its release, its Service and its configuration. */
  readonly name: string;
  readonly kind: WorkloadKind;
  version = 0;
  readonly #fixture: ReturnType<typeof webhookFixture>;

  constructor(cluster: Cluster, name: string, kind: WorkloadKind, type: 'validating' | 'mutating', ca: Authority) {
    this.cluster = cluster;
    this.name = name;
    this.kind = kind;
    this.#fixture = webhookFixture({
      name,
      type,
      ca,
      workloadKind: kind === 'StatefulSet' || kind === 'DaemonSet' ? kind : 'Deployment',
      behaviour: { denyLabel: FORBIDDEN },
      podSpec: { terminationGracePeriodSeconds: 0 },
    });
  }

  /** In each version the Service selects only that version's pods. */
  get parts(): Parts {
    const { namespace, secret, service, workload, configuration } = structuredClone(this.#fixture);
    const chart = {
      'app.kubernetes.io/instance': this.name,
      'app.kubernetes.io/version': `${this.version}.0.0`,
      'helm.sh/chart': `policy-${this.version}.0.0`,
    };
    const app = this.kind === 'unrelated' ? 'engine' : this.name;
    const { spec } = workload;
    spec.selector.matchLabels = { app };
    spec.template.metadata.labels = service.spec.selector = { app, ...this.#pods.labels };
    spec.template.spec.containers[0].image = `registry.example/${app}:${this.version}.0.0`;
    workload.metadata = { name: app, namespace: this.name, labels: this.kind === 'unrelated' ? {} : chart };
    if (this.kind === 'ReplicaSet') workload.kind = 'ReplicaSet';
    if (this.kind === 'custom') Object.assign(workload, { apiVersion: 'workloads.example.com/v1', kind: 'PodGroup' });
    const labelled = (object: Manifest): Manifest => marked(object, { labels: chart });
    return { namespace, secret, service: labelled(service), workload, configuration: labelled(configuration) };
  }

  get #pods() {
    return { namespace: this.name, labels: { release: `v${this.version}` } };
  }

  /** Keeps this version's pods from starting, or lets them. */
  holdPods(isHeld: boolean): Promise<void> {
    return this.cluster.setBehaviour(this.#pods, isHeld ? { state: 'image-pull-failure' } : {});
  }

  /** Deletes the pods of every version, or with `older` of all but this one. */
  async deletePods({ older = false } = {}): Promise<void> {
    const selector = older ? `release,release!=${this.#pods.labels.release}` : 'release';
    await this.cluster.api.delete(`/api/v1/namespaces/${this.name}/pods?labelSelector=${encodeURIComponent(selector)}`);
  }

  /** Does what the custom controller would. Kubernetes sees to the other kinds. */
  async runPods(): Promise<void> {
    if (this.kind !== 'custom') return;
    const { api } = this.cluster;
    const group = await api.get(this.parts.workload).catch(ignoreNotFound);
    if (!group?.spec.replicas) return this.deletePods();
    const { apiVersion, kind, metadata, spec } = group;
    const pod = {
      apiVersion: 'v1',
      kind: 'Pod',
      metadata: {
        ...spec.template.metadata,
        name: `${metadata.name}-${spec.template.metadata.labels.release}`,
        namespace: this.name,
        ownerReferences: [{ apiVersion, kind, name: metadata.name, uid: metadata.uid, controller: true }],
      },
      spec: spec.template.spec,
    };
    // A new namespace takes no pod until it has its service account.
    await eventually(async () => (await api.exists(pod)) || api.create(pod));
  }

  async scale(replicas: 0 | 1): Promise<void> {
    const nodeSelector = replicas === 0 ? { 'example.com/no-such-node': 'true' } : null;
    const spec = this.kind === 'DaemonSet' ? { template: { spec: { nodeSelector } } } : { replicas };
    await this.cluster.api.patch(this.parts.workload, { spec });
    await this.runPods();
  }

  /** Ends the rollout of this version. A bare ReplicaSet replaces no pod by itself. */
  async rollOut(): Promise<void> {
    await this.holdPods(false);
    await eventually(async () => {
      await this.deletePods({ older: true });
      await this.runPods();
      await this.cluster.api.get(this.parts.service);
      expect(await this.cluster.readyPods(this.#pods), `the pods of ${this.name}`).not.toEqual([]);
    });
  }

  /** What the API server does with an object that this webhook must refuse. */
  async verdict(): Promise<'denied' | 'admitted' | 'failing'> {
    const { sample, webhook } = this.#fixture;
    try {
      await this.cluster.api.create(marked(sample, { labels: { [FORBIDDEN]: 'true' } }), { dryRun: true });
      return 'admitted';
    } catch (error) {
      if (String(error).includes(`admission webhook "${webhook.name}" denied the request`)) return 'denied';
      if (String(error).includes(`failed calling webhook "${webhook.name}"`)) return 'failing';
      throw error;
    }
  }
}
