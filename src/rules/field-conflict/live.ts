import { decodeCertificates } from '../../analysis/certificates/x509.ts';
import { bundleFieldOf, type ContestedField, contestedByManagers } from '../../analysis/delivery/contested.ts';
import { isPatchedTwoWay } from '../../analysis/delivery/helm.ts';
import { markIgnored } from '../../analysis/delivery/ignored-differences.ts';
import { applyOver } from '../../analysis/delivery/merge.ts';
import type { DeliveryModel } from '../../analysis/delivery/model.ts';
import { isManagerWith, modelOf, modelOfRelease } from '../../analysis/delivery/models.ts';
import { standingOf } from '../../analysis/ownership/owners.ts';
import { optsOut } from '../../analysis/ownership/reverters.ts';
import { bundleFillerOf, bundleManagersOf, isDeliveryManager } from '../../analysis/ownership/writers.ts';
import { calloutsIn, calloutsOf } from '../../model/callout.ts';
import type { Unknown } from '../../model/finding.ts';
import type { Secret } from '../../model/kinds.ts';
import { lastAppliedOf } from '../../model/last-applied.ts';
import { formatObject, type KubeObject, keyOf, refKey, refOf } from '../../model/objects.ts';
import { membersNamed, type Release } from '../../model/release.ts';
import type { Snapshot } from '../../model/snapshot.ts';

function mergerOf(release: Release | undefined): DeliveryModel {
  const model = release ? modelOfRelease(release) : modelOf('kubectl');
  return release?.applyMethod === 'ssa' ? model : (model.withoutConflicts ?? model);
}

/** Server-side apply leaves no copy of the manifest, so the sign is a placeholder that the reconciler has just put back. */
function foughtOver(snapshot: Snapshot, live: KubeObject): ContestedField[] {
  return calloutsIn(live).flatMap((callout) => {
    const filler = bundleFillerOf(snapshot, callout);
    const isHeld = bundleManagersOf(callout).some((manager) => isManagerWith('reconciles', manager));
    const isOverwritten = isHeld && decodeCertificates(callout.caBundle).length === 0;
    if (!filler || !isOverwritten || optsOut(live)) return [];
    return [{ ...bundleFieldOf(callout), writer: filler.description, certain: true }];
  });
}

/** The registrations, and the Secrets that were read with their backends. */
export function contestableIn(snapshot: Snapshot): KubeObject[] {
  return [...new Set(calloutsOf(snapshot).map(({ source }) => source)), ...snapshot.all('Secret')];
}

/** A private key is read as an empty value, which must not pass for the manifest's. */
function withKeysFilled(live: Secret): KubeObject {
  const keys = live.privateKeyNames?.map((key) => [key, 'withheld']);
  return keys ? { ...live, data: { ...live.data, ...Object.fromEntries(keys) } } : live;
}

/** The fields of other writers that an object's manifest sets otherwise. Undefined where that is not known. */
export function overwrittenIn(snapshot: Snapshot, live: KubeObject): ContestedField[] | undefined {
  if (snapshot.data.derived) return snapshot.data.derived.overwritten[keyOf(live)];
  const { release } = standingOf(snapshot, live);
  const model = mergerOf(release);
  const member = membersNamed(release?.current, refOf(live)).find(({ hook }) => !hook);
  const wanted = member?.declared ?? (model.keepsLastApplied ? lastAppliedOf(live) : undefined);
  if (!wanted) return undefined;
  const isServerSide = model.withoutConflicts !== undefined;
  const update = {
    live: withKeysFilled(live),
    manifest: wanted,
    wanted: isServerSide || live.kind === 'Secret' ? wanted : applyOver(live, wanted, wanted),
    model,
    merging: isServerSide ? 'server-side' : 'client-side',
  } as const;
  const isRival = (manager: string): boolean =>
    isServerSide ? !model.fieldManager.test(manager) : !isDeliveryManager(manager);
  // This manifest has been applied, so it has left nothing behind.
  return contestedByManagers(update, isRival, snapshot.data.kubeVersion).filter(
    ({ refusal }) => refusal !== 'stranded',
  );
}

/** The fields of a live object that its next delivery will take from another writer, or stop at. */
export function contestedInCluster(
  snapshot: Snapshot,
  live: KubeObject,
): { model: DeliveryModel; fields: ContestedField[] } {
  const { state, release } = standingOf(snapshot, live);
  const model = mergerOf(release);
  const member = membersNamed(release?.current, refOf(live)).find(({ hook }) => !hook);
  const isDelivered = state === 'unowned' || member !== undefined;
  const fields = overwrittenIn(snapshot, live);
  // A placeholder that has just been put back equals the manifest, so being synced says nothing there.
  if (member && !fields) return { model, fields: markIgnored(foughtOver(snapshot, live), live, release?.policy) };
  const isTwoWay = model.isHelm && release?.applyMethod !== 'ssa' && isPatchedTwoWay(live);
  if (!isDelivered || !fields || isTwoWay) return { model, fields: [] };
  const isSynced = release?.drifting?.every((ref) => refKey(ref) !== keyOf(live));
  return { model, fields: markIgnored(fields, live, release?.policy, isSynced) };
}

/** Under server-side apply, an Application shows that a filled-in object differs from its manifest, but not where. */
export function unexplainedDrift(snapshot: Snapshot, live: KubeObject): Unknown | undefined {
  const { release } = standingOf(snapshot, live);
  const isFilled = calloutsIn(live).some((callout) => bundleFillerOf(snapshot, callout));
  if (!isFilled || lastAppliedOf(live) || !release?.drifting?.some((ref) => refKey(ref) === keyOf(live)))
    return undefined;
  return {
    what: `whether each sync overwrites the caBundle of ${formatObject(live)}`,
    why: 'it stays OutOfSync, and server-side apply keeps no copy of its manifest; "plan --release" with the manifests tells',
  };
}
