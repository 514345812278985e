import type { KubeClient } from '../kube/client.ts';
import { asRefusal } from '../kube/errors.ts';
import { keyOf } from '../model/objects.ts';
import type { Snapshot } from '../model/snapshot.ts';
import type { Materials } from '../repairs/planners/planner.ts';
import { bySecret, whyNotReissued } from '../repairs/planners/reissue.ts';
import { mayBeMisdirected } from '../repairs/planners/repoint.ts';
import type { Fault } from '../repairs/repair.ts';
import { prepareReissue } from './gather-certificate.ts';
import { findCandidates } from './gather-targets.ts';

function asReason(error: unknown): string {
  return asRefusal(error).message;
}

/** Reads and makes what the planners need for these faults. It changes nothing. */
export async function gatherMaterials(
  client: KubeClient,
  snapshot: Snapshot,
  faults: readonly Fault[],
): Promise<Materials> {
  const reissues = bySecret(snapshot, faults)
    .filter(({ secret, group }) => !whyNotReissued(snapshot, secret, group))
    .map(
      async ({ secret }) => [keyOf(secret), await prepareReissue(client, snapshot, secret).catch(asReason)] as const,
    );
  const candidates = faults
    .filter(mayBeMisdirected)
    .map(async ({ callout }) => [callout.id, await findCandidates(client, snapshot, callout).catch(asReason)] as const);
  const gathered = await Promise.all([Promise.all(reissues), Promise.all(candidates)]);
  return { reissues: new Map(gathered[0]), candidates: new Map(gathered[1]) };
}
