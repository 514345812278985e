import { backendOf } from '../../analysis/backends/backend.ts';
import { servingSecretOf } from '../../analysis/certificates/serving-secret.ts';
import type { Delivery } from '../../analysis/delivery/delivery.ts';
import { runsOn } from '../../analysis/delivery/hooks.ts';
import { modelOf } from '../../analysis/delivery/models.ts';
import { entriesOf } from '../../analysis/delivery/settings.ts';
import { isHook } from '../../analysis/ownership/metadata.ts';
import { standingOf } from '../../analysis/ownership/owners.ts';
import { bundleManagersOf, isDeliveryManager } from '../../analysis/ownership/writers.ts';
import { type Callout, calloutsIn } from '../../model/callout.ts';
import type { Unknown } from '../../model/finding.ts';
import { uniqueBy } from '../../model/groups.ts';
import { formatObject, type KubeObject, keyOf, type Manifest, type ObjectRef, refKey } from '../../model/objects.ts';
import { listSome } from '../../model/phrases.ts';
import { formatRelease } from '../../model/release.ts';
import type { Snapshot } from '../../model/snapshot.ts';
import { chartOf } from '../../model/versions.ts';
import type { Diagnosis, Rule, RuleContext } from '../rule.ts';
import { docs } from './docs.ts';

type Cause = 'half-replaced' | 'empty-lookup' | 'generated';

const USE_ISSUER =
  'Have cert-manager or the controller issue the certificate, or give the chart an existing one through its values.';
const EFFECT = 'until every pod serves the new certificate, the new bundle does not verify it and calls fail';

/** What the last document of this identity that a first install applies holds, in both renders. */
interface Rendered {
  manifest: Manifest;
  differs: boolean;
  isUpgraded: boolean;
}

function certificatesIn(object: KubeObject | undefined): string {
  if (object?.kind !== 'Secret') return JSON.stringify(object && calloutsIn(object).map(({ caBundle }) => caBundle));
  return [...entriesOf(object).values()].filter((text) => text.includes('-----BEGIN CERTIFICATE')).join();
}

function renderedAs({ tool, render }: Delivery, object: KubeObject): Rendered | undefined {
  const model = modelOf(tool);
  const copies = (manifests: readonly Manifest[] = []): Manifest[] =>
    manifests.filter(
      (manifest) =>
        manifest.object.kind === object.kind &&
        keyOf(manifest.object) === keyOf(object) &&
        runsOn(model.roleOf(manifest), 'install'),
    );
  const [manifest, again] = [copies(render.manifests).at(-1), copies(render.second).at(-1)];
  if (!manifest) return undefined;
  const differs = again !== undefined && certificatesIn(manifest.object) !== certificatesIn(again.object);
  return { manifest, differs, isUpgraded: runsOn(model.roleOf(manifest), 'upgrade') };
}

function inRender(snapshot: Snapshot, delivery: Delivery, callout: Callout): Diagnosis<Cause> | Unknown | undefined {
  const { tool, render } = delivery;
  const secret = servingSecretOf(snapshot, callout)?.secret;
  const [bundle, stored] = [renderedAs(delivery, callout.source), secret && renderedAs(delivery, secret)];
  if (!bundle) return undefined;
  if (!render.second) {
    const mayBeMinted = secret && stored && callout.caBundle && (chartOf(secret) ?? chartOf(callout.source));
    if (!mayBeMinted) return undefined;
    return {
      what: `whether each render makes a new certificate in ${formatObject(secret)}`,
      why: 'one render cannot show that; pass the chart itself',
    };
  }
  const random = [bundle, stored].flatMap((part) => (part?.differs ? [part] : []));
  const usesLookup = random.some(({ manifest }) => manifest.usesLookup);
  const replaced = random.filter(({ isUpgraded }) => isUpgraded);
  const { title, isHelm, hasSyncStatus } = modelOf(tool);
  if (replaced.length === 0 || (usesLookup && isHelm)) return undefined;

  const names = (parts: Rendered[]): string => listSome(parts.map(({ manifest }) => formatObject(manifest.object)));
  const kept = random.filter(({ isUpgraded }) => !isUpgraded);
  const evidence = [
    `two renders of the same input differ in the certificates of ${names(random)}`,
    ...(usesLookup ? [`the chart reuses its certificate through lookup, which finds nothing under ${title}`] : []),
  ];
  const common = { object: callout.source, active: false, remedy: USE_ISSUER };
  if (kept.length > 0) {
    const message = `Each upgrade gives ${names(replaced)} a new certificate, while ${names(kept)} keeps the one from the install.`;
    return {
      ...common,
      severity: 'error',
      cause: 'half-replaced',
      message,
      evidence: [...evidence, 'after the first upgrade the bundle no longer signs the serving certificate'],
    };
  }
  const when = hasSyncStatus
    ? 'Each fresh render makes a new certificate, so the Application falls out of sync and each sync replaces it'
    : 'Each upgrade replaces its certificate with a new one';
  return {
    ...common,
    severity: 'warning',
    cause: usesLookup ? 'empty-lookup' : 'generated',
    message: `${when}.`,
    evidence: [...evidence, EFFECT],
  };
}

function inCluster(snapshot: Snapshot, callout: Callout): Diagnosis<Cause> | undefined {
  const { state, release } = standingOf(snapshot, callout.source);
  if (state !== 'held') return undefined;
  const among = (refs: ObjectRef[] | undefined, object: KubeObject | undefined): boolean =>
    object !== undefined && (refs ?? []).some((ref) => refKey(ref) === keyOf(object));
  const common = { object: callout.source, severity: 'warning', active: false, remedy: USE_ISSUER } as const;
  if (among(release.reissued, callout.source)) {
    const minted = `revisions ${release.earlier?.number} and ${release.current?.number} each hold an authority that was made as they were rendered`;
    return {
      ...common,
      cause: 'generated',
      message: `Each upgrade of ${formatRelease(release)} replaces its certificate with a new one.`,
      evidence: [minted, EFFECT],
    };
  }
  const secret = servingSecretOf(snapshot, callout)?.secret;
  const isDelivered = bundleManagersOf(callout).some(isDeliveryManager);
  // Argo CD compares no hook.
  const isUncompared = isHook(callout.source);
  const mayDiffer = isUncompared || among(release.drifting, callout.source);
  if (!secret || !isDelivered || !mayDiffer || !among(release.drifting, secret)) return undefined;
  return {
    ...common,
    cause: 'empty-lookup',
    message: `${formatRelease(release)} seems to render a new certificate each time, which each sync then applies.`,
    evidence: [
      `${isUncompared ? `${formatObject(secret)} is` : `it and ${formatObject(secret)} are both`} out of sync although the latest revision was synced`,
      'no controller writes its caBundle',
      EFFECT,
    ],
  };
}

/** One callout for each object and backend, since those share their certificate. */
function representatives({ snapshot, callouts }: RuleContext): Callout[] {
  const verified = callouts.filter(({ verifiesCertificate }) => verifiesCertificate);
  return uniqueBy(verified, (callout) => `${keyOf(callout.source)} ${backendOf(snapshot, callout)?.target.name}`);
}

export const unstableCertificate: Rule<'unstable-certificate', Cause> = {
  id: 'unstable-certificate',
  docs,
  order: 10,
  suspectFor: { 3: ['unknown-authority'] },
  judgesChange: true,
  *check(context) {
    const { snapshot, delivery } = context;
    for (const callout of representatives(context)) {
      const result = delivery ? inRender(snapshot, delivery, callout) : inCluster(snapshot, callout);
      if (result) yield result;
    }
  },
};
