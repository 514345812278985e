// How the CRD that a cluster keeps differs from the one in a chart's crds/ folder.

import { calloutsIn } from '../../model/callout.ts';
import type { CustomResourceDefinition } from '../../model/kinds.ts';
import { isDefinition, isRecord, type KubeObject } from '../../model/objects.ts';
import type { ShippedDefinition } from '../../model/release.ts';
import { commandLine, parts, type Remedy } from '../../model/remedy.ts';
import type { DeliveryModel } from './model.ts';

const DEFAULTS = new Map<string, unknown>([
  ['preserveUnknownFields', false],
  ['deprecated', false],
  ['priority', 0],
  ['port', 443],
  ['nullable', false],
  ['uniqueItems', false],
  ['exclusiveMinimum', false],
  ['exclusiveMaximum', false],
  ['x-kubernetes-embedded-resource', false],
  ['x-kubernetes-int-or-string', false],
  ['x-kubernetes-list-type', 'atomic'],
  ['x-kubernetes-map-type', 'granular'],
]);
// These hold a user's data, in which any key means something else.
const LITERALS = ['default', 'enum', 'example'];

function pruned(value: unknown, areNames: boolean = false): unknown {
  if (Array.isArray(value)) return value.map((item) => pruned(item));
  if (!isRecord(value)) return value;
  const entries = Object.entries(value).flatMap(([key, child]) => {
    if (areNames) return [[key, pruned(child)]];
    if (LITERALS.includes(key)) return [[key, child]];
    const isDefault = child === null || child === DEFAULTS.get(key) || (Array.isArray(child) && child.length === 0);
    return isDefault ? [] : [[key, pruned(child, key === 'properties')]];
  });
  return Object.fromEntries(entries);
}

/** A CRD in one spelling, whether or not it writes out what the API server assumes. Other objects stay as they are. */
export function withPlainDefaults(object: KubeObject): KubeObject {
  if (!isDefinition(object)) return object;
  const { spec = {} }: CustomResourceDefinition = object;
  const kind = spec.names?.kind ?? '';
  const names = { singular: kind.toLowerCase(), listKind: `${kind}List`, ...spec.names };
  return { ...object, spec: pruned({ ...spec, names, conversion: { strategy: 'None', ...spec.conversion } }) };
}

export function shippedAs(definition: CustomResourceDefinition): ShippedDefinition {
  const [converter] = calloutsIn(definition);
  return {
    name: definition.metadata.name,
    converts: converter !== undefined,
    service: converter?.service,
    versions: definition.spec?.versions?.map(({ name }) => name) ?? [],
  };
}

export function applyDefinitions({ advice }: DeliveryModel, when: string): Remedy {
  const apply = commandLine('kubectl', 'apply', '--server-side', '--force-conflicts', '-f', 'CHART/crds/');
  return advice.staleCrds ?? parts`Apply the chart's crds/ folder ${when}: ${apply}`;
}
