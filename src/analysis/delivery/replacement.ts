// A replacement drops whatever the manifest leaves out, so it wipes what others have filled in.
import { calloutsIn } from '../../model/callout.ts';
import { isRecord, type KubeObject } from '../../model/objects.ts';
import { plainCopy } from '../../model/plain-copy.ts';
import type { Release } from '../../model/release.ts';
import type { Snapshot } from '../../model/snapshot.ts';
import { isHook } from '../ownership/metadata.ts';
import { standingOf } from '../ownership/owners.ts';
import { isDeliveryManager, managersOf } from '../ownership/writers.ts';
import { bundleFieldOf, type ContestedField, childOf, holderOf, nameOfField, type Update } from './contested.ts';
import { markIgnored } from './ignored-differences.ts';
import { withEncodedData } from './merge.ts';
import type { Explanation, Replacement } from './model.ts';
import { modelOfRelease, settingsOfRelease } from './models.ts';

export interface Wipe {
  replacement: Replacement;
  fields: ContestedField[];
}

/** The manifest, with an empty value for each field that it leaves to others: bundles, rules and a Secret's keys. */
function spelledOut(manifest: KubeObject, live: KubeObject): KubeObject {
  const copy = plainCopy(withEncodedData(manifest));
  for (const callout of calloutsIn(copy)) {
    const holder = holderOf(copy, bundleFieldOf(callout).steps);
    if (holder) holder.caBundle ??= '';
  }
  for (const entry of Array.isArray(copy.webhooks) ? copy.webhooks : []) if (isRecord(entry)) entry.rules ??= [];
  if (live.kind !== 'Secret') return copy;
  // From files, the live Secret is as empty as its manifest.
  const keys = Object.keys(isRecord(live.data) ? live.data : {});
  const blanks = Object.fromEntries((keys.length > 0 ? keys : ['tls.crt', 'tls.key']).map((key) => [key, '']));
  return { ...copy, data: { ...blanks, ...(isRecord(copy.data) ? copy.data : {}) } };
}

/** What a replacement takes from the controllers that `contested` knows of. */
export function wipeBy(
  replacement: Replacement,
  update: Update,
  contested: (update: Update) => ContestedField[],
): Wipe | undefined {
  const declared = withEncodedData(update.manifest);
  const wanted = spelledOut(update.manifest, update.live);
  const fields = contested({ ...update, manifest: wanted, wanted }).filter(
    ({ steps, ignored, manager, refusal }) =>
      ignored !== 'always' &&
      refusal !== 'stranded' &&
      !(manager && isDeliveryManager(manager)) &&
      !steps.reduce<unknown>(childOf, declared),
  );
  return fields.length > 0 ? { replacement, fields } : undefined;
}

export function withoutWiped(merged: KubeObject, wipe: Wipe | undefined): KubeObject {
  if (!wipe) return merged;
  const result = plainCopy(merged);
  for (const field of wipe.fields) Reflect.deleteProperty(holderOf(result, field.steps) ?? {}, nameOfField(field));
  return result;
}

/** The API server gave the Job a selector, which a replacement would take away. */
export function refusedReplacement({ setting }: Replacement, manifest: KubeObject): Explanation | undefined {
  if (manifest.kind !== 'Job' || childOf(manifest.spec, 'f:manualSelector')) return undefined;
  return {
    reason: 'settings',
    why: `${setting} replaces a Job without its generated selector, which is immutable; delete the Job first, or do without that setting`,
  };
}

interface Replacer extends Replacement {
  release: Release;
  /** Whether Argo CD first copies this live field into the manifest. */
  keeps: (field: Pick<ContestedField, 'path' | 'steps'>) => boolean;
}

/** The setting with which a live object's release replaces it. */
export function replacerOf(snapshot: Snapshot, live: KubeObject): Replacer | undefined {
  const { state, release } = standingOf(snapshot, live);
  if (!release || state === 'dropped' || state === 'abandoned' || isHook(live)) return undefined;
  const replacement = modelOfRelease(release).replacement?.(live, settingsOfRelease(release));
  const keeps: Replacer['keeps'] = (field) => {
    const owned = { ...field, writer: '', manager: managersOf(live, ...field.steps)[0], certain: true };
    return markIgnored([owned], live, release.policy)[0]?.ignored === 'always';
  };
  return replacement && { ...replacement, release, keeps };
}
