import { isDeepStrictEqual } from 'node:util';
import { shippedAs } from '../../../analysis/delivery/definitions.ts';
import { ownersNamedOn } from '../../../analysis/ownership/metadata.ts';
import { isHelmManager, managersOf } from '../../../analysis/ownership/writers.ts';
import type { Callout } from '../../../model/callout.ts';
import type { ShippedDefinition } from '../../../model/release.ts';
import type { ReleaseRecord } from './record.ts';

const SERVICE_FIELD = ['f:spec', 'f:conversion', 'f:webhook', 'f:clientConfig', 'f:service'];

/** An operator may rewrite the address, and a person may have applied a newer CRD on purpose. */
function isAsHelmLeftIt({ source }: Callout): boolean {
  const managers = [SERVICE_FIELD, ['f:spec', 'f:versions']].flatMap((path) => managersOf(source, ...path));
  return ownersNamedOn(source).length === 0 && managers.every(isHelmManager);
}

/** The CRDs in the release's crds/ whose converter or versions differ from those in the cluster. */
export function unappliedDefinitions(
  { release, crds }: ReleaseRecord,
  callouts: readonly Callout[],
): ShippedDefinition[] | undefined {
  const services = [release.current, release.earlier]
    .flatMap((revision) => revision?.members ?? [])
    .filter(({ object }) => object.kind === 'Service');
  const isNearby = ({ service }: Callout): boolean =>
    service?.namespace === release.namespace || services.some(({ object }) => object.namespace === service?.namespace);
  const converters = callouts.filter(
    (callout) => callout.type === 'conversion' && isNearby(callout) && isAsHelmLeftIt(callout),
  );
  if (converters.length === 0) return undefined;
  const live = new Map(converters.map(({ source }) => [source.metadata.name, shippedAs(source)]));
  const differing = (crds?.() ?? [])
    .map(({ object }) => shippedAs(object))
    .filter((shipped) => live.has(shipped.name) && !isDeepStrictEqual(shipped, live.get(shipped.name)));
  return differing.length > 0 ? differing : undefined;
}
