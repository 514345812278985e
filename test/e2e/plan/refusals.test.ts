import { expect, it } from 'vitest';
import { conversionFixture, describeCluster, eventually } from '../../support/cluster/index.ts';
import { asHook, configMap, linted } from '../../support/delivering.ts';
import { writeChart } from '../../support/generated-charts.ts';

describeCluster('what the real programs refuse', { programs: ['helm3', 'helm4', 'kubectl'] }, (cluster) => {
  const nameless = { ...configMap(''), metadata: { generateName: 'made-', namespace: 'default' } };
  const isRefused = (tool, object) => linted(tool, [object]).unknown.some(({ why }) => why.includes('generateName'));

  it.each([
    ['ordinary', nameless],
    ['default-policy', asHook(nameless, 'pre-install')],
    ['hook-succeeded', asHook(nameless, 'pre-install', 'hook-succeeded')],
    ['hook-failed', asHook(nameless, 'pre-install', 'hook-failed')],
  ])('an object with only generateName: %s', async (name, object) => {
    const chart = writeChart({ templates: [object] });
    for (const tool of ['helm3', 'helm4'] as const) {
      const { stderr } = await cluster[tool](['install', `${tool}-${name}`, chart], { allowFailure: true });
      expect(isRefused(tool, object), tool).toBe(stderr.includes('resource name may not be empty'));
    }
    const { stderr } = await cluster.kubectl(['apply', '-f', '-'], {
      input: JSON.stringify(object),
      allowFailure: true,
    });
    expect(isRefused('kubectl', object)).toBe(stderr.includes('cannot use generate name with apply'));
  });

  it("a dry run such as Flux's, while the converter is not applied", async () => {
    const { crd, sample } = conversionFixture({ name: 'unborn' });
    await cluster.createNamespace('unborn');
    await cluster.api.apply(crd);
    const dryRun = ['apply', '--server-side', '--dry-run=server', '-f', '-'];
    await eventually(async () => {
      const { stderr } = await cluster.kubectl(dryRun, { input: JSON.stringify(sample), allowFailure: true });
      expect(stderr).toContain('conversion webhook for');
    });
  });
});
