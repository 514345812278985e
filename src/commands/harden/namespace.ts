import { calloutsIn } from '../../model/callout.ts';
import type { Service } from '../../model/kinds.ts';
import type { Manifest } from '../../model/objects.ts';
import { selects } from '../../model/selectors.ts';
import { templateOf } from '../../model/workloads.ts';

/**
 * The release's namespace, as its own webhooks give it away: they name their Service's namespace, where the Service or
 * its workload names none. Helm does not tell a post-renderer.
 */
export function impliedNamespace(manifests: readonly Manifest[]): string | undefined {
  const objects = manifests.map(({ object }) => object);
  const services: Service[] = objects.filter(({ kind }) => kind === 'Service');
  const unplaced = objects.filter(({ metadata }) => !metadata.namespace);
  const targets = objects.flatMap(calloutsIn).flatMap(({ service }) => service ?? []);
  return targets.find(({ name, namespace }) => {
    const named = services.filter(({ metadata }) => metadata.name === name);
    const placed = named.find(({ metadata }) => metadata.namespace === namespace);
    if (!placed) return named.some(({ metadata }) => !metadata.namespace);
    const matchLabels = placed.spec?.selector;
    return matchLabels && unplaced.some((object) => selects({ matchLabels }, templateOf(object).metadata?.labels));
  })?.namespace;
}
