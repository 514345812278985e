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
  const unqualified = objects.filter(({ metadata }) => !metadata.namespace);
  const targets = objects.flatMap(calloutsIn).flatMap(({ service }) => service ?? []);
  return targets.find(({ name, namespace }) => {
    const named = services.filter(({ metadata }) => metadata.name === name);
    const qualified = named.find(({ metadata }) => metadata.namespace === namespace);
    if (!qualified) return named.some(({ metadata }) => !metadata.namespace);
    const matchLabels = qualified.spec?.selector;
    return matchLabels && unqualified.some((object) => selects({ matchLabels }, templateOf(object).metadata?.labels));
  })?.namespace;
}
