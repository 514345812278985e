import type { KubeObject } from '../../model/objects.ts';
import type { Snapshot } from '../../model/snapshot.ts';
import type { KubeClient } from '../kube/client.ts';
import { Collector } from './collector.ts';

const MAX_NAMESPACES = 3;

/** What is left in a namespace that is being deleted. */
export interface Remains {
  namespace: KubeObject;
  /** The objects that have finalizers, with their metadata alone. Absent where they were not looked for. */
  held?: KubeObject[];
  unreadKinds: string[];
}

async function readRemainsOf(client: KubeClient, { data }: Snapshot, namespace: KubeObject): Promise<Remains> {
  const collector = new Collector(client);
  const { name } = namespace.metadata;
  // The namespace controller goes by the same verbs.
  const kinds = (data.resources ?? []).filter(
    ({ namespaced, kind, verbs }) =>
      namespaced && kind !== 'Event' && ['list', 'delete'].every((verb) => verbs?.includes(verb) ?? true),
  );
  const lists = await Promise.all(
    kinds.map((resource) =>
      collector.attempt({ kind: resource.kind, namespace: name }, () =>
        client.list(resource, {
          namespace: name,
          metadataOnly: true,
          keep: (object) => (object.metadata.finalizers?.length ? object : undefined),
        }),
      ),
    ),
  );
  const held = kinds.length > 0 ? lists.flatMap((objects) => objects ?? []) : undefined;
  return { namespace, held, unreadKinds: collector.collected.gaps.map(({ kind }) => kind) };
}

/** A namespace's conditions date from its controller's last attempt, before a repair, so the objects themselves are read. */
export function readRemains(client: KubeClient, snapshot: Snapshot): Promise<Remains[]> {
  const terminating = snapshot.all('Namespace').filter(({ metadata }) => metadata.deletionTimestamp);
  return Promise.all(
    terminating.map(async (namespace, index) =>
      index < MAX_NAMESPACES ? readRemainsOf(client, snapshot, namespace) : { namespace, unreadKinds: [] },
    ),
  );
}
