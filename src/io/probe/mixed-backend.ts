import { backendOf, readyEndpoints } from '../../analysis/backends/backend.ts';
import type { Callout } from '../../model/callout.ts';
import { keyOf } from '../../model/objects.ts';
import type { Snapshot } from '../../model/snapshot.ts';
import { topControllerOf } from '../../model/workloads.ts';

// The API server keeps using a connection that works, so only calls at the same time make it dial another pod.
const CALLS_TO_A_MIXED_BACKEND = 16;

/** How many calls to make at once: several where the ready endpoints belong to different workloads. */
export function callsNeeded(snapshot: Snapshot, callout: Callout): number {
  const backend = backendOf(snapshot, callout);
  if (!backend) return 1;
  const ready = new Set(readyEndpoints(backend).map(({ pod }) => pod));
  const pods = backend.pods.filter(({ metadata }) => ready.has(metadata.name));
  return new Set(pods.map((pod) => keyOf(topControllerOf(snapshot, pod)))).size > 1 ? CALLS_TO_A_MIXED_BACKEND : 1;
}
