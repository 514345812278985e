import { expect, it } from 'vitest';
import { runProduct } from '../support/product.ts';
import { liveWebhook } from '../support/snapshots.ts';

const items = ['one', 'two', 'three']
  .flatMap((name) => liveWebhook({ name }).objects)
  .map((object) => ({ ...object, metadata: { ...object.metadata, uid: 'a', resourceVersion: '1' } }));
const scan = (...args: string[]) =>
  runProduct(['scan', '-f', '-', ...args], { input: JSON.stringify({ apiVersion: 'v1', kind: 'List', items }) });

it('says how much -n left out', async () => {
  expect((await scan('-n', 'one')).stdout).toContain('It left out 2 webhooks or APIs');
  expect((await scan()).stdout).not.toContain('left out');
});

it.each(['-n', '--save'])('refuses an empty %s, as an unset variable gives', async (flag) => {
  expect(await scan(flag, '')).toMatchObject({ code: 2, stderr: expect.stringContaining('cannot be empty') });
});

it('lists what is unproven for one reason in one sentence', async () => {
  expect((await scan()).stdout).toMatch(/\? whether \S+, \S+, \S+ answer: not probed/);
});

it('warns that commands act on the current context only where a finding may show one', async () => {
  expect((await scan('-v')).stdout).toContain('Any command shown acts on your');
  const { stdout } = await scan('--ignore', 'fragile-backend');
  expect(stdout).toContain('This is how things stood');
  expect(stdout).not.toContain('command');
});
