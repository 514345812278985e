import { fileURLToPath } from 'node:url';
import { expect, it } from 'vitest';
import { describeCluster, eventually, podObject, rule, webhookFixture } from '../support/cluster/index.ts';
import { scratchFolder } from '../support/cluster/scratch.ts';
import { chartOf, guardedRelease, pathWith } from '../support/harden-fixtures.ts';

const PLUGIN = fileURLToPath(new URL('../../integrations/helm', import.meta.url));

describeCluster('harden under Helm', { programs: ['helm3', 'helm4'] }, (cluster) => {
  async function expectToSurviveColdStart({ pods, service }: any) {
    await cluster.waitForEndpoints(service, true);
    await cluster.setBehaviour(pods, { answer: 'deny' });
    await cluster.settle();
    await cluster.coldStart();
    await cluster.waitForPods(pods, 1);
    const impostor = podObject('impostor', pods.namespace, pods.labels);
    await eventually(() =>
      expect(cluster.api.create(impostor, { dryRun: true })).rejects.toThrow('denied the request'),
    );
  }

  it('as a Helm 3 post-renderer, brings back a chart that otherwise deadlocks', { timeout: 120_000 }, async () => {
    const own = webhookFixture({ name: 'three', rules: [rule(['pods'])] });
    for (const object of own.backend) delete object.metadata.namespace;
    const release = ['three', chartOf(own.objects), '-n', 'three', '--create-namespace'];
    await cluster.helm3(['install', ...release]);
    await cluster.settle();
    await cluster.coldStart();
    await eventually(async () => {
      const { status } = await cluster.api.get('/apis/apps/v1/namespaces/three/deployments/three');
      expect(JSON.stringify(status)).toContain('failed calling webhook');
    });
    expect(await cluster.pods(own.pods)).toEqual([]);

    const postRenderer = ['--post-renderer', 'webhook-doctor', '--post-renderer-args', 'harden'];
    await cluster.helm3(['upgrade', ...release, ...postRenderer], { env: { PATH: await pathWith() } });
    await expectToSurviveColdStart({
      ...own,
      service: { ...own.service, metadata: { name: 'three', namespace: 'three' } },
    });
    await cluster.helm3(['uninstall', 'three', '-n', 'three']);
  });

  it('is shown no hook by Helm 3', async () => {
    const args = [
      'template',
      'hidden',
      chartOf(guardedRelease().objects),
      '--post-renderer',
      'webhook-doctor',
      '--post-renderer-args',
      'harden',
    ];
    const { stdout } = await cluster.helm3(args, { env: { PATH: await pathWith() } });
    expect(stdout).toContain('failurePolicy: Fail');
    expect(stdout).not.toContain('matchConditions');
  });

  it('as a Helm 4 plugin, hardens a hook and keeps the twin that removes it', { timeout: 120_000 }, async () => {
    const own = guardedRelease('four');
    const options = { env: { PATH: await pathWith(), HELM_DATA_HOME: scratchFolder() } };
    const release = [
      'four',
      chartOf(own.objects),
      '-n',
      'four',
      '--create-namespace',
      '--post-renderer',
      'webhook-doctor',
    ];
    await cluster.helm4(['plugin', 'install', PLUGIN], options);
    const older = await cluster.helm4(['template', ...release, '--post-renderer-args=--kube-version=1.27'], options);
    expect(older.stdout).toContain('objectSelector');

    await cluster.helm4(['install', ...release], options);
    await cluster.helm4(['upgrade', ...release], options);
    await expectToSurviveColdStart(own);
    await cluster.helm4(['uninstall', 'four', '-n', 'four']);
    expect(await cluster.api.exists(own.configuration)).toBe(false);
  });
});
