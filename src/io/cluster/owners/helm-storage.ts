// Where Helm keeps its releases, by the driver that HELM_DRIVER names.

import type { UserError } from '../../../model/errors.ts';
import type { KubeObject } from '../../../model/objects.ts';
import type { ListOptions } from '../../kube/client.ts';
import { asRefusal, hasStatus } from '../../kube/errors.ts';
import type { OwnerSource } from './record.ts';

const STORAGE_KINDS = ['Secret', 'ConfigMap'] as const;

export interface Store {
  kind: (typeof STORAGE_KINDS)[number];
  /** Their metadata alone. */
  revisions: KubeObject[];
  refusal?: UserError;
}

/** Why the records cannot be read at all, where the user's own Helm keeps them outside the cluster. */
export function whyStoredElsewhere(): string | undefined {
  return process.env.HELM_DRIVER === 'sql'
    ? 'HELM_DRIVER is sql, so Helm keeps its records in a database, which is not read'
    : undefined;
}

/** Both drivers are asked, since whoever installed a release may have had another HELM_DRIVER. */
export function readStores(
  client: OwnerSource,
  options: Pick<ListOptions, 'namespace' | 'labelSelector'>,
): Promise<Store[]> {
  return Promise.all(
    STORAGE_KINDS.map(async (kind) => {
      try {
        return { kind, revisions: await client.list(kind, { ...options, metadataOnly: true }) };
      } catch (error) {
        if (hasStatus(error, 401)) throw error;
        return { kind, revisions: [], refusal: asRefusal(error) };
      }
    }),
  );
}

/** A change of driver leaves the old records behind, so the one that was written to last counts. */
export function storeInUse(stores: Store[]): Store | undefined {
  const writtenAt = ({ revisions }: Store): number =>
    Math.max(...revisions.map(({ metadata }) => Date.parse(metadata.creationTimestamp ?? '') || 0));
  return stores.filter(({ revisions }) => revisions.length > 0).toSorted((a, b) => writtenAt(b) - writtenAt(a))[0];
}
