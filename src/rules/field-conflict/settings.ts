// What a tool's own settings do: a replacement wipes what others have filled in, and some settings exclude each other.
import { decodeCertificates } from '../../analysis/certificates/x509.ts';
import { unmodelledSettings } from '../../analysis/delivery/caveats.ts';
import { bundleFieldOf, type ContestedField, fieldAt } from '../../analysis/delivery/contested.ts';
import { modelOfRelease, settingsOfRelease } from '../../analysis/delivery/models.ts';
import { replacerOf, type Wipe } from '../../analysis/delivery/replacement.ts';
import type { Change } from '../../analysis/delivery/transition.ts';
import { standingOf } from '../../analysis/ownership/owners.ts';
import { isTlsKey } from '../../analysis/ownership/secret-keys.ts';
import { bundleFillerOf, isController, managersOf } from '../../analysis/ownership/writers.ts';
import { calloutsIn } from '../../model/callout.ts';
import type { Unknown } from '../../model/finding.ts';
import { groupBy, uniqueBy } from '../../model/groups.ts';
import { formatRef, isRecord, type KubeObject } from '../../model/objects.ts';
import { firstLines, listSome } from '../../model/phrases.ts';
import { formatRelease } from '../../model/release.ts';
import type { Snapshot } from '../../model/snapshot.ts';
import type { Diagnosis } from '../rule.ts';
import { carriesCalls, namesOf } from './wording.ts';

export type SettingCause = 'replaced' | 'settings-refused';

const MAX_LISTED = 6;

function wiped(object: KubeObject, { replacement, fields }: Wipe): Diagnosis<SettingCause> {
  const { setting, occasion, instead } = replacement;
  const harm = fields.some(carriesCalls) ? ' Calls fail until that is filled in again.' : '';
  return {
    object,
    variant: 'replaced',
    severity: 'warning',
    active: false,
    cause: 'replaced',
    message: `Every ${occasion} replaces it whole and wipes its ${namesOf(fields)}, because of ${setting}.${harm}`,
    evidence: firstLines(
      fields.map(({ path, writer }) => `${path} is filled in by ${writer}`),
      MAX_LISTED,
    ),
    remedy: instead,
  };
}

/** One finding for each reason, however many objects it stops. */
function refusals(changes: readonly Change[]): Diagnosis<SettingCause>[] {
  const refused = uniqueBy(
    changes.filter(({ reason }) => reason === 'settings'),
    ({ object }) => formatRef(object),
  );
  return [...groupBy(refused, ({ why }) => why)].flatMap(([why, group]) =>
    group.slice(0, 1).map(
      ({ manifest: { object, location } }): Diagnosis<SettingCause> => ({
        object,
        location,
        variant: 'settings',
        culprit: 'object',
        severity: 'error',
        active: false,
        cause: 'settings-refused',
        message: `The delivery fails with these settings: ${why}.`,
        evidence: [`it stops ${listSome(group.map((change) => formatRef(change.object)))}`],
        remedy: 'Change the settings, and check again with the new ones.',
      }),
    ),
  );
}

export function settingsInDelivery(changes: readonly Change[]): Diagnosis<SettingCause>[] {
  const wipes = changes.flatMap(({ manifest: { object, location }, wipe }) =>
    wipe ? [{ ...wiped(object, wipe), location }] : [],
  );
  return [...refusals(changes), ...wipes];
}

/** The bundles, and the keys of a Secret, that a controller has filled in. A lost bundle is ca-bundle-invalid's finding. */
function filledIn(snapshot: Snapshot, live: KubeObject): ContestedField[] {
  const bundles = calloutsIn(live).flatMap((callout) => {
    const isIntact = callout.verifiesCertificate && decodeCertificates(callout.caBundle).length > 0;
    const filler = isIntact && bundleFillerOf(snapshot, callout);
    return filler ? [{ ...bundleFieldOf(callout), writer: filler.description, certain: true }] : [];
  });
  const keys = Object.keys(live.kind === 'Secret' && isRecord(live.data) ? live.data : {}).filter(isTlsKey);
  const certificates = keys.flatMap((key) => {
    const field = fieldAt(['f:data', `f:${key}`]);
    const manager = managersOf(live, ...field.steps).find((name) => isController(snapshot, name));
    return manager ? [{ ...field, writer: `the field manager "${manager}"`, certain: true }] : [];
  });
  return [...bundles, ...certificates];
}

function replacedIn(snapshot: Snapshot, live: KubeObject, fields: ContestedField[]): Diagnosis<SettingCause>[] {
  const replacement = replacerOf(snapshot, live);
  if (!replacement) return [];
  const exposed = fields.filter((field) => !replacement.keeps(field));
  if (exposed.length > 0) return [wiped(live, { replacement, fields: exposed })];
  const message = `Every sync replaces it whole, because of ${replacement.setting}. Only RespectIgnoreDifferences=true keeps its ${namesOf(fields)}, so a sync that is started without that option wipes it.`;
  return [{ ...wiped(live, { replacement, fields }), severity: 'info', message }];
}

function doubtsAbout(snapshot: Snapshot, live: KubeObject): Unknown[] {
  const { release } = standingOf(snapshot, live);
  if (!release) return [];
  return unmodelledSettings(modelOfRelease(release), settingsOfRelease(release), [live]).map(({ what, why }) => ({
    what: `${what} on what is filled in for ${formatRelease(release)}`,
    why,
  }));
}

/** A setting matters to a scan only where a delivery meets a field that another writer fills. */
export function settingsInCluster(
  snapshot: Snapshot,
  objects: Iterable<KubeObject>,
): (Diagnosis<SettingCause> | Unknown)[] {
  const filled = [...objects]
    .map((live) => ({ live, fields: filledIn(snapshot, live) }))
    .filter(({ fields }) => fields.length > 0);
  const doubts = filled.flatMap(({ live }) => doubtsAbout(snapshot, live));
  return [
    ...filled.flatMap(({ live, fields }) => replacedIn(snapshot, live, fields)),
    ...uniqueBy(doubts, ({ what }) => what),
  ];
}
