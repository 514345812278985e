import { DELETE_POLICY_ANNOTATION, EVENTS_OF, hookOf, isDeletedOnSuccess, isRecreated } from '../delivery/hooks.ts';
import { findCondition, type Workload } from '../model/kinds.ts';
import { isDefinition, type KubeObject, refOf } from '../model/objects.ts';
import { formatSpan } from '../model/phrases.ts';
import { formatRelease, type Member, type Release } from '../model/release.ts';
import { commandLine } from '../model/shell.ts';
import { ageOf, type Snapshot } from '../model/snapshot.ts';
import { isPodFinished } from '../model/workloads.ts';
import type { Diagnosis, RuleContext } from './rule.ts';
import { releasesInScope } from './scope.ts';

export type LiveCause = 'blocking-leftover' | 'lasting-hook';

// How long Helm waits for a hook by default.
const HOOK_TIMEOUT_MS = 300_000;

const DISPOSABLE_KINDS = [
  'Job',
  'Pod',
  'ServiceAccount',
  'Role',
  'RoleBinding',
  'ClusterRole',
  'ClusterRoleBinding',
  'ConfigMap',
];

export const ADD_POLICY = `Add before-hook-creation to its ${DELETE_POLICY_ANNOTATION}, as webhook-doctor harden does.`;

/** The cause and remedy for a hook that is in the way. `fix` deletes a `blocking-leftover`, and nothing that may be in use. */
export function clearingOf(object: KubeObject, deletes: string[]): Pick<Diagnosis<LiveCause>, 'cause' | 'remedy'> {
  if (isDefinition(object)) {
    return {
      cause: 'lasting-hook',
      remedy:
        'Helm never replaces a CRD that is a hook. Make it an ordinary template. Do not delete it: that deletes all its objects.',
    };
  }
  if (!isDeletedOnSuccess({ deletes }) && !DISPOSABLE_KINDS.includes(object.kind)) {
    return { cause: 'lasting-hook', remedy: `It is meant to stay, and may be in use. ${ADD_POLICY}` };
  }
  const { kind, name } = refOf(object);
  return {
    cause: 'blocking-leftover',
    remedy: `${ADD_POLICY} This deletes the leftover, and keeps a copy:\n${commandLine('webhook-doctor', 'fix', `${kind}/${name}`)}`,
  };
}

function hasEnded(job: Workload, type: string): boolean {
  return findCondition(job.status?.conditions, type)?.status === 'True';
}

/** A release stays `uninstalling` after a failed hook, so only its Jobs tell whether Helm is still at work. */
function isRunningHooks(snapshot: Snapshot, { state, current }: Release): boolean {
  const tasks = (current?.members ?? []).flatMap(({ object, hook }) => (hook && snapshot.find(object)) || []);
  const isRunning = (task: KubeObject): boolean =>
    task.kind === 'Job'
      ? !hasEnded(task, 'Complete') && !hasEnded(task, 'Failed')
      : task.kind === 'Pod' && !isPodFinished(task);
  return (
    state === 'changing' && tasks.some((task) => isRunning(task) && (ageOf(snapshot, task) ?? 0) <= HOOK_TIMEOUT_MS)
  );
}

function blockedOperations({ applyMethod }: Release, events: string[], live: KubeObject): string[] {
  const hasFailed = live.kind === 'Job' && hasEnded(live, 'Failed');
  // Helm 4 applies over a leftover: always on uninstall, and on upgrade unless the release is client-side.
  const creates = { upgrade: applyMethod !== 'ssa', uninstall: applyMethod === undefined };
  return (['upgrade', 'uninstall'] as const).filter(
    (operation) => (creates[operation] || hasFailed) && EVENTS_OF[operation].some((event) => events.includes(event)),
  );
}

function examine(snapshot: Snapshot, release: Release, { object, hook }: Member): Diagnosis<LiveCause>[] {
  const live = hook && snapshot.find(object);
  if (!hook || !live || live.metadata.deletionTimestamp) return [];
  const { deletes, events } = hookOf(hook.events, 0, hook.deletePolicies);
  const operations = isRecreated({ deletes }) && !isDefinition(live) ? [] : blockedOperations(release, events, live);
  if (operations.length === 0) return [];
  const age = ageOf(snapshot, live);
  return [
    {
      object: live,
      owner: release,
      severity: 'error',
      active: true,
      blocks: operations.map((operation) => `The next ${operation} of ${formatRelease(release)}`),
      message: `This hook is left over from an earlier run, and Helm does not replace it, so the next ${operations.join(' or ')} fails.`,
      evidence: [
        `it runs on ${events.join(', ')}, with the delete policy ${deletes.join(', ')}`,
        ...(age === undefined ? [] : [`it has existed for ${formatSpan(age)}`]),
        `the release is ${release.detail}`,
      ],
      ...clearingOf(live, deletes),
    },
  ];
}

/** The hooks of live Helm releases that exist, and that the next run will trip over. */
export function blockingLeftovers(context: RuleContext): Diagnosis<LiveCause>[] {
  const { snapshot } = context;
  return releasesInScope(context)
    .filter(({ tool, state }) => (tool === 'helm' || tool === 'flux-helm') && state !== 'uninstalled')
    .filter((release) => !isRunningHooks(snapshot, release))
    .flatMap((release) => (release.current?.members ?? []).flatMap((member) => examine(snapshot, release, member)));
}
