import type { KubeClient } from '../kube/client.ts';
import { asRefusal, hasStatus } from '../kube/errors.ts';
import type { Manifest, ObjectRef } from '../model/objects.ts';
import type { Release, ReleaseRef } from '../model/release.ts';
import type { ResourceCatalog } from '../model/resources.ts';

export type OwnerSource = Pick<KubeClient, 'cluster' | 'get' | 'list'>;

export interface OwnerAccess {
  client: OwnerSource;
  /** The cluster in which the Argo CD Applications live, where that is another. */
  argocd?: KubeClient;
  resources: ResourceCatalog;
}

/** A release with what must stay out of a snapshot. */
export interface ReleaseRecord {
  release: Release;
  /** Helm's stored manifests and hooks, Secrets included: of the deployed revision, or else of the latest. */
  manifests?: Manifest[];
  /** The same of the latest revision, which is the one that an uninstall removes. */
  latest?: Manifest[];
  crds?: () => Manifest[];
  /** What an Application renders its chart with. */
  rendering?: { releaseName?: string; namespace?: string };
  /** The values that the user gave. An upgrade that is given none keeps them. */
  values?: Record<string, unknown>;
}

export function absent(ref: ReleaseRef, detail: string = 'it does not exist'): ReleaseRecord {
  return { release: { ...ref, state: 'absent', detail } };
}

export function unknown(ref: ReleaseRef, detail: string): ReleaseRecord {
  return { release: { ...ref, state: 'unknown', detail } };
}

/** A read that fails makes the release unknown, unless the cluster is lost altogether. */
export async function orUnknown(
  ref: ReleaseRef,
  what: string,
  read: () => Promise<ReleaseRecord>,
): Promise<ReleaseRecord> {
  try {
    return await read();
  } catch (error) {
    if (hasStatus(error, 401)) throw error;
    return unknown(ref, hasStatus(error, 403) ? `forbidden: this user may not read ${what}` : asRefusal(error).message);
  }
}

/** Inventories often give a cluster-scoped object the release's namespace. */
export function scoped({ namespace, ...ref }: ObjectRef, resources: ResourceCatalog): ObjectRef {
  return namespace && resources.ofKind(ref.group, ref.kind)?.namespaced !== false ? { ...ref, namespace } : ref;
}
