// Stages each scene of `demo` on the test cluster, and records what `scan --save` sees.
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import type { SnapshotData } from '../src/model/snapshot.ts';
import { type Cluster, startCluster } from '../test/support/cluster/cluster.ts';
import { scratchFolder } from '../test/support/cluster/scratch.ts';
import * as stages from '../test/support/incidents/stage.ts';
import { runProduct } from '../test/support/product.ts';

const FOLDER = fileURLToPath(new URL('../src/commands/demo/recordings', import.meta.url));

const SCENES: Record<string, [stage: stages.Stage, release: string, form: stages.Form][]> = {
  'leftover-webhook': [[stages.leftoverWebhook, 'scaler', 'broken']],
  'old-image': [[stages.oldImage, 'provisioner', 'broken']],
  'restart-deadlock': [[stages.restartDeadlock, 'verifier', 'broken']],
  'stale-settings': [[stages.staleSettings, 'hardener', 'broken']],
  'blocked-uninstall': [[stages.blockedUninstall, 'hardener', 'broken']],
  'blocked-port': [[stages.blockedPort, 'secret-sync', 'broken']],
  healthy: [
    [stages.restartDeadlock, 'verifier', 'corrected'],
    [stages.oldImage, 'provisioner', 'corrected'],
    [stages.blockedPort, 'secret-sync', 'corrected'],
  ],
};

/** Leaves out what every cluster has and no rule needs: discovery, and the built-in APIServices. */
function slimmed(saved: SnapshotData): SnapshotData {
  const isBuiltIn = ({ metadata }: SnapshotData['objects'][number]): boolean =>
    metadata.labels?.['kube-aggregator.kubernetes.io/automanaged'] !== undefined;
  return { ...saved, resources: undefined, objects: saved.objects.filter((object) => !isBuiltIn(object)) };
}

async function record(cluster: Cluster, scene: string): Promise<void> {
  for (const [stage, release, form] of SCENES[scene] ?? []) await stage(cluster, release, form);
  const saved = join(scratchFolder(), 'snapshot.json');
  const { code, stderr } = await runProduct(['scan', '--save', saved, '--fail-on', 'never'], {
    kubeconfig: cluster.kubeconfig,
  });
  if (code !== 0) throw new Error(`scan failed in ${scene}: ${stderr}`);
  // The API server's errors name the tunnel's socket, whose folder is new in every run.
  const snapshot = slimmed(JSON.parse(readFileSync(saved, 'utf8').replaceAll(cluster.folder, '/run')));
  writeFileSync(join(FOLDER, `${scene}.json`), `${JSON.stringify({ ...snapshot, cluster: scene })}\n`);
}

const asked = process.argv.slice(2);
for (const scene of asked.length > 0 ? asked : Object.keys(SCENES)) {
  if (!SCENES[scene]) throw new Error(`There is no scene ${scene}. Choose from ${Object.keys(SCENES).join(', ')}.`);
  // A cluster of its own keeps the other scenes' leftovers out of the recording.
  const cluster = await startCluster(stages.INCIDENT_CLUSTER);
  try {
    await record(cluster, scene);
    process.stderr.write(`Recorded ${scene}\n`);
  } finally {
    await cluster.stop();
  }
}
