import { minorOf } from '../../model/kube-version.ts';
import { isBuiltInGroup } from '../../model/resources.ts';
import type { Snapshot } from '../../model/snapshot.ts';

export interface GroupVersion {
  group: string;
  version: string;
}

// For want of discovery: the last minor release that served each retired version.
const RETIRED: Record<string, Record<string, number>> = {
  'autoscaling/horizontalpodautoscalers': { v2beta1: 24, v2beta2: 25 },
  'batch/cronjobs': { v1beta1: 24 },
  'discovery.k8s.io/endpointslices': { v1beta1: 24 },
  'events.k8s.io/events': { v1beta1: 24 },
  'flowcontrol.apiserver.k8s.io/flowschemas': { v1beta1: 25, v1beta2: 28, v1beta3: 31 },
  'flowcontrol.apiserver.k8s.io/prioritylevelconfigurations': { v1beta1: 25, v1beta2: 28, v1beta3: 31 },
  'networking.k8s.io/ingresses': { v1beta1: 21 },
  'node.k8s.io/runtimeclasses': { v1beta1: 24 },
  'policy/poddisruptionbudgets': { v1beta1: 24 },
  'storage.k8s.io/csistoragecapacities': { v1beta1: 26 },
};

const EVENT_GROUPS = ['', 'events.k8s.io'];

/** The groups that store a resource in the same place. */
export function groupsSharing(group: string, resource: string): string[] {
  return resource === 'events' && EVENT_GROUPS.includes(group) ? EVENT_GROUPS : [group];
}

function versionsOf(snapshot: Snapshot, group: string, resource: string): string[] {
  // A CRD's versions count even when they are no longer served.
  const defined = snapshot.get('CustomResourceDefinition', `${resource}.${group}`)?.spec?.versions;
  if (defined) return defined.map(({ name }) => name);
  const served = snapshot.resources.named(group, resource)?.versions ?? [];
  if (snapshot.data.resources) return served;
  const minor = minorOf(snapshot.data.kubeVersion) ?? Number.POSITIVE_INFINITY;
  const retired = Object.entries(RETIRED[`${group}/${resource}`] ?? {});
  return [...served, ...retired.filter(([, last]) => minor <= last).map(([version]) => version)];
}

/** The known groups and versions that lead to the same stored objects. */
export function equivalentsOf(snapshot: Snapshot, group: string, resource: string): GroupVersion[] {
  return groupsSharing(group, resource).flatMap((sharing) =>
    versionsOf(snapshot, sharing, resource).map((version) => ({ group: sharing, version })),
  );
}

/** False for a custom resource whose definition was not seen, since discovery leaves out versions. */
export function knowsAllVersions(snapshot: Snapshot, group: string, resource: string): boolean {
  if (isBuiltInGroup(group)) return true;
  const definition = snapshot.lookup('CustomResourceDefinition', `${resource}.${group}`);
  return definition.state === 'found' ? definition.object.spec !== undefined : definition.state === 'absent';
}
