import { formatSpan } from '../../model/phrases.ts';

const NOTICEABLE_MS = 30_000;
// An answer from a pod or an aggregated API passes through with that backend's Date header.
const ANSWERED_BY_THE_SERVER = /^\/(version$|apis\/admissionregistration\.k8s\.io\/)/;

/** The API server's time, from the Date header of its answers. Until one has come, it is this machine's. */
export class ClusterClock {
  #offsetMs = 0;

  /** The header has whole seconds, so it gives only bounds. A clock that is within them is left as it is. */
  note(path: string, date: string | undefined, sentAt: number, receivedAt: number): void {
    const stamped = Date.parse(date ?? '');
    if (Number.isNaN(stamped) || !ANSWERED_BY_THE_SERVER.test(path)) return;
    this.#offsetMs = Math.min(Math.max(this.#offsetMs, stamped - receivedAt), stamped + 1000 - sentAt);
  }

  now(): number {
    return Date.now() + this.#offsetMs;
  }

  /** What this machine's clock shows at a time of the cluster's. */
  toLocal(time: number): number {
    return time - this.#offsetMs;
  }

  /** A sentence for the reader, if the two clocks differ noticeably. */
  get difference(): string | undefined {
    const gap = Math.abs(this.#offsetMs);
    if (gap < NOTICEABLE_MS) return undefined;
    // The bounds leave it up to a second short.
    const by = `${formatSpan(gap + 1000)} ${this.#offsetMs < 0 ? 'ahead of' : 'behind'}`;
    return `This machine's clock is ${by} the cluster's. Ages and expiry dates go by the cluster's.`;
  }
}
