import type { Manifest } from '../../model/objects.ts';

export type Order = (a: Manifest, b: Manifest) => number;

/** Helm 3's. Helm 4 and Argo CD vary it. */
export const INSTALL_KINDS: readonly string[] = `PriorityClass Namespace NetworkPolicy ResourceQuota LimitRange
  PodSecurityPolicy PodDisruptionBudget ServiceAccount Secret SecretList ConfigMap StorageClass PersistentVolume
  PersistentVolumeClaim CustomResourceDefinition ClusterRole ClusterRoleList ClusterRoleBinding ClusterRoleBindingList
  Role RoleList RoleBinding RoleBindingList Service DaemonSet Pod ReplicationController ReplicaSet Deployment
  HorizontalPodAutoscaler StatefulSet Job CronJob IngressClass Ingress APIService`.split(/\s+/);

/** Compares bytes, as Go does, whatever the locale. */
export function by(key: (manifest: Manifest) => string | number): Order {
  return (a, b) => {
    const [first, second] = [key(a), key(b)];
    return first < second ? -1 : Number(first > second);
  };
}

export function inTurn(...orders: Order[]): Order {
  return (a, b) => orders.reduce((result, order) => result || order(a, b), 0);
}

/** Kinds that the list lacks come last, and tie. */
export function byKindIn(kinds: readonly string[]): Order {
  return by(({ object }) => (kinds.includes(object.kind) ? kinds.indexOf(object.kind) : kinds.length));
}

export const byKind: Order = by(({ object }) => object.kind);

export const byName: Order = by(({ object }) => object.metadata.name ?? '');
