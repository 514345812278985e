import { expect, it } from 'vitest';
import { render } from './program.ts';

const run = (script: string, deadlineMs?: number) => render(process.execPath, ['-e', script], 'chart', deadlineMs);

it('ends a program at its deadline', async () => {
  await expect(run('setInterval(() => {}, 1000)', 200)).rejects.toThrow('chart: it did not finish in 0.2 seconds');
});

it('does not repeat the arguments of a program that fails', async () => {
  await expect(run('process.exit(3) // hunter2')).rejects.toThrow(/could not render chart: it ended with 3\.$/);
});
