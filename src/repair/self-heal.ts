// Argo CD pauses ever longer between the self-heals of an Application, so a revert can come minutes after a repair.
import type { KubeClient } from '../kube/client.ts';
import { UserError } from '../model/errors.ts';
import { formatRef, type KubeObject, type ObjectRef } from '../model/objects.ts';
import { formatRelease, type Release } from '../model/release.ts';
import { revertersOf } from '../model/reverters.ts';
import type { Snapshot } from '../model/snapshot.ts';
import { APPLICATIONS } from '../sources/owners-argocd.ts';
import type { Outcome, Repair } from './repair.ts';
import { isLasting } from './step.ts';

interface Application extends KubeObject {
  status?: { resources?: (Partial<ObjectRef> & { status?: string })[] };
}

async function isOutOfSync(client: KubeClient, { name, namespace }: Release, object: ObjectRef): Promise<boolean> {
  try {
    const application: Application | undefined = await client.get(APPLICATIONS, name, namespace);
    return (application?.status?.resources ?? []).some(
      (resource) =>
        resource.status === 'OutOfSync' &&
        resource.kind === object.kind &&
        resource.name === object.name &&
        (!object.namespace || resource.namespace === object.namespace),
    );
  } catch (error) {
    if (error instanceof UserError) return false;
    throw error;
  }
}

/** A sync leaves alone what a repair has only added, such as an exemption. */
function overwrittenBy({ steps }: Repair): ObjectRef[] {
  return steps
    .filter(isLasting)
    .filter(
      (step) => step.action === 'delete' || (!step.rollsPods && step.edits.some(({ from }) => from !== undefined)),
    )
    .map(({ object }) => object);
}

/** What becomes of a repair that self-heal has yet to revert. `before` is what it was planned on. */
export async function foreseeSelfHeal(
  client: KubeClient,
  before: Snapshot,
  repair: Repair,
): Promise<Outcome | undefined> {
  for (const ref of overwrittenBy(repair)) {
    const object = before.find(ref);
    const release =
      object && revertersOf(before, object).find(({ by, when }) => by === 'release' && when === 'soon')?.release;
    if (release?.tool !== 'argocd' || !(await isOutOfSync(client, release, ref))) continue;
    // Otherwise the difference may be an older one, in a field that the repair has not touched.
    const isCertain = release.detail === 'Synced';
    return {
      state: isCertain ? 'failed' : 'applied',
      why: `It holds for now, but ${isCertain ? 'will' : 'may'} be reverted: ${formatRelease(release)} lists ${formatRef(ref)} as OutOfSync, and self-heal can take minutes to act. Turn self-heal off, or make the change in Git.`,
    };
  }
  return undefined;
}
