import { isDeepStrictEqual } from 'node:util';
import { type Callout, calloutsIn } from '../../model/callout.ts';
import { isRecord, type KubeObject, parseRecord } from '../../model/objects.ts';
import type { Snapshot } from '../../model/snapshot.ts';
import { decodeCertificates } from '../certificates/x509.ts';
import { bundleFillerOf, bundlePathOf } from '../ownership/writers.ts';

/** A field that a manifest sets to one value and another writer to another. */
export interface ContestedField {
  /** As the API server writes it in a conflict: `.webhooks[name="a"].clientConfig.caBundle`. */
  path: string;
  /** The same as keys of `managedFields`. */
  steps: string[];
  writer: string;
  /** The writer's name in `managedFields`, where it was seen there. */
  manager?: string;
  /** False where the writer is merely allowed to write it. */
  certain: boolean;
  /** Argo CD overlooks the difference. Only with `always` does a sync leave the field alone too. */
  ignored?: 'in-comparison' | 'always';
}

export function childOf(value: unknown, step: string): unknown {
  if (step.startsWith('f:')) return isRecord(value) ? value[step.slice(2)] : undefined;
  const keys = Object.entries(keysIn(step));
  if (!Array.isArray(value) || keys.length === 0) return undefined;
  // A manifest may leave out a key that has a default, such as a port's protocol.
  return value.find(
    (item) => isRecord(item) && keys.every(([key, wanted]) => (item[key] ?? (key === 'protocol' && 'TCP')) === wanted),
  );
}

function keysIn(step: string): Record<string, unknown> {
  return (step.startsWith('k:') ? parseRecord(step.slice(2)) : undefined) ?? {};
}

function spell(step: string): string {
  if (step.startsWith('f:')) return `.${step.slice(2)}`;
  const keys = Object.entries(keysIn(step)).map(([key, value]) => `${key}=${JSON.stringify(value)}`);
  return `[${keys.join(',')}]`;
}

type Field = Pick<ContestedField, 'path' | 'steps'>;

function fieldAt(steps: string[]): Field {
  return { path: steps.map(spell).join(''), steps };
}

function changedPaths(fields: unknown, live: unknown, wanted: unknown, path: string[]): string[][] {
  if (wanted === undefined || !isRecord(fields) || isDeepStrictEqual(live, wanted)) return [];
  const steps = Object.keys(fields);
  if (steps.length === 0) return path.at(-1)?.startsWith('f:') ? [path] : [];
  return steps.flatMap((step) =>
    changedPaths(fields[step], childOf(live, step), childOf(wanted, step), [...path, step]),
  );
}

/** The fields that `wanted` would change and that, by the live object's `managedFields`, belong to a rival. */
export function fieldsOwnedByRivals(
  live: KubeObject,
  wanted: KubeObject,
  isRival: (manager: string) => boolean,
): ContestedField[] {
  return (live.metadata.managedFields ?? []).flatMap(({ manager = '', subresource, fieldsV1 }) =>
    isRival(manager) && subresource !== 'status'
      ? changedPaths(fieldsV1, live, wanted, []).map((steps) => ({
          ...fieldAt(steps),
          writer: `the field manager "${manager}"`,
          manager,
          certain: true,
        }))
      : [],
  );
}

export function bundleFieldOf(callout: Callout): { field: Field; holder: object | undefined } {
  const steps = bundlePathOf(callout);
  const holder = steps.slice(0, -1).reduce<unknown>(childOf, callout.source);
  return { field: fieldAt(steps), holder: isRecord(holder) ? holder : undefined };
}

/** The bundles that a manifest sets, though something among the manifests will write them at run time. */
export function bundlesSetTwice(snapshot: Snapshot, wanted: KubeObject): ContestedField[] {
  return calloutsIn(wanted).flatMap((callout) => {
    const { field, holder } = bundleFieldOf(callout);
    const filler =
      holder && 'caBundle' in holder && callout.verifiesCertificate ? bundleFillerOf(snapshot, callout) : undefined;
    if (!filler) return [];
    const certain = filler.sign !== 'permission';
    // Permission alone counts only where the Service cannot be called until somebody uses it.
    const isNeeded = callout.service !== undefined && decodeCertificates(callout.caBundle).length === 0;
    return certain || isNeeded ? [{ ...field, writer: filler.description, certain }] : [];
  });
}
