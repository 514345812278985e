import { absencesLoggedBy, isAbsent } from '../../analysis/backends/logged-absence.ts';
import { imageSkewOf } from '../../analysis/delivery/image-skew.ts';
import { modelOfRelease } from '../../analysis/delivery/models.ts';
import { ownerOf } from '../../analysis/ownership/owners.ts';
import { CONFIGURATION_GROUP, isAdmission } from '../../model/callout.ts';
import type { Unknown } from '../../model/finding.ts';
import { formatObject, formatRef, type ObjectRef, refKey } from '../../model/objects.ts';
import { count } from '../../model/phrases.ts';
import { formatRelease, type Member, POD_LOG, type Release } from '../../model/release.ts';
import { commandLine, parts, type Remedy } from '../../model/remedy.ts';
import type { Snapshot } from '../../model/snapshot.ts';
import { workloadsOf } from '../../model/workloads.ts';
import type { Diagnosis, Rule, RuleContext } from '../rule.ts';
import { isInScope, releasesInScope } from '../scope.ts';
import { docs } from './docs.ts';
import { missingFromManifests } from './manifests.ts';

type Cause = 'deleted' | 'sought' | 'not-delivered';

/** A hook is meant to be there if it ran and no policy removed it. */
function isExpected({ object, hook, skipped }: Member, release: Release): boolean {
  if (skipped) return false;
  if (object.group !== CONFIGURATION_GROUP || !object.kind.endsWith('WebhookConfiguration')) return false;
  const isKept = hook?.lastRun === 'Succeeded' && !hook.deletePolicies.includes('hook-succeeded');
  return !hook || (isKept && !modelOfRelease(release).mayLeaveHooks);
}

function restoration(release: Release): Remedy {
  const { redeliver, isHelmCli } = modelOfRelease(release);
  if (!redeliver) return 'OLM registers it again by itself.';
  const how = isHelmCli ? 'Upgrade the release, or apply its current revision again' : 'Deliver it again';
  return parts`If it was deleted to get past an outage, make sure that its backend is healthy first. ${how}: ${commandLine(...redeliver(release))}`;
}

function missingFrom(snapshot: Snapshot, release: Release): (Diagnosis<Cause> & { object: ObjectRef })[] {
  if (release.state !== 'deployed') return [];
  const { current, awaitsSync } = release;
  const revision = current?.number === undefined ? 'its inventory' : `its revision ${current.number}`;
  return (current?.members ?? [])
    .filter((member) => isExpected(member, release) && isAbsent(snapshot, member.object))
    .map(({ object, hook }) => ({
      object,
      owner: release,
      severity: awaitsSync ? 'warning' : 'error',
      active: !awaitsSync,
      cause: 'deleted',
      message: `${formatRelease(release)} holds it, but it does not exist, so requests are admitted without it.`,
      evidence: [
        `${revision} lists it${hook ? ' as a hook that ran' : ''}`,
        ...(awaitsSync ? ['a sync is pending'] : []),
      ],
      remedy: restoration(release),
    }));
}

function* soughtInLogs(context: RuleContext, reported: Set<string>): Iterable<Diagnosis<Cause>> {
  const { snapshot } = context;
  if (!snapshot.data.loggedAbsences?.length) return;
  for (const workload of workloadsOf(snapshot).filter(({ metadata }) => isInScope(context, metadata.namespace))) {
    for (const { pod, configuration } of absencesLoggedBy(snapshot, workload)) {
      if (reported.has(refKey(configuration))) continue;
      const skew = imageSkewOf(snapshot, workload);
      const isSkewed = skew !== undefined && !skew.doubtful;
      yield {
        object: configuration,
        owner: ownerOf(snapshot, workload),
        severity: 'warning',
        active: true,
        cause: 'sought',
        message: `${formatObject(workload)} looks for it, but it does not exist.`,
        evidence: [
          `the log of ${formatRef(pod)} says that it was not found`,
          ...(isSkewed ? [`it runs ${skew.image} under a chart for ${skew.appVersion}`] : []),
        ],
        remedy: isSkewed
          ? 'Run the image that belongs to the chart. Creating the configuration would only hide the mismatch.'
          : 'If the chart can deliver it, turn that on. Otherwise the image is from another version than the chart: check its digest as well as its tag.',
      };
    }
  }
}

function unreadLogs(context: RuleContext): Unknown[] {
  const gaps = context.snapshot.data.gaps.filter(
    ({ kind, namespace }) => kind === POD_LOG && isInScope(context, namespace),
  );
  const [gap] = gaps;
  if (!gap || !context.callouts.some(isAdmission)) return [];
  return [
    { what: `whether the log of ${count(gaps.length, 'backend pod')} asks for a missing configuration`, why: gap.why },
  ];
}

export const webhookMissing: Rule<'webhook-missing', Cause> = {
  id: 'webhook-missing',
  culprit: 'release',
  docs,
  order: 15,
  suspectFor: { 1: ['missing'] },
  *check(context) {
    const { snapshot } = context;
    if (!snapshot.isLive) return yield* missingFromManifests(context);
    const deleted = releasesInScope(context).flatMap((release) => missingFrom(snapshot, release));
    yield* deleted;
    yield* soughtInLogs(context, new Set(deleted.map(({ object }) => refKey(object))));
    yield* unreadLogs(context);
  },
};
