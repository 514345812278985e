// What the guard's cluster tests and its benchmark share.
import { fileURLToPath } from 'node:url';
import type { Cluster } from './cluster/cluster.ts';
import { eventually } from './cluster/eventually.ts';
import { rule, webhookFixture } from './cluster/fixtures.ts';
import { spawnProduct } from './product.ts';

export const CHART = fileURLToPath(new URL('../../charts/webhook-doctor', import.meta.url));
export const RECORD = 'webhook-doctor/restore';

/** An opted-in, fail-closed webhook on the creation of pods in these namespaces. */
export function podHook(name: string, namespaces: string[], { webhook, optIn = true, ...options }: any = {}) {
  const matchExpressions = [{ key: 'kubernetes.io/metadata.name', operator: 'In', values: namespaces }];
  const entry = { namespaceSelector: { matchExpressions }, timeoutSeconds: 5, ...webhook };
  const fixture = webhookFixture({ name, rules: [rule(['pods'])], webhook: entry, ...options });
  if (optIn) fixture.configuration.metadata.annotations = { 'webhook-doctor/heal': 'true' };
  return fixture;
}

/** The stored configuration, without what any write changes. */
export async function stored(cluster: Cluster, { configuration }: any) {
  const live = await cluster.api.get(configuration);
  return { ...live, metadata: { ...live.metadata, resourceVersion: undefined, generation: undefined } };
}

/** Throws on a line that is not JSON. */
export function entriesIn(log: string, event?: string): any[] {
  const entries = log
    .split('\n')
    .slice(0, -1)
    .map((line) => JSON.parse(line));
  return entries.filter((entry) => event === undefined || entry.event === event);
}

/** A guard outside the cluster, once it is ready. */
export async function startGuard(kubeconfig: string, ...flags: string[]) {
  const running = await spawnProduct(['guard', '--listen', '127.0.0.1:0', ...flags], { kubeconfig });
  const entries = (event?: string): any[] => entriesIn(running.output.stderr, event);
  const logged = (event: string, amount = 1): Promise<any> =>
    eventually(() => {
      const entry = entries(event)[amount - 1];
      if (!entry) throw new Error(`No ${event} in:\n${running.output.stderr}`);
      return entry;
    });
  const { listen } = await logged('started');
  const get = (path: string): Promise<Response> => fetch(`http://${listen}${path}`);
  await eventually(async () => (await get('/readyz')).ok);
  const metrics = async (): Promise<string> => (await get('/metrics')).text();
  const stop = (signal: NodeJS.Signals = 'SIGTERM') => (running.child.kill(signal), running.done);
  return { ...running, listen, entries, logged, get, metrics, stop };
}

/** The value of the first series of this metric whose labels hold all these texts. */
export function sampleOf(metrics: string, name: string, ...labels: string[]): number | undefined {
  const isWanted = (line: string): boolean =>
    line.split(/[{ ]/)[0] === `webhook_doctor_${name}` && labels.every((label) => line.includes(label));
  const line = metrics.split('\n').find(isWanted);
  return line === undefined ? undefined : Number(line.split(' ').at(-1));
}
