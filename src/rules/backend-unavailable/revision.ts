import { eligibleAlternatives, tieTo } from '../../analysis/backends/alternatives.ts';
import { backendOf, formatService, readyEndpoints } from '../../analysis/backends/backend.ts';
import { probeEvidence } from '../../analysis/backends/symptoms.ts';
import type { Callout } from '../../model/callout.ts';
import { uniqueBy } from '../../model/groups.ts';
import { listSome } from '../../model/phrases.ts';
import { kubectlOn } from '../../model/remedy.ts';
import type { Snapshot } from '../../model/snapshot.ts';
import type { CalloutDiagnosis } from '../rule.ts';

/** Where the missing Service was one revision's, and another revision is there to take its calls. */
export function removedRevision(
  snapshot: Snapshot,
  callout: Callout,
): Pick<CalloutDiagnosis, 'message' | 'evidence' | 'remedy'> | undefined {
  const healthy = eligibleAlternatives(snapshot, callout).filter((other) => {
    const backend = backendOf(snapshot, other);
    return other.service.name !== callout.service?.name && backend && readyEndpoints(backend).length > 0;
  });
  const siblings = uniqueBy(healthy, ({ service }) => service.name);
  if (!callout.service || siblings.length === 0) return undefined;
  const names = listSome(siblings.map(({ service }) => formatService(service)));
  return {
    message: `It calls ${formatService(callout.service)}, of a revision that has been removed. Another revision has ready pods: ${names}.`,
    evidence: [
      'the cluster has no such Service, and no workload of that revision',
      ...siblings.map((other) => `${formatService(other.service)} is a sibling: ${tieTo(snapshot, callout, other)}`),
      ...probeEvidence(snapshot, callout),
    ],
    remedy: [
      'Point it at the revision that remains. Do not delete it: the requests that only it selects would go unchecked.',
      kubectlOn('edit', callout.object),
    ],
  };
}
