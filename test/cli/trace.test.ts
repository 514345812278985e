import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { podObject, rule, webhookFixture, workloadObject } from '../support/cluster/fixtures.ts';
import { scratchFolder } from '../support/cluster/scratch.ts';
import { runProduct, runProductJson } from '../support/product.ts';

const configuration = (name, type, webhook = {}, rules = [rule(['pods'])]) =>
  webhookFixture({ name, type, webhook, rules }).configuration;
const configurations = [
  configuration('a-policy', 'validating', { objectSelector: { matchLabels: { injected: 'yes' } } }),
  configuration('b-shell', 'validating', {}, [rule(['pods/exec'], ['CONNECT'])]),
  configuration('z-inject', 'mutating'),
];
const list = (...items) => JSON.stringify({ apiVersion: 'v1', kind: 'List', items });
const pod = podObject('web', 'shop');

it('traces offline in the order of the API server, and warns of mutations', async () => {
  const { code, json } = await runProductJson(['trace', '-f', '-'], { input: list(pod, ...configurations) });
  const calls = json.calls.filter(({ object }) => object.kind === 'Pod');
  expect(code).toBe(0);
  expect(calls.map(({ configuration, verdict }) => [configuration, verdict])).toEqual([
    ['z-inject', 'called'],
    ['a-policy', 'skipped'],
    ['b-shell', 'skipped'],
  ]);
  expect(calls[1].why).toMatch(/injected=yes.*z-inject.example.com may change/);
  expect(calls[2].why).toBe('no rule covers pods');
});

it('takes webhooks from a file of their own, and the operation from the subresource', async () => {
  const file = join(scratchFolder(), 'webhooks.json');
  writeFileSync(file, list(...configurations));
  const { stdout } = await runProduct(['trace', '-f', '-', '--webhooks', file, '--subresource', 'exec'], {
    input: list(pod),
  });
  expect(stdout).toMatch(/Called +b-shell.example.com .*CONNECT of pods\/exec/);
});

it('does not pass off a request that no server takes as one that meets no webhook', async () => {
  const input = list(pod, ...configurations);
  expect(await runProduct(['trace', '-f', '-', '--operation', 'CONNECT'], { input })).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('add --subresource'),
  });
  const { stdout } = await runProduct(['trace', '-f', '-', '--subresource', 'evict'], { input });
  expect(stdout).toMatch(/^\? .*the subresource evict: a Pod is not known to have it/s);
});

it("says that a workload's pods were not traced", async () => {
  const trace = async (object) =>
    (await runProduct(['trace', '-f', '-'], { input: list(object, ...configurations) })).stdout;
  expect(await trace(workloadObject({ name: 'web' }))).toContain('requests of their own');
  expect(await trace(pod)).not.toContain('requests of their own');
});

it('refuses to work without webhooks, or with an unknown operation', async () => {
  const input = list(pod);
  expect(await runProduct(['trace', '-f', '-'], { input })).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('--webhooks'),
  });
  expect(await runProduct(['trace', '-f', '-', '--operation', 'PATCH'], { input })).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('A patch is an UPDATE'),
  });
});
