const FIRST_PAUSE_MS = 30_000;
const MAX_PAUSE_MS = 900_000;
// So long after a pause has ended, the failures before it no longer count.
const MEMORY_MS = 600_000;

/** Ever longer pauses after repeated failures, by key. */
export class BackOff {
  readonly #failures = new Map<string, { amount: number; pause: number; until: number }>();

  /** Counts a failure, and gives the pause that follows it. The first `free` ones have none. */
  fail(key: string, now: number, free: number = 0): number {
    for (const [other, { until }] of this.#failures) if (now > until + MEMORY_MS) this.#failures.delete(other);
    const amount = (this.#failures.get(key)?.amount ?? 0) + 1;
    const pause = amount <= free ? 0 : Math.min(FIRST_PAUSE_MS * 2 ** (amount - free - 1), MAX_PAUSE_MS);
    this.#failures.set(key, { amount, pause, until: now + pause });
    return pause;
  }

  succeed(key: string): void {
    this.#failures.delete(key);
  }

  isPaused(key: string, now: number): boolean {
    const { pause = 0, until = 0 } = this.#failures.get(key) ?? {};
    return pause > 0 && now < until;
  }

  /** When the next pause ends. */
  nextEnd(now: number): number {
    return Math.min(...[...this.#failures.values()].map(({ until }) => until).filter((until) => until > now));
  }
}
