import { isDeepStrictEqual } from 'node:util';
import { UserError } from '../../model/errors.ts';
import { isRecord, type KubeObject, type ObjectRef, refOf } from '../../model/objects.ts';
import { type ApiResource, BUILT_IN_RESOURCES } from '../../model/resources.ts';
import type { KubeClient } from '../kube/client.ts';
import { ApiError } from '../kube/errors.ts';
import { pathOf } from '../kube/paths.ts';
import { withheld } from '../probe/withheld.ts';

export const FIELD_MANAGER = 'webhook-doctor';

interface WriteOptions {
  dryRun?: boolean;
}

// Only built-in kinds are written, so no repair waits for discovery.
function resourceFor({ group, kind }: ObjectRef): ApiResource {
  const resource = BUILT_IN_RESOURCES.find((known) => known.group === group && known.kind === kind);
  if (!resource) throw new UserError(`a ${kind} of the group "${group}" is not a kind that a repair writes`);
  return resource;
}

export function objectPath(ref: ObjectRef, subresource?: string): string {
  return pathOf(resourceFor(ref), { name: ref.name, namespace: ref.namespace, subresource });
}

/** The object as it is now, whole. Undefined if there is none. */
export async function readObject(client: KubeClient, ref: ObjectRef): Promise<KubeObject | undefined> {
  return client.get(resourceFor(ref), ref.name, ref.namespace);
}

function mergePatch(before: unknown, after: unknown): unknown {
  if (!isRecord(before) || !(isRecord(after) || after === undefined)) return after ?? null;
  const changed = Object.keys({ ...before, ...after }).filter((key) => !isDeepStrictEqual(before[key], after?.[key]));
  return Object.fromEntries(changed.map((key) => [key, mergePatch(before[key], after?.[key])]));
}

function writeQuery({ dryRun }: WriteOptions): Record<string, string | undefined> {
  return { fieldManager: FIELD_MANAGER, dryRun: dryRun ? 'All' : undefined };
}

function refusalOf({ kind }: KubeObject): (error: unknown) => never {
  return (error) => {
    if (kind === 'Secret' && error instanceof ApiError) error.message = withheld(error.status, error.message);
    throw error;
  };
}

/** Turns `live` into `next`. The server refuses with 409 if the object has changed or was replaced since it was read. */
export function sendPatch(
  client: KubeClient,
  live: KubeObject,
  next: KubeObject,
  options: WriteOptions = {},
): Promise<KubeObject> {
  const { uid, resourceVersion } = live.metadata;
  const patch = mergePatch(live, next) as Partial<KubeObject>;
  const body = { ...patch, metadata: { ...patch.metadata, uid, resourceVersion } };
  return client
    .json<KubeObject>({ method: 'PATCH', path: objectPath(refOf(live)), query: writeQuery(options), body })
    .catch(refusalOf(live));
}

export async function sendDelete(client: KubeClient, live: KubeObject, { dryRun }: WriteOptions = {}): Promise<void> {
  const { uid, resourceVersion } = live.metadata;
  // A DELETE with a body ignores the query's dryRun, and really deletes.
  const body = {
    apiVersion: 'v1',
    kind: 'DeleteOptions',
    preconditions: { uid, resourceVersion },
    propagationPolicy: 'Background',
    dryRun: dryRun ? ['All'] : undefined,
  };
  const query = { dryRun: dryRun ? 'All' : undefined };
  await client.text({ method: 'DELETE', path: objectPath(refOf(live)), query, body }).catch(refusalOf(live));
}

export function sendCreate(client: KubeClient, object: KubeObject, options: WriteOptions = {}): Promise<KubeObject> {
  const ref = refOf(object);
  const path = pathOf(resourceFor(ref), { namespace: ref.namespace });
  return client
    .json<KubeObject>({ method: 'POST', path, query: writeQuery(options), body: object })
    .catch(refusalOf(object));
}
