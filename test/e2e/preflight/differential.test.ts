import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, it } from 'vitest';
import { preflight } from '../../../src/commands/preflight/preflight.ts';
import type { Finding } from '../../../src/model/finding.ts';
import { hasCause } from '../../../src/rules/causes.ts';
import { workloadObject } from '../../support/cluster/fixtures.ts';
import {
  describeCluster,
  eventually,
  programPath,
  rule,
  scratchFolder,
  webhookFixture,
} from '../../support/cluster/index.ts';
import { start } from '../../support/cluster/run.ts';
import { layoutOf, type Member, NODE_LABELS, NODE_NAMES } from '../../support/drain/layouts.ts';
import { runProduct, runProductJson } from '../../support/product.ts';

const SEED = Number(process.env.WEBHOOK_DOCTOR_DRAIN_SEED ?? 1);
const ROUNDS = Number(process.env.WEBHOOK_DOCTOR_DRAIN_ROUNDS ?? 2);
const PAIRS = 10;
/** Longer than the five seconds after which kubectl asks a budget again. */
const STEADY_MS = 7000;
const SILENT = { progress() {}, warn() {} };

/** What became of a backend. */
type Fate = 'stays up' | 'comes back' | 'stays down';

function predictedFate(findings: Finding[], { name }: Member, isRemoved = false): Fate {
  const outage = findings.find(
    (finding) => finding.object.name === name && !hasCause(finding, 'drain-outage', 'budget', 'overlap'),
  );
  if (!outage) return 'stays up';
  const returns = outage.severity === 'warning' || (isRemoved && hasCause(outage, 'drain-outage', 'awaits-removal'));
  return returns ? 'comes back' : 'stays down';
}

function predictsHang(findings: Finding[], members: Member[], pair: number): boolean {
  const names = members.filter((member) => member.pair === pair).map(({ name }) => name);
  return findings.some(
    (finding) =>
      names.includes(finding.object.name) &&
      (hasCause(finding, 'drain-outage', 'budget', 'overlap') ||
        finding.evidence.some((line) => line.startsWith('the drain cannot finish'))),
  );
}

