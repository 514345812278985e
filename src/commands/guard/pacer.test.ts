import { afterEach, expect, it, vi } from 'vitest';
import { BackOff } from './back-off.ts';
import { Pacer } from './pacer.ts';

afterEach(() => vi.useRealTimers());

it('makes few reconciles of many changes, one after the last, and is prompt again after a lull', async () => {
  vi.useFakeTimers({ now: 0 });
  const stop = new AbortController();
  const pacer = new Pacer({ minMs: 200, maxMs: 2000 }, stop.signal);
  const reconciles: number[] = [];
  const loop = (async () => {
    for (; !stop.signal.aborted; await pacer.next(Date.now() + 60_000)) reconciles.push(Date.now());
  })();
  for (let change = 0; change < 10_000; change++) {
    pacer.noteChange();
    if (change % 100 === 99) await vi.advanceTimersByTimeAsync(100);
  }
  await vi.advanceTimersByTimeAsync(10_000);
  expect(reconciles).toEqual([0, 200, 600, 1400, 3000, 5000, 7000, 9000, 11_000]);
  pacer.noteChange();
  await vi.advanceTimersByTimeAsync(60_000);
  expect(reconciles.slice(9)).toEqual([20_000, 80_000]);
  stop.abort();
  await loop;
});

it('backs off ever longer up to a limit, and forgets', () => {
  const backOff = new BackOff();
  const pauses = Array.from({ length: 8 }, () => backOff.fail('a', 0, 1) / 1000);
  expect(pauses).toEqual([0, 30, 60, 120, 240, 480, 900, 900]);
  expect([backOff.isPaused('a', 1), backOff.isPaused('b', 1)]).toEqual([true, false]);
  expect(backOff.fail('a', 3_600_000, 1)).toBe(0);
  expect(backOff.isPaused('a', 3_599_000)).toBe(false);
});
