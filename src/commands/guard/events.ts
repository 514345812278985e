import type { KubeClient } from '../../io/kube/client.ts';
import { hasStatus } from '../../io/kube/errors.ts';
import { pathOf } from '../../io/kube/paths.ts';
import { messageOf } from '../../model/errors.ts';
import type { KubeObject } from '../../model/objects.ts';
import { formatTime } from '../../model/phrases.ts';
import { harmlessLine } from '../../report/harmless.ts';
import { type Entry, type Log, Notices } from './log.ts';

const MAX_QUEUED = 100;
const MAX_MESSAGE = 1024;
const TIMEOUT_MS = 3000;
const RETRY_MS = 5000;

function eventFor(
  { level, event, message }: Entry,
  { apiVersion, kind, metadata }: KubeObject,
  time: number,
): KubeObject {
  const { name, namespace, uid } = metadata;
  const now = formatTime(time);
  return {
    apiVersion: 'v1',
    kind: 'Event',
    // The server takes the Events of a cluster-scoped object in `default` alone.
    metadata: { name: '', generateName: 'webhook-doctor-', namespace: namespace ?? 'default' },
    involvedObject: { apiVersion, kind, name, namespace, uid },
    type: level === 'info' ? 'Normal' : 'Warning',
    reason: event.replace(/(?:^|-)(\w)/g, (_, letter: string) => letter.toUpperCase()),
    message: harmlessLine(message).slice(0, MAX_MESSAGE),
    source: { component: 'webhook-doctor' },
    firstTimestamp: now,
    lastTimestamp: now,
    count: 1,
  };
}

/** Sends Events in the background. Those that a webhook blocks wait until it is back; the oldest are dropped. */
export class EventRecorder {
  readonly #client: KubeClient;
  readonly #notices: Notices;
  readonly #queue: KubeObject[] = [];
  #sending?: Promise<void>;
  #retry?: NodeJS.Timeout;

  constructor(client: KubeClient, log: Log) {
    this.#client = client;
    this.#notices = new Notices(log);
  }

  record(entry: Entry): void {
    if (!entry.about) return;
    if (this.#queue.push(eventFor(entry, entry.about, this.#client.clock.now())) > MAX_QUEUED) this.#queue.shift();
    if (!this.#retry) void this.flush();
  }

  /** Resolves once the queue is empty or blocked. It never rejects. */
  flush(): Promise<void> {
    clearTimeout(this.#retry);
    this.#retry = undefined;
    this.#sending ??= this.#send().finally(() => {
      this.#sending = undefined;
    });
    return this.#sending;
  }

  async #send(): Promise<void> {
    for (let event = this.#queue.shift(); event; event = this.#queue.shift()) {
      try {
        const path = pathOf('Event', { namespace: event.metadata.namespace });
        await this.#client.text({ method: 'POST', path, body: event, timeoutMs: TIMEOUT_MS });
        this.#notices.update([]);
      } catch (error) {
        const message = `Events are not being recorded: ${messageOf(error)}`;
        this.#notices.update([['blocked', { level: 'warning', event: 'events-blocked', message }]]);
        // These refusals would be the same the next time.
        if (hasStatus(error, 400, 403, 404, 422)) continue;
        this.#queue.unshift(event);
        this.#retry ??= setTimeout(() => void this.flush(), RETRY_MS).unref();
        return;
      }
    }
  }
}
