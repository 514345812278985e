import { type Backend, hasWorkingEndpoint } from '../../analysis/backends/backend.ts';
import { blockedSetsOf } from '../../analysis/restart/analysis.ts';
import { lacksBundle } from '../../analysis/restart/bundle-jobs.ts';
import type { KubeClient } from '../../io/kube/client.ts';
import { clearRequeueConditions, requeue } from '../../io/write/requeue.ts';
import { webhooksOf } from '../../model/callout.ts';
import { messageOf } from '../../model/errors.ts';
import type { Pod } from '../../model/kinds.ts';
import { formatRef, refKey } from '../../model/objects.ts';
import { formatSelector } from '../../model/selectors.ts';
import type { Snapshot } from '../../model/snapshot.ts';
import { isPodReady } from '../../model/workloads.ts';
import type { Subject } from '../../repairs/heal-record.ts';

function isServing(backend: Backend): boolean {
  if (backend.service.state !== 'found') return backend.service.state === 'absent';
  return !backend.selector || hasWorkingEndpoint(backend);
}

/** A record can name anything. Only what a webhook's backend really needs is requeued or waited for. */
function needed(snapshot: Snapshot, subjects: readonly Subject[]): Subject[] {
  return subjects.filter((subject) => blockedSetsOf(snapshot).graph.nodes.has(refKey(subject)));
}

/** Gets controllers out of their back-off. A requeue runs in the background, since a webhook may make it hang. */
export class Requeuer {
  readonly #client: KubeClient;
  readonly #running = new Map<string, Promise<void>>();
  readonly #refusals = new Map<string, string>();

  constructor(client: KubeClient) {
    this.#client = client;
  }

  async stillDown(snapshot: Snapshot, subjects: readonly Subject[]): Promise<Subject[]> {
    const { nodes, backends, workloads } = blockedSetsOf(snapshot).graph;
    // The pods may be up while a Job has yet to write the bundle.
    const untrusting = new Set(
      webhooksOf(snapshot).flatMap((callout) => (callout.failsClosed && lacksBundle(callout) ? callout.id : [])),
    );
    const isBack = async (subject: Subject): Promise<boolean> => {
      const backend = backends.get(refKey(subject));
      if (backend) return isServing(backend) && !nodes.get(refKey(subject))?.callouts.some((id) => untrusting.has(id));
      const labelSelector = formatSelector(workloads.get(refKey(subject))?.spec?.selector);
      const { namespace } = subject;
      const keep = (pod: Pod): Pod | undefined => (isPodReady(pod) ? pod : undefined);
      return (await this.#client.list('Pod', { namespace, labelSelector, keep })).length > 0;
    };
    const awaited = needed(snapshot, subjects);
    const back = await Promise.all(awaited.map(isBack));
    return awaited.filter((_, index) => !back[index]);
  }

  requeue(snapshot: Snapshot, subjects: readonly Subject[]): void {
    for (const subject of needed(snapshot, subjects)) {
      const key = refKey(subject);
      const backend = blockedSetsOf(snapshot).graph.backends.get(key);
      if (this.#running.has(key) || (backend && (isServing(backend) || !backend.pods.some(isPodReady)))) continue;
      const requeuing = requeue(this.#client, subject)
        .then(
          () => void this.#refusals.delete(key),
          (error: unknown) => void this.#refusals.set(key, `${formatRef(subject)} was not woken: ${messageOf(error)}`),
        )
        .finally(() => this.#running.delete(key));
      this.#running.set(key, requeuing);
    }
  }

  /** Waits for the requeues under way, and removes the traces of any that was cut short. Gives why some were refused. */
  async finish(snapshot: Snapshot, subjects: readonly Subject[]): Promise<string[]> {
    const refusals = needed(snapshot, subjects).map(async (subject) => {
      const key = refKey(subject);
      await this.#running.get(key);
      // A requeue condition that stays is harmless, and must not hold up the restore.
      await clearRequeueConditions(this.#client, subject).catch(() => {});
      const refusal = this.#refusals.get(key);
      this.#refusals.delete(key);
      return refusal ?? [];
    });
    return (await Promise.all(refusals)).flat();
  }

  async idle(): Promise<void> {
    await Promise.all(this.#running.values());
  }
}
