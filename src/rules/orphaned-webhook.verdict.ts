import { helmEventsOf } from '../delivery/hooks.ts';
import { type Backend, backendOf } from '../model/backend.ts';
import { type Callout, probeOf } from '../model/callout.ts';
import { isClaimedBy, isHook, trackingIdOf } from '../model/claims.ts';
import type { Unknown } from '../model/finding.ts';
import type { Workload } from '../model/kinds.ts';
import { formatObject, formatRef, refOf } from '../model/objects.ts';
import { keeperOf, releasesOf, type Standing, standingOf } from '../model/owners.ts';
import { formatSpan } from '../model/phrases.ts';
import type { CalloutState } from '../model/probe-result.ts';
import {
  formatRelease,
  helmReleasesIn,
  mayBeAfter,
  mayBeBefore,
  membersNamed,
  type Release,
} from '../model/release.ts';
import { registrarOf, ruleKeeperOf } from '../model/reverters.ts';
import { ageOf, type Snapshot } from '../model/snapshot.ts';
import { labelGap } from '../model/versions.ts';
import { desiredPods, workloadsOf } from '../model/workloads.ts';
import { type Absence, absenceOf } from './orphaned-webhook.absence.ts';
import { isAnswering, refusesPath } from './symptoms.ts';

/** Twice what Helm gives an install by default. A younger registration may still be waiting for its backend. */
const INSTALL_GRACE_MS = 10 * 60_000;

export interface Orphan {
  /**
   * `dropped`: its release is deployed without it. `uninstalled`: its release is gone.
   * `backend-gone`: it has neither a backend nor an owner. `outdated`: it is from an older chart than the backend that refuses it.
   * `superseded`: only Helm's record holds it, and a reconciler has taken over its backend.
   */
  cause: 'dropped' | 'uninstalled' | 'backend-gone' | 'outdated' | 'superseded';
  /** Nothing that could speak for it went unread. Only then may it be deleted. */
  proven: boolean;
  /** `failing` also where it was not probed but its backend is gone. */
  state: CalloutState;
  release?: Release;
  evidence: string[];
}

/** A CRD is often rendered for the chart's default namespace, while the Service goes to the release's. */
function isMisdirected(snapshot: Snapshot, { type }: Callout, { target }: Backend): boolean {
  return (
    type === 'conversion' &&
    snapshot
      .all('Service')
      .some(({ metadata }) => metadata.name === target.name && metadata.namespace !== target.namespace)
  );
}

function isBeingDelivered(snapshot: Snapshot, { target, workloads }: Backend): boolean {
  const own = workloads.flatMap((workload) => standingOf(snapshot, workload).release ?? []);
  const beside =
    workloads.length > 0
      ? []
      : releasesOf(snapshot).filter((release) => (release.storage ?? release).namespace === target.namespace);
  return [...own, ...beside].some(({ state }) => state === 'changing');
}

/** An operator may register a webhook for a backend elsewhere. Field managers are named after their programs. */
function hasRunningRegistrar(snapshot: Snapshot, callout: Callout): boolean {
  const registrar = registrarOf(callout);
  return workloadsOf(snapshot).some(
    ({ metadata: { name }, status }) =>
      registrar && `${name}-`.startsWith(`${registrar}-`) && (status?.readyReplicas || status?.numberReady),
  );
}

/** Helm creates a post-install hook after the Service, so it cannot be waiting for one. */
function cameAfterBackend({ source }: Callout): boolean {
  const isHelms = source.metadata.managedFields?.some(({ manager }) => manager === 'helm') ?? false;
  const events = helmEventsOf(source);
  return isHelms && events.length > 0 && events.every((event) => event.startsWith('post-'));
}

function withoutBackend(
  snapshot: Snapshot,
  callout: Callout,
  { target }: Backend,
  standing: Standing,
  absence: Absence,
): Orphan | undefined {
  const { release } = standing;
  const found = { state: 'failing', release, proven: true, evidence: [absence.evidence] } satisfies Partial<Orphan>;
  if (release?.state === 'failed' || hasRunningRegistrar(snapshot, callout)) return undefined;
  if (release) return { ...found, cause: standing.state === 'dropped' ? 'dropped' : 'uninstalled' };
  const age = ageOf(snapshot, callout.source);
  const isSettled = absence.withNamespace || (age ?? 0) >= INSTALL_GRACE_MS || cameAfterBackend(callout);
  if (!isSettled) return undefined;
  const unread = absence.withNamespace ? undefined : snapshot.whyUnread(helmReleasesIn(target.namespace));
  const unowned = unread
    ? `nothing claims it, but the Helm releases in ${target.namespace} are unknown: ${unread}`
    : 'no release or controller claims it';
  if (unread && isHook(callout.source)) return undefined;
  const since = age !== undefined && age >= 0 ? [`it was created ${formatSpan(age)} ago`] : [];
  return { ...found, cause: 'backend-gone', proven: !unread, evidence: [absence.evidence, unowned, ...since] };
}

function outdatedBy(callout: Callout, { workloads }: Backend): string | undefined {
  for (const workload of workloads) {
    const gap = labelGap(callout.source, workload);
    if (gap && gap.order < 0) return `it is labelled ${gap.first}, and ${formatObject(workload)} ${gap.second}`;
  }
  return undefined;
}

/** A chart may hand a configuration over to its controller, which then goes on writing it. */
function isAdopted(callout: Callout, { current }: Release): boolean {
  const keeper = ruleKeeperOf(callout);
  return (callout.source.metadata.managedFields ?? []).some(
    ({ manager, time }) => manager === keeper && mayBeAfter(time, current),
  );
}

