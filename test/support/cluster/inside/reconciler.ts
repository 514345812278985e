import { setTimeout as sleep } from 'node:timers/promises';

/** Runs a step one at a time, again if it was asked for meanwhile, and again after a pause if it threw. */
export class Reconciler {
  readonly #step: () => Promise<void>;
  #last: Promise<void> = Promise.resolve();
  #failures = 0;
  #retrying = false;

  constructor(step: () => Promise<void>) {
    this.#step = step;
  }

  /** Resolves after the next attempt, whether or not that worked. */
  run(): Promise<void> {
    this.#last = this.#last.then(this.#step).then(
      () => void (this.#failures = 0),
      () => void this.#retry(),
    );
    return this.#last;
  }

  async #retry(): Promise<void> {
    if (this.#retrying) return;
    this.#retrying = true;
    await sleep(Math.min(100 * 2 ** this.#failures++, 1000));
    this.#retrying = false;
    await this.run();
  }
}
