import type { Journal } from '../io/journal/journal.ts';
import type { KubeClient } from '../io/kube/client.ts';
import type { Waiting } from '../io/write/await-pods.ts';
import type { Report } from '../model/report.ts';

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

export function describeCluster({ cluster, transport }: KubeClient): string {
  return `${cluster} (${transport.address})`;
}
