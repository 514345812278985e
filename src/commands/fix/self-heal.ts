// Argo CD pauses ever longer between the self-heals of an Application, so a revert can come minutes after a repair.

import { modelOfRelease } from '../../analysis/delivery/models.ts';
import { pauseCaveat, revertersOf } from '../../analysis/ownership/reverters.ts';
import { applicationsNamed } from '../../io/cluster/owners/argocd.ts';
import type { OwnerSource } from '../../io/cluster/owners/record.ts';
import { UserError } from '../../model/errors.ts';
import { formatRef, type ObjectRef } from '../../model/objects.ts';
import { formatRelease, type Release } from '../../model/release.ts';
import type { Snapshot } from '../../model/snapshot.ts';
import type { Edit } from '../../repairs/edits.ts';
import type { Outcome, Repair } from '../../repairs/repair.ts';
import { isLasting } from '../../repairs/step.ts';

async function isOutOfSync(client: OwnerSource, release: Release, object: ObjectRef): Promise<boolean> {
  const [application] = await applicationsNamed(client, release);
  return (application?.status?.resources ?? []).some(
    (resource) =>
      resource.status === 'OutOfSync' &&
      resource.kind === object.kind &&
      resource.name === object.name &&
      (!object.namespace || resource.namespace === object.namespace),
  );
}

/** A sync leaves alone what was only added, such as a match condition. But it writes a selector as a whole. */
function mayDifferFromGit({ from, path }: Edit): boolean {
  return from !== undefined || path.includes('matchExpressions');
}

function overwrittenBy({ steps }: Repair): ObjectRef[] {
  return steps
    .filter(isLasting)
    .filter((step) => step.action === 'delete' || (!step.rollsPods && step.edits.some(mayDifferFromGit)))
    .map(({ object }) => object);
}

/** What becomes of a repair that self-heal has yet to revert. `before` is best the one that it was planned on. */
export async function foreseeSelfHeal(
  client: OwnerSource,
  before: Snapshot,
  repair: Repair,
): Promise<Outcome | undefined> {
  for (const ref of overwrittenBy(repair)) {
    const object = before.find(ref);
    const release =
      object && revertersOf(before, object).find(({ by, when }) => by === 'release' && when === 'soon')?.release;
    if (!release || !modelOfRelease(release).hasSyncStatus) continue;
    try {
      if (!(await isOutOfSync(client, release, ref))) continue;
    } catch (error) {
      if (!(error instanceof UserError)) throw error;
      return {
        state: 'applied',
        why: `It holds for now, but self-heal may revert it: ${formatRelease(release)} could not be read again: ${error.message}`,
      };
    }
    // Otherwise the difference may be an older one, in a field that the repair has not touched.
    const isCertain = release.isSynced;
    return {
      state: isCertain ? 'failed' : 'applied',
      why: `It holds for now, but ${isCertain ? 'will' : 'may'} be reverted: ${formatRelease(release)} lists ${formatRef(ref)} as OutOfSync, and self-heal can take minutes to act. Turn self-heal off, or make the change in Git.${pauseCaveat(release)}`,
    };
  }
  return undefined;
}
