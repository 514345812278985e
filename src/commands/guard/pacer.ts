export interface Pace {
  /** The rest between two reconciles. It doubles for as long as changes keep coming. */
  minMs: number;
  maxMs: number;
}

/** Turns any number of changes into few reconciles. It keeps nothing of a change but that there was one. */
export class Pacer {
  readonly #pace: Pace;
  readonly #signal: AbortSignal;
  #restMs: number;
  #hasChanged = false;
  #onChange?: () => void;

  constructor(pace: Pace, signal: AbortSignal) {
    this.#pace = pace;
    this.#signal = signal;
    this.#restMs = pace.minMs;
  }

  noteChange(): void {
    if (this.#hasChanged) return;
    this.#hasChanged = true;
    this.#onChange?.();
  }

  /** Resolves after a change and a rest, or at `dueAt`, or once the signal is aborted. */
  async next(dueAt: number): Promise<void> {
    const { minMs, maxMs } = this.#pace;
    const restedAt = Date.now() + this.#restMs;
    await this.#until(Math.min(restedAt, dueAt));
    const isBusy = this.#hasChanged;
    if (!isBusy) await this.#until(dueAt, { orChange: true });
    this.#restMs = isBusy ? Math.min(this.#restMs * 2, maxMs) : minMs;
    this.#hasChanged = false;
  }

  #until(time: number, { orChange = false }: { orChange?: boolean } = {}): Promise<void> {
    if (this.#signal.aborted) return Promise.resolve();
    return new Promise((resolve) => {
      const end = (): void => {
        clearTimeout(timer);
        this.#signal.removeEventListener('abort', end);
        this.#onChange = undefined;
        resolve();
      };
      const timer = setTimeout(end, Math.max(time - Date.now(), 0));
      this.#signal.addEventListener('abort', end);
      if (orChange) this.#onChange = end;
    });
  }
}