/** Marks travel with a copy, and a revision cannot have dropped what did not exist yet. */
function mayBeCopy({ source, object }: Callout, { current, earlier }: Release): boolean {
  return mayBeAfter(source.metadata.creationTimestamp, current) && membersNamed(earlier, object).length === 0;
}

function withBackend(
  snapshot: Snapshot,
  callout: Callout,
  backend: Backend | undefined,
  standing: Standing,
): Orphan | undefined {
  const { release } = standing;
  const state = probeOf(snapshot, callout)?.state ?? 'unknown';
  const older = backend && outdatedBy(callout, backend);
  const found = { state, release, proven: true, evidence: older ? [older] : [] };
  const isRefused = refusesPath(snapshot, callout);
  // A controller may copy its own labels to what it registers, but not a tracking id that names that object.
  const isRegistered = !isRefused && registrarOf(callout) !== undefined && !trackingIdOf(callout.source);
  if (standing.state === 'dropped' && !isRegistered) {
    const isPremature =
      !isRefused &&
      (standing.release.awaitsSync || standing.release.state === 'failed' || isAdopted(callout, standing.release));
    // A Kustomization that fails halfway keeps its old inventory, without what it has just added.
    const mayBeNew = !older && standing.release.tool === 'flux-kustomize' && standing.release.state === 'failed';
    if (isPremature || mayBeNew) return undefined;
    if (isRefused || older || !mayBeCopy(callout, standing.release)) return { ...found, cause: 'dropped' };
    const doubt = 'it was created after that revision, so it may be a copy that someone wants';
    return { ...found, cause: 'dropped', proven: false, evidence: [doubt] };
  }
  if (standing.state === 'abandoned' && !isRegistered) {
    // A backend that runs on under the same marks suggests a record that is kept elsewhere, or was lost.
    const isSucceeded = backend?.workloads.some((workload) => standingOf(snapshot, workload).state === 'held');
    if (standing.release.state === 'uninstalled' || (isSucceeded && isRefused))
      return { ...found, cause: 'uninstalled' };
  }
  if (!older || !isRefused) return undefined;
  const doubt =
    standing.state === 'unread' ? [`${formatRelease(standing.release)} is unknown: ${standing.release.detail}`] : [];
  return { ...found, cause: 'outdated', proven: doubt.length === 0, evidence: [older, ...doubt] };
}

/** The reconciler that now delivers a workload which Helm's record lists too. */
function successorFor(snapshot: Snapshot, workload: Workload, { current }: Release): Release | undefined {
  const { state, release } = standingOf(snapshot, workload);
  if (state !== 'held' || release.tool === 'helm' || membersNamed(current, refOf(workload)).length === 0)
    return undefined;
  const writes = (workload.metadata.managedFields ?? []).filter(({ manager = '' }) =>
    /^(argocd|kustomize-controller)/.test(manager),
  );
  const hasHelmRunSince = writes.length > 0 && writes.every(({ time }) => mayBeBefore(time, current));
  return release.state === 'deployed' && !release.awaitsSync && !hasHelmRunSince ? release : undefined;
}

/** Nobody uninstalls a Helm release on moving it to a reconciler. Its record still speaks for the object, so this is no proof. */
function superseded(snapshot: Snapshot, callout: Callout, helm: Release): Orphan | undefined {
  const { source, type } = callout;
  const backend = backendOf(snapshot, callout);
  if (helm.tool !== 'helm' || helm.state === 'changing' || type === 'conversion' || !backend) return undefined;
  const running = backend.workloads.filter((workload) => desiredPods(workload) !== 0);
  const [release] = running.flatMap((workload) => successorFor(snapshot, workload, helm) ?? []);
  if (!release || (release.hooksUnknown && isHook(source))) return undefined;
  const older = outdatedBy(callout, backend);
  // Without one of these signs, the two may share the work on purpose.
  const wasDropped = isClaimedBy(source, release) && !isAdopted(callout, helm);
  if (!wasDropped && !refusesPath(snapshot, callout)) return undefined;
  const doubt = `${formatRelease(helm)} still lists it, but that record seems to be from before the move`;
  const state = probeOf(snapshot, callout)?.state ?? 'unknown';
  return { cause: 'superseded', proven: false, state, release, evidence: [doubt, ...(older ? [older] : [])] };
}

/** Whether a live callout is an orphan. Undefined where it is wanted, or where nothing suggests otherwise. */
export function judgeOrphan(snapshot: Snapshot, callout: Callout): Orphan | Unknown | undefined {
  if (!snapshot.isLive || keeperOf(callout.source)) return undefined;
  const standing = standingOf(snapshot, callout.source);
  if (standing.state === 'held') return superseded(snapshot, callout, standing.release);
  if (standing.state === 'changing') return undefined;
  const backend = backendOf(snapshot, callout);
  const isScaledDown = backend?.workloads.length && backend.workloads.every((workload) => desiredPods(workload) === 0);
  if (backend && (isScaledDown || isBeingDelivered(snapshot, backend) || isMisdirected(snapshot, callout, backend)))
    return undefined;
  const absence = backend && !isAnswering(snapshot, callout) ? absenceOf(snapshot, callout, backend) : undefined;
  if (backend && absence && standing.state !== 'unread')
    return withoutBackend(snapshot, callout, backend, standing, absence);
  // A CRD stays for the sake of its objects, and needs its converter for as long as one is there.
  const verdict = callout.type === 'conversion' ? undefined : withBackend(snapshot, callout, backend, standing);
  if (verdict || standing.state !== 'unread') return verdict;
  // A dump holds no release, and saying so for each healthy webhook would bury what matters.
  if (snapshot.data.origin === 'dump' && !absence) return undefined;
  return {
    what: `whether ${formatRelease(standing.release)} still wants ${formatRef(callout.object)}`,
    why: standing.release.detail,
  };
}
