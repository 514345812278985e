// Settles Helm's and Argo CD's messages.
import { helmEventsOf, helmPoliciesOf, hookOf, isRecreated } from '../../analysis/delivery/hooks.ts';
import type { ClueOf } from '../../analysis/messages/clue.ts';
import { isHook } from '../../analysis/ownership/metadata.ts';
import { calloutsOf } from '../../model/callout.ts';
import type { Finding } from '../../model/finding.ts';
import type { Condition } from '../../model/kinds.ts';
import { formatObject, formatRef, isRecord, type KubeObject, type ObjectRef, refOf } from '../../model/objects.ts';
import { listSome } from '../../model/phrases.ts';
import { commandLine, kubectlOn, parts } from '../../model/remedy.ts';
import type { ApiResource } from '../../model/resources.ts';
import type { Snapshot } from '../../model/snapshot.ts';
import { ADD_POLICY, clearingOf } from '../../rules/hook-leftover/live.ts';
import { type RunResult, toFinding } from '../../rules/run.ts';
import { cleared, confirmed, findingsOn, type Resolution, unsettled } from './resolution.ts';
import { type Removal, resolveAbsent } from './resolve-absent.ts';
import { subjectsOf } from './subjects.ts';

interface Application extends KubeObject {
  status?: { conditions?: Condition[]; resources?: Partial<ObjectRef>[] };
}

export function resourceNamed(snapshot: Snapshot, name: string): ApiResource | undefined {
  const [plural = '', ...group] = name.split('.');
  return (
    snapshot.resources.named(group.join('.'), plural) ?? snapshot.resources.all().find(({ kind }) => kind === name)
  );
}

/** For a hook whose release has no callout, and so was not read. */
function leftover(snapshot: Snapshot, object: KubeObject): Finding | undefined {
  const { deletes, events } = hookOf(helmEventsOf(object), 0, helmPoliciesOf(object));
  if (events.length === 0 || isRecreated({ deletes })) return undefined;
  const clearing = clearingOf(object, deletes);
  const removal = parts`${ADD_POLICY} Once Helm has stopped, delete the leftover and try again: ${kubectlOn('delete', refOf(object))}`;
  return toFinding(snapshot, 'hook-leftover', {
    object,
    severity: 'error',
    active: true,
    cause: clearing.cause,
    message: 'This hook is left over from an earlier run, and Helm does not replace it.',
    evidence: [`it runs on ${events.join(', ')}, with the delete policy ${deletes.join(', ')}`],
    remedy: clearing.cause === 'blocking-leftover' ? removal : clearing.remedy,
  });
}

export function resolveExists({ resource, name }: ClueOf<'exists'>, snapshot: Snapshot, run: RunResult): Resolution {
  const what = `why ${resource} "${name}" was there already`;
  const type = resourceNamed(snapshot, resource);
  if (!type) return unsettled(what, `${snapshot.data.cluster} serves no ${resource}`);
  const objects = snapshot.ofKind(type.group, type.kind).filter(({ metadata }) => metadata.name === name);
  const findings = objects.flatMap(
    (object) => findingsOn(run, 'hook-leftover', refOf(object))[0] ?? leftover(snapshot, object) ?? [],
  );
  if (findings.length > 0) return confirmed(findings);
  const unread = snapshot.whyUnread({ kind: type.kind, name });
  if (unread) return unsettled(what, unread);
  const next = parts`If it comes back, the object may be rendered twice: ${commandLine('webhook-doctor', 'lint', '--via', 'helm3', 'CHART')}`;
  if (objects.length === 0) return { ...cleared(`no ${type.kind} of that name exists now`), next };
  const names = listSome(objects.map(formatObject));
  if (objects.some(isHook)) return unsettled(what, `${names} is a hook that its next run replaces`);
  return {
    ...unsettled(what, 'it is rendered twice, or something else made it'),
    ruledOut: [{ rule: 'hook-leftover', why: `${names} ${objects.length > 1 ? 'are no hooks' : 'is no hook'}` }],
    next,
  };
}

