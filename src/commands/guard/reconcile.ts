import { readCluster } from '../../io/cluster/read.ts';
import type { KubeClient } from '../../io/kube/client.ts';
import { discover } from '../../io/kube/discovery.ts';
import { readObject } from '../../io/write/write.ts';
import { UserError } from '../../model/errors.ts';
import type { Workload } from '../../model/kinds.ts';
import { keyOf, type ObjectRef, refKey, refOf } from '../../model/objects.ts';
import { Snapshot } from '../../model/snapshot.ts';
import { configurationsOf } from './configurations.ts';
import { Healer, type HealProgress, type HealSettings } from './healer.ts';
import { type Entry, type Log, Notices } from './log.ts';
import type { Metrics } from './metrics.ts';
import { blockersOf, findOwnWorkload } from './own-workload.ts';
import { describeBlocker, guardName, StandingExemption } from './standing.ts';

export interface ReconcileSettings {
  /** Absent where the guard only observes. */
  heal?: HealSettings;
  /** Set where the guard runs as a pod of the cluster that it guards. */
  podName?: string;
  intervalMs: number;
}

const IDLE: HealProgress = { dueAt: Number.POSITIVE_INFINITY, isBusy: false, active: [], backingOff: [] };

/** Reads the present state and acts on it. Nothing depends on which changes led there. */
export class Reconciler {
  readonly healer?: Healer;
  /** The guard's own workload, once it is known. Null if it has none. */
  ownRef?: ObjectRef | null;
  readonly #client: KubeClient;
  readonly #metrics: Metrics;
  readonly #settings: ReconcileSettings;
  readonly #standing?: StandingExemption;
  readonly #notices: Notices;
  readonly #clockNotices: Notices;
  #discoveredAt = Date.now();

  constructor(client: KubeClient, log: Log, metrics: Metrics, settings: ReconcileSettings) {
    this.#client = client;
    this.#metrics = metrics;
    this.#settings = settings;
    this.#notices = new Notices(log);
    this.#clockNotices = new Notices(log);
    if (!settings.heal) return;
    this.healer = new Healer(client, log, metrics, settings.heal);
    this.#standing = new StandingExemption(client, log, settings.heal.only);
  }

  async read(): Promise<Snapshot> {
    if (Date.now() - this.#discoveredAt >= this.#settings.intervalMs) {
      this.#discoveredAt = Date.now();
      // `readCluster` waits for this one, and reports its failure.
      void discover(this.#client, { fresh: true }).catch(() => {});
    }
    const snapshot = new Snapshot(await readCluster(this.#client));
    const message = this.#client.clock.difference;
    this.#clockNotices.update(message ? [['clock', { level: 'warning', event: 'clock-differs', message }]] : []);
    return snapshot;
  }

  async act(snapshot: Snapshot): Promise<HealProgress> {
    const own = await this.#ownWorkload(snapshot);
    const guard = this.ownRef ? guardName(this.ownRef) : undefined;
    const progress = (await this.healer?.reconcile(snapshot, guard)) ?? IDLE;
    if (own) await this.#lookAfter(snapshot, own);
    const { backOff } = this.#standing ?? {};
    const paused = configurationsOf(snapshot).filter((one) => backOff?.isPaused(keyOf(one), snapshot.now));
    this.#metrics.showHeals(progress.active, [...progress.backingOff, ...paused.map(refOf)]);
    return { ...progress, dueAt: Math.min(progress.dueAt, backOff?.nextEnd(snapshot.now) ?? progress.dueAt) };
  }

  async #ownWorkload(snapshot: Snapshot): Promise<Workload | undefined> {
    const { podName } = this.#settings;
    if (!podName || this.ownRef === null) return undefined;
    try {
      this.ownRef ??= (await findOwnWorkload(this.#client, podName)) ?? null;
      if (!this.ownRef) return undefined;
      return snapshot.find(this.ownRef) ?? (await readObject(this.#client, this.ownRef));
    } catch (error) {
      // No heal and no deadline waits for this.
      if (!(error instanceof UserError)) throw error;
      const message = `Whether the guard itself could start after a restart is not known: ${error.message}`;
      this.#notices.update([['unread', { level: 'warning', event: 'unknown', message }]]);
      return undefined;
    }
  }

  async #lookAfter(snapshot: Snapshot, own: Workload): Promise<void> {
    const changed = own.metadata.deletionTimestamp ? undefined : await this.#standing?.reconcile(snapshot, own);
    const blockers = blockersOf(snapshot, own).filter(({ callout }) => !changed?.has(refKey(callout.object)));
    this.#metrics.showBlockers(blockers.map(({ callout }) => callout));
    this.#notices.update(blockers.map((blocker): [string, Entry] => [blocker.callout.id, describeBlocker(blocker)]));
  }
}
