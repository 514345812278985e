import { type Callout, calloutsIn } from '../model/callout.ts';
import { isClaimedBy, isHook } from '../model/claims.ts';
import type { Finding } from '../model/finding.ts';
import { refKey } from '../model/objects.ts';
import { formatRelease, membersNamed, type Release } from '../model/release.ts';
import { commandLine, kubectlOn } from '../model/shell.ts';
import type { Snapshot } from '../model/snapshot.ts';
import { docs } from './orphaned-webhook.docs.ts';
import { conversionOff, type PlannedCause, plannedOrphans } from './orphaned-webhook.planned.ts';
import { whyItStayed } from './orphaned-webhook.stayed.ts';
import { judgeOrphan, type Orphan } from './orphaned-webhook.verdict.ts';
import { type Diagnosis, defineRule, type Rule } from './rule.ts';
import { outage, probeEvidence } from './symptoms.ts';

type Cause = Orphan['cause'] | PlannedCause;

function messageOf({ cause, release, state }: Orphan): string {
  const owner = release ? formatRelease(release) : 'Its release';
  const lead = {
    dropped: `${owner} no longer holds it, but it is still registered`,
    uninstalled: `${owner} is gone, but left it registered`,
    superseded: `${owner} has taken over its backend and does not hold it, but it is still registered`,
    'backend-gone': 'Its backend is gone and nothing owns it, but it is still registered',
    outdated: 'It is left over from an older chart, and the upgraded backend refuses its path',
  }[cause];
  return `${lead}.${state === 'answering' ? ' For now its backend still answers.' : ''}`;
}

function recordOf(callout: Callout, release: Release | undefined): string[] {
  if (!release || release.state === 'unknown') return [];
  const name = formatRelease(release);
  if (release.state === 'absent') return [`it carries the marks of ${name}, which does not exist`];
  if (release.state === 'uninstalled') return [`${name} was uninstalled`];
  const { current, earlier } = release;
  if (membersNamed(earlier, callout.object).length > 0) {
    return [
      `revision ${earlier?.number} of ${name} held it, and revision ${current?.number} does not, not even as a hook`,
    ];
  }
  if (release.extraneous?.some((ref) => refKey(ref) === refKey(callout.object)) && !isHook(callout.source))
    return [`${name} lists it as requiring pruning`];
  const record =
    current?.number === undefined
      ? 'whose inventory does not list it'
      : `whose revision ${current.number} does not hold it`;
  return [`it carries the marks of ${name}, ${record}`];
}

function remedyOf(snapshot: Snapshot, callout: Callout, { cause, proven, state }: Orphan): string {
  if (callout.type === 'conversion')
    return `Install its controller again, which brings the converter back. ${conversionOff(callout)}`;
  if (!proven) {
    const lead =
      cause === 'dropped' || cause === 'superseded'
        ? 'Make'
        : 'Run the scan again as a user who may read its owner, or make';
    return `${lead} sure by hand that nothing wants it, and then delete it:\n${kubectlOn('delete', callout.object)}`;
  }
  const hasLiveEntries = calloutsIn(callout.source).some((other) => !('cause' in (judgeOrphan(snapshot, other) ?? {})));
  const what = hasLiveEntries ? 'Remove this entry, and keep the others' : 'Delete it';
  const lead =
    state === 'answering' ? `It still enforces its rules. If nobody relies on that: ${what.toLowerCase()}` : what;
  return `${lead}. This keeps a copy that undo restores:\n${commandLine('webhook-doctor', 'fix', hasLiveEntries ? callout.name : callout.object.name)}`;
}

function urgencyOf(snapshot: Snapshot, callout: Callout, { state }: Orphan): Pick<Finding, 'severity' | 'active'> {
  return state === 'failing' ? outage(snapshot, callout) : { severity: 'warning', active: false };
}

function diagnosisOf(snapshot: Snapshot, callout: Callout, orphan: Orphan): Diagnosis<Cause> {
  // A successor that never had it has no record of it, and no reason for keeping it.
  const isStranger = orphan.cause === 'superseded' && !isClaimedBy(callout.source, orphan.release);
  const former = isStranger ? undefined : orphan.release;
  const stayed = isStranger ? undefined : whyItStayed(callout, former);
  return {
    ...urgencyOf(snapshot, callout, orphan),
    callout,
    explains: [callout],
    cause: orphan.cause,
    message: messageOf(orphan),
    evidence: [
      ...recordOf(callout, former),
      ...orphan.evidence,
      ...(stayed ? [`it stayed because ${stayed}`] : []),
      ...probeEvidence(snapshot, callout),
    ],
    remedy: remedyOf(snapshot, callout, orphan),
  };
}

export const orphanedWebhook: Rule<'orphaned-webhook', Cause> = defineRule({
  id: 'orphaned-webhook',
  docs,
  *check(context) {
    const { snapshot, callouts } = context;
    yield* plannedOrphans(context);
    for (const callout of callouts) {
      const verdict = judgeOrphan(snapshot, callout);
      if (verdict) yield 'why' in verdict ? verdict : diagnosisOf(snapshot, callout, verdict);
    }
  },
});
