import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { afterEach, beforeEach, expect, it, vi } from 'vitest';
import { scratchFolder } from '../../../test/support/cluster/scratch.ts';
import { Credentials } from './credentials.ts';

beforeEach(() => void vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout', 'Date'] }));
afterEach(() => void vi.useRealTimers());

function plugin(ending: string) {
  const log = join(scratchFolder(), 'runs');
  const args = ['-e', `fs.appendFileSync(process.argv[1], '.'); ${ending}`, log];
  const credentials = new Credentials({ exec: { command: process.execPath, args } }, {}, {});
  return {
    get: () => credentials.get(new AbortController().signal),
    runs: () => (existsSync(log) ? readFileSync(log).length : 0),
  };
}

it('gives up on a plugin after a minute where no person can sign in', async () => {
  const { get, runs } = plugin('setTimeout(() => {}, 20_000)');
  const failure = get().catch(({ message }) => message);
  while (runs() === 0) await nextTurn();
  vi.advanceTimersByTime(60_000);
  expect(await failure).toContain('did not finish within 60 seconds');
});

it('does not run a failed plugin again for the requests that follow, but does later', async () => {
  const { get, runs } = plugin('process.exit(3)');
  await expect(get()).rejects.toThrow('exit status 3');
  await expect(get()).rejects.toThrow('exit status 3');
  expect(runs()).toBe(1);
  vi.advanceTimersByTime(5000);
  await expect(get()).rejects.toThrow('exit status 3');
  expect(runs()).toBe(2);
});
