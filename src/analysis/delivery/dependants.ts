import { cached } from '../../model/groups.ts';
import { groupOf, isDefinition, type KubeObject } from '../../model/objects.ts';
import { resourceOfDefinition } from '../../model/resources.ts';
import type { State } from './transition.ts';

/** Its namespace, its definition and its sole owner. */
function parentsOf({ apiVersion, kind, metadata: { namespace, ownerReferences } }: KubeObject): string[] {
  const owners = new Set(ownerReferences?.map((owner) => `${owner.kind} ${owner.name}`));
  return [
    `definition of ${groupOf(apiVersion)}/${kind}`,
    ...(namespace ? [`Namespace ${namespace}`] : []),
    ...(owners.size === 1 ? owners : []),
  ];
}

/** Finds what a deletion takes with it, without a pass over all objects. */
export class Dependants {
  readonly #state: State;
  readonly #keys = new Map<string, Set<string>>();

  constructor(state: State) {
    this.#state = state;
    for (const [key, object] of state) this.add(key, object);
  }

  /** To be called for each object that is written to the state. */
  add(key: string, object: KubeObject): void {
    for (const parent of parentsOf(object)) cached(this.#keys, parent, () => new Set<string>()).add(key);
  }

  keysUnder(parent: KubeObject): string[] {
    const defined = isDefinition(parent) ? resourceOfDefinition(parent) : undefined;
    const names = [`${parent.kind} ${parent.metadata.name}`];
    if (defined) names.push(`definition of ${defined.group}/${defined.kind}`);
    return names.flatMap((name) =>
      [...(this.#keys.get(name) ?? [])].filter((key) => {
        const object = this.#state.get(key);
        return object && parentsOf(object).includes(name);
      }),
    );
  }
}
