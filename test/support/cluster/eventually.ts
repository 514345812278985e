import { setTimeout as sleep } from 'node:timers/promises';

/** Repeats `check` until it neither throws nor returns `false`, and gives its result. */
export async function eventually<T>(check: () => T | Promise<T>, { timeoutMs = 120_000 } = {}): Promise<T> {
  const deadline = Date.now() + timeoutMs;
  for (let pause = 50; ; pause = Math.min(pause * 1.5, 1000)) {
    try {
      const result = await check();
      if (result !== false) return result;
      throw new Error(`Still false after ${timeoutMs} ms: ${check.toString()}`);
    } catch (error) {
      if (Date.now() > deadline) throw error;
    }
    await sleep(pause);
  }
}
