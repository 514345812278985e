import { readFileSync } from 'node:fs';
import { expect, it } from 'vitest';
import { SCENES, scanScene } from '../../src/commands/demo/scenes.ts';
import { describeWithPrograms } from '../support/cluster/describe.ts';
import { runProduct, runProductJson } from '../support/product.ts';

it('diagnoses each scene', () => {
  const diagnosed = SCENES.map((scene) => {
    const { findings, unknown } = scanScene(scene);
    const faults = findings.filter(({ severity }) => severity !== 'info').map(({ rule, cause }) => `${rule}: ${cause}`);
    return [scene.name, [...new Set(faults), ...unknown.map(({ what }) => what)].sort()];
  });
  expect(Object.fromEntries(diagnosed)).toEqual({
    'leftover-webhook': ['orphaned-webhook: dropped'],
    'old-image': ['version-skew: image-digest', 'webhook-missing: sought'],
    'restart-deadlock': ['duplicate-resource: last-wins', 'restart-deadlock: self'],
    'stale-settings': ['stale-after-upgrade: hook-not-rerun', 'stale-after-upgrade: stale-pods'],
    'blocked-uninstall': ['hook-leftover: blocking-leftover'],
    'blocked-port': ['backend-unreachable: tunnel'],
    healthy: [],
  });
});

it('tells every story without a cluster, and exits 0', async () => {
  const { code, stdout, stderr } = await runProduct(['demo']);
  expect({ code, stderr }).toEqual({ code: 0, stderr: '' });
  for (const { story } of SCENES) expect(stdout).toContain(story);
});

it('shows one scene, and names them all for a wrong name', async () => {
  const { code, json } = await runProductJson(['demo', 'leftover-webhook']);
  expect(code).toBe(0);
  expect(json.findings[0]).toMatchObject({ rule: 'orphaned-webhook', owner: { tool: 'argocd' } });
  expect(await runProduct(['demo', 'nothing'])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('blocked-port'),
  });
});

describeWithPrograms("the commands in the examples' README", ['helm3'], () => {
  const commands = [...readFileSync('examples/README.md', 'utf8').matchAll(/^webhook-doctor (.*)/gm)].map(
    ([, line]) => line,
  );

  async function rulesOf(command: string): Promise<string[]> {
    const { json } = await runProductJson(command.split(' '), { programs: ['helm3'] });
    return [
      ...new Set<string>(json.findings.filter(({ severity }) => severity !== 'info').map(({ rule }) => rule)),
    ].sort();
  }

  it.each([
    ['leftover-webhook', ['orphaned-webhook']],
    ['old-image', ['version-skew']],
    ['restart-deadlock', ['duplicate-resource', 'restart-deadlock', 'unstable-certificate']],
    ['lifecycle-hooks', ['hook-leftover', 'stale-after-upgrade']],
  ])(
    'predict %s, and pass its corrected chart',
    async (folder, rules) => {
      const command = commands.find((line) => line.includes(folder))!;
      expect(await rulesOf(command)).toEqual(rules);
      expect(await rulesOf(command.replace('/broken', '/corrected'))).toEqual([]);
    },
    120_000,
  );
});
