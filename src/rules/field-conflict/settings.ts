// What a tool's own settings do: a replacement wipes what others have filled in, and some settings exclude each other.
import { decodeCertificates } from '../../analysis/certificates/x509.ts';
import { unmodelledSettings } from '../../analysis/delivery/caveats.ts';
import { bundleFieldOf, isBundle, nameOfField } from '../../analysis/delivery/contested.ts';
import { modelOfRelease, settingsOfRelease } from '../../analysis/delivery/models.ts';
import { replacerOf, type Wipe } from '../../analysis/delivery/replacement.ts';
import type { Change } from '../../analysis/delivery/transition.ts';
import { standingOf } from '../../analysis/ownership/owners.ts';
import { bundleFillerOf } from '../../analysis/ownership/writers.ts';
import type { Callout } from '../../model/callout.ts';
import type { Unknown } from '../../model/finding.ts';
import { groupBy, uniqueBy } from '../../model/groups.ts';
import { formatObject, formatRef, type KubeObject, keyOf } from '../../model/objects.ts';
import { firstLines, listSome } from '../../model/phrases.ts';
import { formatRelease } from '../../model/release.ts';
import type { Snapshot } from '../../model/snapshot.ts';
import type { Diagnosis } from '../rule.ts';

export type SettingCause = 'replaced' | 'settings-refused';

const MAX_LISTED = 6;

function wiped(object: KubeObject, { replacement, fields }: Wipe): Diagnosis<SettingCause> {
  const { setting, occasion, instead } = replacement;
  const names = listSome([...new Set(fields.map(nameOfField))]);
  const harm = fields.some(isBundle) ? ' Calls fail until the bundle is filled in again.' : '';
  return {
    object,
    variant: 'replaced',
    severity: 'warning',
    active: false,
    cause: 'replaced',
    message: `Every ${occasion} replaces it whole and wipes its ${names}, because of ${setting}.${harm}`,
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

function replacedIn(snapshot: Snapshot, live: KubeObject, filled: Callout[]): Diagnosis<SettingCause>[] {
  // A bundle that is gone already is the finding of ca-bundle-invalid.
  const atRisk = filled.flatMap((callout) => {
    const replacement = decodeCertificates(callout.caBundle).length > 0 && replacerOf(snapshot, callout);
    const writer = bundleFillerOf(snapshot, callout)?.description ?? '';
    return replacement ? [{ replacement, field: { ...bundleFieldOf(callout), writer, certain: true } }] : [];
  });
  const exposed = atRisk.filter(({ replacement }) => !replacement.keepsBundle);
  const shown = exposed.length > 0 ? exposed : atRisk;
  const replacement = shown[0]?.replacement;
  if (!replacement) return [];
  const diagnosis = wiped(live, { replacement, fields: shown.map(({ field }) => field) });
  if (exposed.length > 0) return [diagnosis];
  const message = `Every sync replaces it whole, because of ${replacement.setting}. Only RespectIgnoreDifferences=true keeps its caBundle, so a sync that is started without that option wipes it.`;
  return [{ ...diagnosis, severity: 'info', message }];
}

/** What is left out of the model matters to a scan only where a delivery meets a bundle that another writer fills. */
function doubtsAbout(snapshot: Snapshot, live: KubeObject): Unknown[] {
  const { release } = standingOf(snapshot, live);
  if (!release) return [];
  return unmodelledSettings(modelOfRelease(release), settingsOfRelease(release), [live]).map(({ what, why }) => ({
    what: `${what} on ${formatObject(live)}, in ${formatRelease(release)}`,
    why,
  }));
}

export function settingsInCluster(
  snapshot: Snapshot,
  callouts: readonly Callout[],
): (Diagnosis<SettingCause> | Unknown)[] {
  const filled = callouts.filter((callout) => callout.verifiesCertificate && bundleFillerOf(snapshot, callout));
  return [...groupBy(filled, ({ source }) => keyOf(source)).values()].flatMap((group) => {
    const live = group[0]?.source;
    return live ? [...replacedIn(snapshot, live, group), ...doubtsAbout(snapshot, live)] : [];
  });
}
