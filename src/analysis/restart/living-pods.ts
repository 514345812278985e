import type { Pod, Workload } from '../../model/kinds.ts';
import { selects } from '../../model/selectors.ts';
import type { Snapshot } from '../../model/snapshot.ts';
import { isPodFinished } from '../../model/workloads.ts';

/** Those of a workload's pods that were read, and have neither finished nor been deleted. */
export function livingPodsOf(snapshot: Snapshot, { metadata, spec }: Workload): Pod[] {
  return snapshot
    .all('Pod', metadata.namespace)
    .filter((pod) => selects(spec?.selector, pod.metadata.labels))
    .filter((pod) => !pod.metadata.deletionTimestamp && !isPodFinished(pod));
}
