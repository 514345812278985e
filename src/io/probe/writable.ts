import type { CustomResourceDefinition } from '../../model/kinds.ts';
import { type ApiResource, isBuiltInGroup } from '../../model/resources.ts';
import type { Snapshot } from '../../model/snapshot.ts';

// These are questions and orders rather than stored objects.
const NOT_STORED = /^(Binding|ComponentStatus|\w*(Subject\w*|Token)Review)$/;

export function isCustom({ group }: ApiResource): boolean {
  return !isBuiltInGroup(group);
}

export function definitionName({ resource, group }: ApiResource): string {
  return `${resource}.${group}`;
}

export function storageVersionOf(definition: CustomResourceDefinition | undefined): string | undefined {
  return definition?.spec?.versions?.find(({ storage }) => storage)?.name;
}

/** An aggregated API may ignore `dryRun` and really write. */
export function isAggregated(snapshot: Snapshot, group: string, version: string): boolean {
  return snapshot.get('APIService', `${version}.${group}`)?.spec?.service != null;
}

/** The versions in which a dry run of the resource may be sent, the one that needs no conversion first. */
export function writableVersions(snapshot: Snapshot, resource: ApiResource): string[] {
  if (!isCustom(resource) && NOT_STORED.test(resource.kind)) return [];
  const stored = storageVersionOf(snapshot.get('CustomResourceDefinition', definitionName(resource)));
  return resource.versions
    .filter((version) => !isAggregated(snapshot, resource.group, version))
    .toSorted((a, b) => Number(b === stored) - Number(a === stored));
}