describeCluster('preflight', { nodes: NODE_LABELS, programs: ['kubectl'] }, (cluster) => {
  const allPods = () => cluster.api.list('/api/v1/pods');
  const isServing = (pod: any) =>
    !pod.metadata.deletionTimestamp &&
    pod.status.conditions?.some(({ type, status }: any) => type === 'Ready' && status === 'True');
  const mustLeave = (pod: any, nodes: string[]) =>
    nodes.includes(pod.spec.nodeName) && pod.metadata.ownerReferences?.[0].kind !== 'DaemonSet';

  async function install(members: Member[]): Promise<void> {
    await Promise.all(
      members.map(async ({ name, fixture, budgets, pods }) => {
        await cluster.createNamespace(name);
        await cluster.api.apply(fixture.backend, budgets);
        await cluster.waitForPods(fixture.pods, pods);
        await cluster.waitForEndpoints(fixture.service);
        // Of two budgets on one pod, the controller keeps only one up to date.
        for (const budget of budgets.length === 1 ? budgets : []) {
          await eventually(async () => {
            const { status } = await cluster.api.get(budget);
            return status.currentHealthy === pods || status.conditions[0].reason === 'SyncFailed';
          });
        }
      }),
    );
    await cluster.api.apply(members.map(({ fixture }) => fixture.configuration));
    await cluster.settle();
  }

  async function clear(members: Member[]): Promise<void> {
    await cluster.reset();
    await Promise.all(
      members
        .flatMap(({ fixture, budgets }) => [fixture.workload, ...budgets])
        .map((object) => cluster.api.delete(object)),
    );
    await cluster.restoreNodes();
    await eventually(async () => (await allPods()).length === 0);
  }

  /** Runs `kubectl drain` on each node, and again whenever it fails, until the result is called. */
  function keepDraining(nodes: string[]): () => void {
    const running = new Map<string, ReturnType<typeof start>>();
    let isOver = false;
    for (const node of nodes) {
      const args = ['drain', node, '--ignore-daemonsets', '--force', '--timeout=30s'];
      const env = { HOME: join(cluster.folder, 'kubectl'), KUBECONFIG: cluster.kubeconfig };
      void (async () => {
        while (!isOver) {
          running.set(node, start(programPath('kubectl'), args, { env, input: '' }));
          if ((await running.get(node)!.done).code === 0) return;
          await sleep(1000);
        }
      })();
    }
    return () => {
      isOver = true;
      for (const { child } of running.values()) child.kill();
    };
  }

  /** Whether kubectl has evicted all that it can before a controller has answered. */
  async function isWaveOver(nodes: string[]): Promise<boolean> {
    for (const { metadata } of (await allPods()).filter(
      (pod) => mustLeave(pod, nodes) && !pod.metadata.deletionTimestamp,
    )) {
      const { name, namespace } = metadata;
      const path = `/api/v1/namespaces/${namespace}/pods/${name}/eviction?dryRun=All`;
      const { status } = await cluster.api.request('POST', path, {
        apiVersion: 'policy/v1',
        kind: 'Eviction',
        metadata: { name, namespace },
      });
      if (status < 300) return false;
    }
    return true;
  }

  function observer(members: Member[]) {
    const interrupted = new Set<string>();
    const note = (serving: any[]) => {
      for (const { name } of members)
        if (!serving.some((pod) => pod.metadata.namespace === name)) interrupted.add(name);
    };
    const fateOf = async ({ name, fixture }: Member): Promise<[string, Fate]> => {
      const reply = await cluster.api.create(fixture.sample, { dryRun: true }).catch((error) => error.message);
      const answers = String(reply).includes('denied the request');
      return [name, answers ? (interrupted.has(name) ? 'comes back' : 'stays up') : 'stays down'];
    };
    const fates = async () => {
      note((await allPods()).filter(isServing));
      return Object.fromEntries(await Promise.all(members.map(fateOf)));
    };
    return { note, fates };
  }

  /** What must come about does so within the limit, and what must not has had time to. */
  async function expectToSettle(observe: () => Promise<object>, predicted: object, context: string): Promise<void> {
    await eventually(async () => expect(await observe(), context).toEqual(predicted), { timeoutMs: 90_000 });
    await sleep(STEADY_MS);
    expect(await observe(), context).toEqual(predicted);
  }

  it('dry-runs evictions, and names what would hold up the pods of other workloads', async () => {
    const { kubeconfig } = cluster;
    const podSpec = { nodeSelector: { 'kubernetes.io/hostname': 'node-1' } };
    const namespaceSelector = { matchLabels: { 'kubernetes.io/metadata.name': 'default' } };
    const keeper = webhookFixture({
      name: 'keeper',
      rules: [rule(['pods/eviction'])],
      webhook: { namespaceSelector },
      podSpec: { nodeSelector: { 'kubernetes.io/hostname': 'node-2' } },
    });
    const shop = workloadObject({ name: 'shop', namespace: 'default', podSpec });
    await cluster.api.apply(shop);
    await cluster.install(keeper);
    const [pod] = await cluster.waitForPods({ namespace: 'default' });

    expect(await runProductJson(['preflight', 'node-1'], { kubeconfig })).toMatchObject({
      code: 0,
      json: { findings: [], unknown: [] },
    });
    expect(await cluster.reviews({ namespace: 'keeper' })).toContainEqual(
      expect.objectContaining({ request: expect.objectContaining({ subResource: 'eviction', dryRun: true }) }),
    );
    expect(await cluster.api.get(pod)).toEqual(pod);

    await cluster.setBehaviour(keeper.pods, { answer: 'deny' });
    const { code, stdout } = await runProduct(['preflight', '-l', 'kubernetes.io/hostname=node-1'], { kubeconfig });
    expect({ code, stdout }).toMatchObject({ code: 1, stdout: expect.stringContaining('denies an eviction') });
    const drain = await cluster.kubectl(['drain', 'node-1', '--timeout=60s'], { allowFailure: true });
    expect(drain.stderr).toContain('denied the request');

    await cluster.remove(keeper, shop);
    await clear([]);
  });

  for (let round = 0; round < ROUNDS; round++) {
    const seed = SEED + round;
    const sudden = seed % 2 === 0;
    it(`predicts the ${sudden ? 'loss' : 'drain'} of seed ${seed}`, { timeout: 600_000 }, async () => {
      const { kubeconfig } = cluster;
      const { going, members } = layoutOf(seed, PAIRS);
      const context = JSON.stringify({ going, members: members.map(({ name, drawn }) => ({ name, ...drawn })) });
      let stopDraining = () => {};
      try {
        await install(members);
        const options = { kubeconfig, sudden, probe: true };
        const { findings, unknown } = (await preflight(going, options as any, SILENT)).report;
        expect(unknown).toEqual([]);
        const saved = join(scratchFolder(), 'snapshot.json');
        const args = ['preflight', ...going, ...(sudden ? ['--sudden'] : [])];
        for (const source of [
          ['--save', saved],
          ['-f', saved],
        ]) {
          const { json } = await runProductJson([...args, ...source], { kubeconfig });
          expect(json.findings.map(({ id }: Finding) => id)).toEqual(findings.map(({ id }) => id));
        }

        const { note, fates } = observer(members);
        const predicted = (isRemoved?: boolean) =>
          Object.fromEntries(members.map((member) => [member.name, predictedFate(findings, member, isRemoved)]));
        if (sudden) {
          const kept = NODE_NAMES.filter((node) => !going.includes(node));
          note((await allPods()).filter((pod) => isServing(pod) && kept.includes(pod.spec.nodeName)));
          await cluster.loseNodes(going);
          await expectToSettle(fates, predicted(), context);
          await cluster.removeNodes(going);
          await expectToSettle(fates, predicted(true), context);
          return;
        }
        await cluster.kubectl(['cordon', ...going]);
        await cluster.holdingPods(async () => {
          stopDraining = keepDraining(going);
          await eventually(() => isWaveOver(going));
          note((await allPods()).filter(isServing));
        });
        const pairs = [...new Set(members.map(({ pair }) => pair))];
        const observe = async () => {
          const left = (await allPods())
            .filter((pod) => mustLeave(pod, going))
            .map(({ metadata }) => metadata.namespace);
          const hung = pairs.filter((pair) =>
            members.some((member) => member.pair === pair && left.includes(member.name)),
          );
          return { fates: await fates(), hung };
        };
        const hung = pairs.filter((pair) => predictsHang(findings, members, pair));
        await expectToSettle(observe, { fates: predicted(), hung }, context);
      } finally {
        stopDraining();
        await clear(members);
      }
    });
  }
});
