import { groupBy } from '../../model/groups.ts';
import { keyOf, type Manifest } from '../../model/objects.ts';
import type { DeliveryModel } from './model.ts';

/** The copies of each identity that occurs more than once, in the order rendered. A generated name never repeats. */
export function duplicatesIn(manifests: readonly Manifest[]): Manifest[][] {
  const named = manifests.filter(({ object }) => object.metadata.name);
  return [...groupBy(named, ({ object }) => keyOf(object)).values()].filter((copies) => copies.length > 1);
}

/** The documents that the tool goes on with, once it has settled duplicates. */
export function acceptedBy(model: DeliveryModel, manifests: readonly Manifest[]): readonly Manifest[] {
  if (model.isHelm) return manifests;
  const discarded = new Set(duplicatesIn(manifests).flatMap((copies) => copies.slice(0, -1)));
  return manifests.filter((manifest) => !discarded.has(manifest));
}
