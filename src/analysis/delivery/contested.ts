import { isDeepStrictEqual } from 'node:util';
import { type Callout, calloutsIn } from '../../model/callout.ts';
import { isDefinition, isRecord, type KubeObject, parseRecord } from '../../model/objects.ts';
import type { FieldRefusal, Snapshot } from '../../model/snapshot.ts';
import { decodeCertificates } from '../certificates/x509.ts';
import { type RuntimeWrite, runtimeWritesTo } from '../ownership/runtime-writes.ts';
import { bundlePathOf, managersOf } from '../ownership/writers.ts';
import { withEncodedData } from './merge.ts';
import type { DeliveryModel, Merging } from './model.ts';
import { endsUseOfBundle, refusesPlaceholder } from './refused-fields.ts';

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
  refusal?: FieldRefusal;
  /** It is set through a Secret's `stringData`, which server-side apply writes without a conflict. */
  isText?: boolean;
}

/** One manifest on its way to an object that exists. */
export interface Update {
  live: KubeObject;
  manifest: KubeObject;
  /** The manifest under server-side apply, and else the merged object. */
  wanted: KubeObject;
  model: DeliveryModel;
  merging: Merging;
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

export function fieldAt(steps: string[]): Field {
  return { path: steps.map(spell).join(''), steps };
}

export function bundleFieldOf(callout: Callout): Field {
  return fieldAt(bundlePathOf(callout));
}

export function nameOfField({ steps }: Pick<Field, 'steps'>): string {
  return steps.at(-1)?.slice(2) ?? '';
}

export function isBundle(field: Pick<Field, 'steps'>): boolean {
  return nameOfField(field) === 'caBundle';
}

/** Whether the API server refuses the object without this field. */
export function isRequired({ type }: KubeObject, field: Pick<Field, 'steps'>): boolean {
  if (type === 'kubernetes.io/tls') return ['tls.crt', 'tls.key'].includes(nameOfField(field));
  return field.steps.includes('f:service');
}

export function holderOf(object: KubeObject, steps: string[]): Record<string, unknown> | undefined {
  const holder = steps.slice(0, -1).reduce<unknown>(childOf, object);
  return isRecord(holder) ? holder : undefined;
}

function sets(object: KubeObject, field: Pick<Field, 'steps'>): boolean {
  return nameOfField(field) in (holderOf(withEncodedData(object), field.steps) ?? {});
}

function changedPaths(fields: unknown, live: unknown, wanted: unknown, path: string[]): string[][] {
  if (wanted === undefined || !isRecord(fields) || isDeepStrictEqual(live, wanted)) return [];
  const steps = Object.keys(fields);
  if (steps.length === 0) return path.at(-1)?.startsWith('f:') ? [path] : [];
  return steps.flatMap((step) =>
    changedPaths(fields[step], childOf(live, step), childOf(wanted, step), [...path, step]),
  );
}

function isOmitted({ model, manifest }: Update, field: Field): boolean {
  if (!model.omitsUnusableBundles || !isBundle(field)) return false;
  const bundle = holderOf(manifest, field.steps)?.caBundle;
  if (!bundle || typeof bundle !== 'string') return true;
  return isDefinition(manifest) && decodeCertificates(bundle).length === 0;
}

/** What becomes of the fields of other writers: those that the manifest sets too, and the bundles that it leaves. */
function judged(update: Update, set: ContestedField[], bundles: ContestedField[], version: string): ContestedField[] {
  const { live, manifest, merging } = update;
  // A patch removes a conversion whole. Server-side apply removes only the fields that it has set.
  const staysBehind = endsUseOfBundle(live, manifest) && (merging !== 'client-side' || !isDefinition(live));
  const stranded = staysBehind ? bundles.filter((field) => !sets(manifest, field)) : [];
  return [
    ...set.map((field): ContestedField => {
      if (isOmitted(update, field)) return { ...field, ignored: 'always' };
      if (isBundle(field) && refusesPlaceholder(manifest, version)) return { ...field, refusal: 'placeholder' };
      const isText = isRecord(manifest.stringData) && nameOfField(field) in manifest.stringData;
      return isText ? { ...field, isText } : field;
    }),
    ...stranded.map((field): ContestedField => ({ ...field, refusal: 'stranded' })),
  ];
}

/** The fields at which an update meets a rival, by the live object's `managedFields`. */
export function contestedByManagers(
  update: Update,
  isRival: (manager: string) => boolean,
  kubeVersion: string,
): ContestedField[] {
  const { live, wanted } = update;
  const owned = (steps: string[], manager: string): ContestedField => ({
    ...fieldAt(steps),
    writer: `the field manager "${manager}"`,
    manager,
    certain: true,
  });
  const changed = (live.metadata.managedFields ?? []).flatMap(({ manager = '', subresource, fieldsV1 }) =>
    isRival(manager) && subresource !== 'status'
      ? changedPaths(fieldsV1, live, withEncodedData(wanted), []).map((steps) => owned(steps, manager))
      : [],
  );
  // A conversion that a controller has set up by itself stays whole.
  const isTheirs = managersOf(live, 'f:spec', 'f:conversion', 'f:strategy').some(isRival);
  const bundles = (isTheirs ? [] : calloutsIn(live)).map(bundlePathOf).flatMap((steps) =>
    managersOf(live, ...steps)
      .filter(isRival)
      .map((manager) => owned(steps, manager)),
  );
  return judged(update, changed, bundles, kubeVersion);
}

function foreseen({ steps, writer, certain }: RuntimeWrite): ContestedField {
  return { ...fieldAt(steps), writer, certain };
}

/** The same for an object that is known only from its manifest, by what others among the manifests will write. */
export function contestedByManifests(snapshot: Snapshot, update: Update): ContestedField[] {
  const { live, manifest, wanted } = update;
  const set = runtimeWritesTo(snapshot, wanted).filter((write) => sets(wanted, write));
  const filled = endsUseOfBundle(live, manifest) ? runtimeWritesTo(snapshot, live).filter(isBundle) : [];
  return judged(update, set.map(foreseen), filled.map(foreseen), snapshot.data.kubeVersion);
}

/** The fields in which a manifest only holds a place for another writer. */
export function placeholdersIn(snapshot: Snapshot, manifest: KubeObject): (RuntimeWrite & { webhook?: string })[] {
  return runtimeWritesTo(snapshot, manifest)
    .filter((write) => write.isPlaceholder && sets(manifest, write))
    .map((write) => {
      const { name } = keysIn(write.steps[1] ?? '');
      return { ...write, webhook: typeof name === 'string' ? name : undefined };
    });
}
