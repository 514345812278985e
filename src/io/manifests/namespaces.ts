import { groupOf, isDefinition, type Manifest } from '../../model/objects.ts';
import { BUILT_IN_RESOURCES, ResourceCatalog, resourceOfDefinition } from '../../model/resources.ts';

/** The manifests with the namespaces that they get when they are applied to `namespace`. */
export function placeInNamespace(manifests: readonly Manifest[], namespace: string): Manifest[] {
  const defined = manifests.flatMap(({ object }) => (isDefinition(object) && resourceOfDefinition(object)) || []);
  const catalog = new ResourceCatalog([...BUILT_IN_RESOURCES, ...defined]);
  return manifests.map((manifest) => {
    const { object } = manifest;
    const { namespace: written, ...metadata } = object.metadata;
    // An unknown kind is taken to be namespaced, as most are, unless its name or a live object's bare metadata says otherwise.
    const namespaced =
      catalog.ofKind(groupOf(object.apiVersion), object.kind)?.namespaced ??
      (Boolean(written) || !(metadata.uid || /^Cluster[A-Z]|Class$/.test(object.kind)));
    const placed = namespaced ? { ...metadata, namespace: written || namespace } : metadata;
    return { ...manifest, object: { ...object, metadata: placed } };
  });
}
