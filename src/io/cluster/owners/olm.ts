import type { KubeObject } from '../../../model/objects.ts';
import type { ReleaseRef } from '../../../model/release.ts';
import type { ApiResource } from '../../../model/resources.ts';
import { hasStatus } from '../../kube/errors.ts';
import { absent, type OwnerAccess, type OwnerSource, orUnknown, type ReleaseRecord } from './record.ts';

const SERVICE_VERSIONS: ApiResource = {
  group: 'operators.coreos.com',
  kind: 'ClusterServiceVersion',
  resource: 'clusterserviceversions',
  namespaced: true,
  versions: ['v1alpha1'],
};
// OLM copies a ClusterServiceVersion into each namespace that its operator watches. A copy runs nothing.
const COPIED_FROM = 'olm.copiedFrom';

interface ServiceVersion extends KubeObject {
  spec?: { replaces?: string; skips?: string[] };
  status?: { phase?: string };
}

function recordOf(ref: ReleaseRef, { metadata, status }: ServiceVersion): ReleaseRecord {
  const detail = metadata.deletionTimestamp ? 'being deleted' : (status?.phase ?? 'Pending');
  const state = detail === 'Succeeded' ? 'deployed' : detail === 'Failed' ? 'failed' : 'changing';
  return { release: { ...ref, state, detail, current: { members: [] } } };
}

async function originalOf(client: OwnerSource, { name, namespace }: ReleaseRef): Promise<ServiceVersion | undefined> {
  const found = await client.get(SERVICE_VERSIONS, name, namespace);
  const home = found?.metadata.labels?.[COPIED_FROM];
  return home ? client.get(SERVICE_VERSIONS, name, home) : found;
}

async function successorOf(client: OwnerSource, { name, namespace }: ReleaseRef): Promise<ServiceVersion | undefined> {
  try {
    const beside: ServiceVersion[] = await client.list(SERVICE_VERSIONS, {
      namespace,
      labelSelector: `!${COPIED_FROM}`,
    });
    return beside.find(({ spec }) => spec?.replaces === name || spec?.skips?.includes(name));
  } catch (error) {
    if (hasStatus(error, 404)) return undefined;
    throw error;
  }
}

/** A ClusterServiceVersion lists no objects. It wants all that carry its labels, for as long as it exists. */
export function readServiceVersion({ client }: OwnerAccess, ref: ReleaseRef): Promise<ReleaseRecord> {
  return orUnknown(ref, `ClusterServiceVersions in namespace ${ref.namespace}`, async () => {
    const original = await originalOf(client, ref);
    if (original) return recordOf(ref, original);
    const successor = await successorOf(client, ref);
    // Until its successor is installed, it is open what that takes over.
    return successor && successor.status?.phase !== 'Succeeded'
      ? { release: { ...ref, state: 'changing', detail: `being replaced by ${successor.metadata.name}` } }
      : absent(ref);
  });
}
