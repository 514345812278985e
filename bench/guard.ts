import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Cluster } from '../test/support/cluster/cluster.ts';
import { eventually } from '../test/support/cluster/eventually.ts';
import { webhookFixture } from '../test/support/cluster/fixtures.ts';
import { podHook, RECORD, sampleOf, startGuard } from '../test/support/guarding.ts';
import type { Target } from './measure.ts';
import { range, withCluster } from './population.ts';

type Guard = Awaited<ReturnType<typeof startGuard>>;

// Long enough for the controllers' back-off to outlast the target, so that only a wake meets it.
const GRACE_SECONDS = 12;
const COLD_STARTS = 3;
const WEBHOOKS = 20;
const CHANGES = 10_000;
const SAMPLES = 10;

function usageOf({ child }: Guard): { mib: number; peakMib: number; cpuSeconds: number } {
  const status = readFileSync(`/proc/${child.pid}/status`, 'utf8');
  const mib = (field: string): number => Number(new RegExp(`${field}:\\s*(\\d+)`).exec(status)![1]) / 1024;
  const [user, system] = readFileSync(`/proc/${child.pid}/stat`, 'utf8').split(' ').slice(13, 15).map(Number);
  return { mib: mib('VmRSS'), peakMib: mib('VmHWM'), cpuSeconds: (user! + system!) / 100 };
}

/** From the moment the pods are gone until the webhook admits one and is restored, less the grace period. */
async function recovery(cluster: Cluster, hook: ReturnType<typeof podHook>): Promise<number> {
  await cluster.coldStart();
  const started = performance.now();
  const isBack = async (): Promise<boolean> =>
    (await cluster.readyPods(hook.pods)).length > 0 &&
    !(RECORD in (await cluster.api.get(hook.configuration)).metadata.annotations);
  while (!(await isBack())) {
    if (performance.now() - started > 120_000) throw new Error('The guard did not heal the deadlock.');
    await sleep(100);
  }
  return (performance.now() - started) / 1000 - GRACE_SECONDS;
}

async function churn(cluster: Cluster, guard: Guard, services: any[]): Promise<number[]> {
  const slices = services.map(({ metadata: { name, namespace } }) => ({
    apiVersion: 'discovery.k8s.io/v1',
    kind: 'EndpointSlice',
    metadata: { name: `${name}-churn`, namespace, labels: { 'kubernetes.io/service-name': name } },
    addressType: 'IPv4',
    ports: [{ name: 'https', port: 8443 }],
    endpoints: [],
  }));
  await cluster.api.apply(slices);
  const memory: number[] = [];
  const rounds = CHANGES / slices.length;
  for (const round of range(1, rounds + 1)) {
    const endpoints = [{ addresses: [`10.244.200.${(round % 250) + 1}`], conditions: { ready: round % 2 === 0 } }];
    await Promise.all(slices.map((slice) => cluster.api.patch(slice, { endpoints }, 'merge')));
    if (round % (rounds / SAMPLES) === 0) memory.push(usageOf(guard).mib);
  }
  return memory;
}

export function guard(): Promise<Target[]> {
  return withCluster(async (cluster) => {
    const hook = podHook('policy', ['policy']);
    await cluster.install(hook);
    const running = await startGuard(cluster.kubeconfig, '--heal', '--grace', `${GRACE_SECONDS}s`);
    const passes = async (): Promise<number> => sampleOf(await running.metrics(), 'passes_total', 'ok')!;
    try {
      const recoveries: number[] = [];
      for (const round of range(1, COLD_STARTS + 1)) {
        recoveries.push(await recovery(cluster, hook));
        await running.logged('healed', round);
      }
      console.log(`  recovery after the grace period: ${recoveries.map((value) => value.toFixed(1)).join(', ')} s`);

      const others = range(1, WEBHOOKS + 1).map((index) => webhookFixture({ name: `hook-${index}` }));
      await cluster.install(...others);
      await eventually(async () => (await running.metrics()).includes(`hook-${WEBHOOKS}`));
      const before = { ...usageOf(running), passes: await passes(), at: performance.now() };
      const memory = await churn(
        cluster,
        running,
        others.map(({ service }) => service),
      );
      const after = usageOf(running);
      const seconds = ((performance.now() - before.at) / 1000).toFixed(0);
      const cpu = (after.cpuSeconds - before.cpuSeconds).toFixed(1);
      console.log(
        `  ${CHANGES} endpoint changes in ${seconds} s: ${(await passes()) - before.passes} passes, ${cpu} s CPU`,
      );
      console.log(`  MiB before, and after each tenth: ${[before.mib, ...memory].map(Math.round).join(' ')}`);
      const growth = Math.max(...memory.slice(SAMPLES / 2)) / Math.max(...memory.slice(0, SAMPLES / 2));
      return [
        { what: 'slowest recovery after the grace period, s', value: Math.max(...recoveries), most: 5 },
        { what: 'peak memory through 10,000 endpoint changes, MiB', value: after.peakMib, most: 120 },
        { what: 'memory, second half / first half', value: growth, most: 1.1 },
      ];
    } finally {
      await running.stop();
    }
  });
}
