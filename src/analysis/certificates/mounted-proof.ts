import type { Callout } from '../../model/callout.ts';
import type { Pod } from '../../model/kinds.ts';
import type { Snapshot } from '../../model/snapshot.ts';
import { isPodReady } from '../../model/workloads.ts';
import { backendOf } from '../backends/backend.ts';
import { servingSecretOf } from './serving-secret.ts';
import { verifyFor } from './trust.ts';

function startOf({ metadata, status }: Pod): number {
  const starts = (status?.containerStatuses ?? []).flatMap(({ state }) => state?.running?.startedAt ?? []);
  return Date.parse(starts.sort()[0] ?? metadata.creationTimestamp ?? '');
}

/** Whether the mounted certificate verifies, and no ready pod can have loaded an earlier one. */
export function mountsValidCertificate(snapshot: Snapshot, callout: Callout): boolean {
  const mounted = servingSecretOf(snapshot, callout);
  const pods = backendOf(snapshot, callout)?.pods.filter(isPodReady) ?? [];
  const writes = mounted?.secret.metadata.managedFields ?? [];
  if (!mounted || pods.length === 0 || writes.length === 0) return false;
  const written = Math.max(...writes.map(({ time = '' }) => Date.parse(time)));
  return (
    pods.every((pod) => startOf(pod) >= written) && verifyFor(callout, mounted.chain, snapshot.now).problem === 'none'
  );
}