export function resolveDuplicate({ object }: ClueOf<'duplicate'>, snapshot: Snapshot): Resolution {
  const { group, kind, namespace = '', name } = object;
  const applications: readonly Application[] = snapshot.ofKind('argoproj.io', 'Application');
  const findings = applications.flatMap(({ metadata, status }) => {
    const warning = status?.conditions?.find(({ message }) =>
      message?.includes(` ${group}/${kind}/${namespace}/${name} appeared `),
    );
    if (!warning) return [];
    return toFinding(snapshot, 'duplicate-resource', {
      object,
      owner: { tool: 'argocd', name: metadata.name, namespace: metadata.namespace },
      severity: 'warning',
      active: true,
      cause: 'last-wins',
      message: 'It is rendered more than once, and Argo CD keeps only the last copy, even where they are hooks.',
      evidence: [`Application ${metadata.name} has the condition ${warning.type}: ${warning.message}`],
      remedy: parts`Render it once, or rename a copy. If the chart is not yours, pass its output through: ${commandLine('webhook-doctor', 'harden', '--via', 'argocd')}`,
    });
  });
  if (findings.length > 0) return confirmed(findings);
  const holder = applications.find(({ status }) =>
    status?.resources?.some(
      (member) => member.kind === kind && member.name === name && (member.namespace ?? '') === namespace,
    ),
  );
  if (holder) return cleared(`Application ${holder.metadata.name} no longer warns of it`);
  const why =
    snapshot.whyUnread({ kind: 'Application' }) ??
    'no Application holds it or warns of it; --argocd-context names the cluster in which they live';
  return unsettled(`which Application renders ${formatRef(object)}`, why);
}

/** Whether a set of managed fields holds the path. Text of the next line may stick to its end. */
function holdsPath(fields: unknown, path: string): boolean {
  const children = Object.entries(isRecord(fields) ? fields : {}).filter(([key]) => key !== '.');
  if (children.length === 0 || path === '') return true;
  return children.some(([key, inner]) => {
    const step = key.startsWith('f:') ? `.${key.slice(2)}` : `[${key.slice(4, -1).replace('":', '=')}]`;
    return path.startsWith(step) && holdsPath(inner, path.slice(step.length));
  });
}

function resolveField(
  clue: ClueOf<'conflict'>,
  snapshot: Snapshot,
  run: RunResult,
  removals: readonly Removal[],
): Resolution {
  const { manager, field, webhook } = clue;
  const objects = [...new Set(subjectsOf(clue, calloutsOf(snapshot)).map(({ source }) => source))];
  if (objects.length === 0) {
    return webhook
      ? resolveAbsent(clue, snapshot, removals)
      : unsettled(
          'which object is contested',
          'the message names no webhook, conversion webhook or APIService of this cluster',
        );
  }
  const findings = objects
    .filter(({ metadata }) =>
      metadata.managedFields?.some((entry) => entry.manager === manager && holdsPath(entry.fieldsV1, field)),
    )
    .map((object) => {
      const [known] = findingsOn(run, 'field-conflict', refOf(object));
      const finding =
        known ??
        toFinding(snapshot, 'field-conflict', {
          object,
          severity: 'error',
          active: true,
          cause: 'upgrade-fails',
          message: `Both its manifest and "${manager}" set ${field}, so a server-side apply fails.`,
          evidence: [`its managedFields give that field to "${manager}"`],
          remedy:
            'Leave the field out of the manifest, or give it the live value. --force-conflicts lets one apply pass, by overwriting the value.',
        });
      // The message proves what the rule alone can only predict.
      return { ...finding, severity: 'error' as const, active: true };
    });
  return findings.length > 0 ? confirmed(findings) : cleared(`"${manager}" no longer manages that field`);
}

/** It has cleared only if each of its conflicts has. */
export function resolveConflict(
  clue: ClueOf<'conflict'>,
  snapshot: Snapshot,
  run: RunResult,
  removals: readonly Removal[],
): Resolution {
  const first = resolveField(clue, snapshot, run, removals);
  const all = [first, ...clue.others.map((other) => resolveField({ ...clue, ...other }, snapshot, run, removals))];
  const findings = all.flatMap((resolution) => resolution.findings);
  if (findings.length > 0) return confirmed(findings);
  const open = all.find(({ state }) => state === 'unknown');
  if (open || all.length >= clue.total) return open ?? first;
  return unsettled('the other conflicts', `the message counts ${clue.total}, and ${all.length} could be read`);
}
