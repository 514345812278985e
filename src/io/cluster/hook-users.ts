// Reads what may be using a leftover hook. Only the answer goes into the snapshot.
import { isUnused, useOf } from '../../analysis/delivery/hook-use.ts';
import { isDeletable, type Leftover, leftoversOf } from '../../analysis/delivery/leftovers.ts';
import { POD_KINDS, POLICY_BINDING_KINDS } from '../../analysis/delivery/references.ts';
import { accountsIn } from '../../model/bindings.ts';
import { type KubeObject, keyOf } from '../../model/objects.ts';
import { firstLines } from '../../model/phrases.ts';
import type { HookUse } from '../../model/release.ts';
import { type ApiResource, BUILT_IN_RESOURCES, isBuiltInGroup } from '../../model/resources.ts';
import type { Snapshot } from '../../model/snapshot.ts';
import type { KubeClient } from '../kube/client.ts';
import { hasStatus } from '../kube/errors.ts';
import { Collector } from './collector.ts';

const MAX_GAPS_SHOWN = 4;
// The built-in kinds that refer to others in their body. Of the rest, the metadata tells all.
const REFERRING_KINDS = [...POD_KINDS, 'ServiceAccount', 'Role', 'RoleBinding', 'ClusterRole', 'ClusterRoleBinding'];
const USUAL = BUILT_IN_RESOURCES.filter(({ kind }) => REFERRING_KINDS.includes(kind) || kind === 'Secret');

function namespacesOf(leftovers: readonly Leftover[]): string[] {
  const all = leftovers.flatMap(({ release, object }) => [
    object.metadata.namespace,
    ...accountsIn(object).map(({ namespace }) => namespace),
    ...(release.current?.members ?? []).map((member) => member.object.namespace),
  ]);
  return [...new Set(all.flatMap((namespace) => namespace ?? []))];
}

/** The objects are kept whole, since a name may stand in any argument or annotation. */
async function listAll(collector: Collector, resources: ApiResource[], namespaces: string[]): Promise<KubeObject[]> {
  const reads = resources.flatMap((resource) => {
    const { group, kind, namespaced } = resource;
    const metadataOnly = isBuiltInGroup(group) && ![...REFERRING_KINDS, ...POLICY_BINDING_KINDS].includes(kind);
    // A binding in any namespace can name a ClusterRole, or an account of another namespace.
    const places = namespaced && kind !== 'RoleBinding' ? namespaces : [undefined];
    return places.map((namespace) =>
      collector.attempt({ kind, namespace }, () =>
        collector.client.list(resource, { namespace, metadataOnly }).catch((error: unknown) => {
          if (hasStatus(error, 404)) return [];
          throw error;
        }),
      ),
    );
  });
  return (await Promise.all(reads)).flatMap((objects) => objects ?? []);
}

/** Every other kind that is stored: a custom resource can name a hook, and any object can have one as its owner. */
function otherKinds({ data }: Snapshot): ApiResource[] {
  return (data.resources ?? []).filter(
    ({ group, kind, verbs }) =>
      ['list', 'create'].every((verb) => verbs?.includes(verb) ?? true) &&
      !(isBuiltInGroup(group) && (kind === 'Event' || USUAL.some((usual) => usual.kind === kind))),
  );
}

/** By the leftover's key. It reads nothing unless there is a leftover that `fix` could delete. */
export async function readHookUses(
  client: KubeClient,
  snapshot: Snapshot,
): Promise<Record<string, HookUse> | undefined> {
  const leftovers = leftoversOf(snapshot).filter(({ object }) => isDeletable(object));
  if (leftovers.length === 0) return undefined;
  const collector = new Collector(client);
  const namespaces = namespacesOf(leftovers);
  const usesAmong = (objects: KubeObject[]): [string, HookUse][] => {
    const unread = collector.collected.gaps.map(({ kind, why }) => `${kind} objects could not be read (${why})`);
    return leftovers.map((leftover) => {
      const { users, unconfirmed } = useOf(leftover, objects);
      return [keyOf(leftover.object), { users, unconfirmed: firstLines([...unconfirmed, ...unread], MAX_GAPS_SHOWN) }];
    });
  };
  const usual = await listAll(collector, USUAL, namespaces);
  const soFar = usesAmong(usual);
  // The long search is worth its cost only where it could complete a proof.
  if (!soFar.some(([, use]) => isUnused(use))) return Object.fromEntries(soFar);
  for (const { kind, name, why } of snapshot.data.gaps)
    if (kind === 'APIResource') collector.miss({ kind: name ?? 'Custom' }, why);
  return Object.fromEntries(usesAmong([...usual, ...(await listAll(collector, otherKinds(snapshot), namespaces))]));
}
