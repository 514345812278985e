import { cached } from '../../model/groups.ts';
import type { Workload } from '../../model/kinds.ts';
import { keyOf } from '../../model/objects.ts';
import { perSnapshot, type Snapshot } from '../../model/snapshot.ts';
import { desiredPods } from '../../model/workloads.ts';
import { isProviderManaged } from '../ownership/managed.ts';
import { isPluginOnPodNetwork } from '../restart/infrastructure.ts';
import { admissionChecks } from './admission.ts';
import { isObstacle, type Obstacle, type Untried } from './outlook.ts';
import { placementChecks } from './placement.ts';
import { referenceChecks } from './references.ts';

/** With neither obstacles nor untried checks, the next pod was shown to run. */
export interface Outlook {
  obstacles: Obstacle[];
  untried: Untried[];
}

/** One that is switched off has no next pod, and a cloud provider answers for its own. A mere add-on to the pod network is not tried. */
export function hasNextPod(snapshot: Snapshot, workload: Workload): boolean {
  if (isPluginOnPodNetwork(workload)) return false;
  if (snapshot.isLive) return desiredPods(workload) !== 0 && !isProviderManaged(workload);
  return workload.spec?.replicas !== 0 && !(workload.metadata.uid && isProviderManaged(workload));
}

function examine(snapshot: Snapshot, workload: Workload): Outlook {
  if (!hasNextPod(snapshot, workload)) return { obstacles: [], untried: [] };
  const isAdmitted = snapshot.data.podTrials?.[keyOf(workload)]?.state === 'admitted';
  const references = referenceChecks(snapshot, workload, isAdmitted);
  // A missing service account is also what a dry run is refused for.
  const isExplained = references.some((check) => isObstacle(check) && check.cause === 'refused' && !check.doubt);
  const checks = [
    ...(isExplained ? [] : admissionChecks(snapshot, workload)),
    ...placementChecks(snapshot, workload),
    ...references,
  ];
  return { obstacles: checks.filter(isObstacle), untried: checks.flatMap((each) => (isObstacle(each) ? [] : each)) };
}

const outlooks = perSnapshot(() => new Map<Workload, Outlook>());

/** Whether the workload's next pod would be admitted, find a node, and have what it mounts. */
export function outlookOf(snapshot: Snapshot, workload: Workload): Outlook {
  return cached(outlooks(snapshot), workload, () => examine(snapshot, workload));
}

export function cannotStart(snapshot: Snapshot, workload: Workload): boolean {
  return outlookOf(snapshot, workload).obstacles.some(({ doubt }) => !doubt);
}
