import { isDeepStrictEqual } from 'node:util';
import { backendOf } from '../../analysis/backends/backend.ts';
import { isRolledByHand } from '../../analysis/backends/rollout.ts';
import { servingSecretOf } from '../../analysis/certificates/serving-secret.ts';
import type { Delivery } from '../../analysis/delivery/delivery.ts';
import { runsOn } from '../../analysis/delivery/hooks.ts';
import { modelOf } from '../../analysis/delivery/models.ts';
import { checksumKeysOf, entriesOf, hasReloader } from '../../analysis/delivery/settings.ts';
import { isHook } from '../../analysis/ownership/metadata.ts';
import { standingOf } from '../../analysis/ownership/owners.ts';
import { bundleManagersOf, isDeliveryManager } from '../../analysis/ownership/writers.ts';
import { type Callout, calloutsIn } from '../../model/callout.ts';
import type { Unknown } from '../../model/finding.ts';
import { uniqueBy } from '../../model/groups.ts';
import type { Workload } from '../../model/kinds.ts';
import { formatObject, type KubeObject, keyOf, type Manifest, type ObjectRef, refKey } from '../../model/objects.ts';
import { listSome } from '../../model/phrases.ts';
import { formatRelease, mayBeAfter, type Release } from '../../model/release.ts';
import type { Snapshot } from '../../model/snapshot.ts';
import { chartOf } from '../../model/versions.ts';
import { templateOf } from '../../model/workloads.ts';
import type { Diagnosis, Rule, RuleContext } from '../rule.ts';
import { docs } from './docs.ts';

type Cause = 'half-replaced' | 'empty-lookup' | 'generated';

const USE_ISSUER =
  'Have cert-manager or the controller issue the certificate, or give the chart an existing one through its values.';
const EFFECT = 'until every pod serves the new certificate, the new bundle does not verify it and calls fail';
const BRIEF_EFFECT = 'its pods are replaced along with it, so calls can fail only during that rollout';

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

function rollsWithEachRender(snapshot: Snapshot, { render }: Delivery, callout: Callout): boolean {
  const workloads = backendOf(snapshot, callout)?.workloads ?? [];
  const rolls = (workload: Workload): boolean => {
    const [first, second] = [render.manifests, render.second ?? []].map(
      (manifests) => manifests.findLast(({ object }) => keyOf(object) === keyOf(workload))?.object,
    );
    const differs = first && second && !isDeepStrictEqual(templateOf(first), templateOf(second));
    return !isRolledByHand(workload) && (differs || hasReloader(workload));
  };
  return workloads.length > 0 && workloads.every(rolls);
}

/** Whether the latest upgrade replaced the pods, and seems to have done so for a checksum. */
function wasRolled(snapshot: Snapshot, callout: Callout, { current }: Release): boolean {
  const { workloads = [], pods = [] } = backendOf(snapshot, callout) ?? {};
  return (
    workloads.length > 0 &&
    workloads.every((workload) => checksumKeysOf(workload).length > 0 || hasReloader(workload)) &&
    pods.some(({ metadata }) => mayBeAfter(metadata.creationTimestamp, current))
  );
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
  const { title, isHelm, hasSyncStatus } = modelOf(tool);
  const usesLookup = random.some(({ manifest }) => manifest.usesLookup);
  // A bundle that is kept goes on signing, even if the serving certificate is issued anew.
  const isBundleRenewed = bundle.manifest.keepsCertificate === false;
  const isReused = ({ manifest }: Rendered): boolean =>
    Boolean(isHelm && (isBundleRenewed ? manifest.usesLookup : usesLookup));
  const replaced = random.filter((part) => part.isUpgraded && !isReused(part));
  if (replaced.length === 0) {
    const untested = random.find((part) => part.isUpgraded && part.manifest.isLookupUntested);
    return (
      untested && {
        what: `whether an upgrade keeps the certificate in ${formatObject(untested.manifest.object)}`,
        why: 'the chart calls lookup, and could not be rendered over its own objects',
      }
    );
  }

  const names = (parts: Rendered[]): string => listSome(parts.map(({ manifest }) => formatObject(manifest.object)));
  const kept = random.filter((part) => !replaced.includes(part));
  const ignoresLookup = replaced.some(({ manifest }) => manifest.keepsCertificate === false);
  const evidence = [
    `two renders of the same input differ in the certificates of ${names(random)}`,
    ...(usesLookup && !isHelm
      ? [`the chart reuses its certificate through lookup, which finds nothing under ${title}`]
      : []),
    ...(ignoresLookup
      ? [
          'the chart calls lookup, but with these values it makes a new certificate even where lookup finds the installed one',
        ]
      : []),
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
  const isRolled = isHelm && rollsWithEachRender(snapshot, delivery, callout);
  return {
    ...common,
    severity: isRolled ? 'info' : 'warning',
    cause: usesLookup ? 'empty-lookup' : 'generated',
    message: `${when}.`,
    evidence: [...evidence, isRolled ? BRIEF_EFFECT : EFFECT],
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
    const isRolled = wasRolled(snapshot, callout, release);
    return {
      ...common,
      severity: isRolled ? 'info' : 'warning',
      cause: 'generated',
      message: `Each upgrade of ${formatRelease(release)} replaces its certificate with a new one.`,
      evidence: [minted, isRolled ? BRIEF_EFFECT : EFFECT],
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
