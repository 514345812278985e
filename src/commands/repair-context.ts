import { identifyCluster, Journal, journalRoot } from '../io/journal/journal.ts';
import type { KubeClient } from '../io/kube/client.ts';
import { connect, connectArgocd } from '../io/kube/connect.ts';
import type { Waiting } from '../io/write/await-pods.ts';
import type { Report } from '../model/report.ts';
import type { ClusterOptions, Feedback } from './context.ts';

/** What `fix` and `undo` work with. */
export interface RepairContext extends Waiting {
  client: KubeClient;
  /** The cluster in which Argo CD's Applications live, if another. */
  argocd?: KubeClient;
  journal: Journal;
  /** Shows the planned changes. True if they may be made. */
  confirm: (plan: Report) => Promise<boolean>;
}

export interface RepairResult {
  report: Report;
  /** `unconfirmed`: the planned changes were not made, or what was named is not proven to work. `failed`: something did not work. */
  outcome: 'done' | 'unconfirmed' | 'failed';
}

export async function openRepairContext(
  options: ClusterOptions & { timeout?: number },
  { progress, warn }: Feedback,
  confirm: (plan: Report, cluster: string) => Promise<boolean>,
): Promise<RepairContext> {
  const argocd = connectArgocd(options);
  const client = connect(options);
  progress(`Connecting to ${client.cluster}`);
  const journal = new Journal(journalRoot(process.env), await identifyCluster(client));
  journal.tidy(warn);
  const { timeout: timeoutMs = 120_000 } = options;
  return { client, argocd, journal, timeoutMs, progress, confirm: (plan) => confirm(plan, client.cluster) };
}

export function describeCluster({ cluster, transport }: KubeClient): string {
  return `${cluster} (${transport.address})`;
}
