import type { KubeObject } from '../../model/objects.ts';
import type { Snapshot } from '../../model/snapshot.ts';

export type Platform = 'eks' | 'gke' | 'aks' | 'k3s';

const PLATFORM_SIGNS: [Platform, RegExp, RegExp][] = [
  ['eks', /-eks-/, /^eks\.amazonaws\.com\//],
  ['gke', /-gke\./, /^(cloud\.google\.com\/gke-|components\.gke\.io\/)/],
  ['k3s', /\+(k3s|rke2)/, /^k3s\.io\//],
  ['aks', /-aks/, /^kubernetes\.azure\.com\//],
];

/** The distribution, from the server's version or its labels and annotations. It only ever picks a remedy. */
export function platformOf(snapshot: Snapshot): Platform | undefined {
  const byVersion = PLATFORM_SIGNS.find(([, version]) => version.test(snapshot.data.kubeVersion));
  if (byVersion) return byVersion[0];
  const objects = [...snapshot.all('Node'), ...snapshot.all('Namespace'), ...snapshot.all('DaemonSet', 'kube-system')];
  const keys = [
    ...new Set(objects.flatMap(({ metadata }) => Object.keys({ ...metadata.labels, ...metadata.annotations }))),
  ];
  return PLATFORM_SIGNS.find(([, , pattern]) => keys.some((key) => pattern.test(key)))?.[0];
}

/** Whether the cloud provider reconciles the object, so that a user can neither change it nor is to blame for it. */
export function isProviderManaged({ metadata }: KubeObject): boolean {
  const labels = metadata.labels ?? {};
  return (
    labels['addonmanager.kubernetes.io/mode'] === 'Reconcile' ||
    labels['kubernetes.azure.com/managedby'] === 'aks' ||
    Object.keys({ ...labels, ...metadata.annotations }).some((key) =>
      /^(components\.gke\.io\/|eks\.amazonaws\.com\/component$)/.test(key),
    ) ||
    (metadata.managedFields ?? []).some(
      ({ manager }) => manager === 'eks' || manager === 'eks-internal' || manager === 'kube-addon-manager',
    )
  );
}
