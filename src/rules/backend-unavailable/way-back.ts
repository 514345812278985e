import { matchWebhook } from '../../analysis/admission/match.ts';
import { type AdmissionRequest, requestFor } from '../../analysis/admission/request.ts';
import type { Backend } from '../../analysis/backends/backend.ts';
import { deadlocksOf } from '../../analysis/restart/deadlocks.ts';
import { type AdmissionCallout, webhooksOf } from '../../model/callout.ts';
import { FAIL_OPEN_FLAG } from '../../model/fail-open.ts';
import type { Workload } from '../../model/kinds.ts';
import { commandLine, type Remedy } from '../../model/remedy.ts';
import type { Snapshot } from '../../model/snapshot.ts';
import { templateOf } from '../../model/workloads.ts';

/** What editing or scaling a workload sends, its controller's share included. */
function changesTo(snapshot: Snapshot, workload: Workload): AdmissionRequest[] {
  const { kind, metadata } = workload;
  const labels = templateOf(workload).metadata?.labels;
  const replicaSet = { ...workload, kind: 'ReplicaSet', metadata: { ...metadata, labels } };
  return [
    requestFor(workload, 'UPDATE', snapshot),
    ...(kind === 'DaemonSet' ? [] : [requestFor(workload, 'UPDATE', snapshot, { subresource: 'scale' })]),
    ...(kind === 'Deployment' ? (['CREATE', 'UPDATE'] as const) : []).map((operation) =>
      requestFor(replicaSet, operation, snapshot),
    ),
  ];
}

function fixCommand(callouts: AdmissionCallout[], ...flags: string[]): Remedy {
  return commandLine('webhook-doctor', 'fix', ...new Set(callouts.map(({ name }) => name)), ...flags);
}

/** A program may read its settings through the API, which no template shows. */
function settingsAdvice(snapshot: Snapshot, own: AdmissionCallout[], namespace: string): Remedy {
  const blocked = ['ConfigMap', 'Secret'].flatMap((kind) => {
    const request = requestFor(
      { apiVersion: 'v1', kind, metadata: { name: 'settings', namespace } },
      'CREATE',
      snapshot,
    );
    const callouts = own.filter(({ webhook }) => matchWebhook(webhook, request, snapshot).verdict === 'called');
    return callouts.length > 0 ? [{ kind, callouts }] : [];
  });
  if (blocked.length === 0) return [];
  return [
    `If it lacks a ${blocked.map(({ kind }) => kind).join(' or ')}, this is a deadlock: while it is down, it refuses those in its own namespace. Let it fail open, create what it lacks, and then run undo:`,
    fixCommand(
      blocked.flatMap(({ callouts }) => callouts),
      FAIL_OPEN_FLAG,
    ),
  ];
}

/** A remedy that brings a backend's pods back, after the step that it needs where its own webhooks are in the way. */
export function withWayBack(snapshot: Snapshot, backend: Backend, remedy: Remedy, crashes: boolean = false): Remedy {
  const { name, namespace } = backend.target;
  const own = webhooksOf(snapshot).filter(
    (callout) => callout.failsClosed && callout.service?.name === name && callout.service.namespace === namespace,
  );
  const changes = backend.workloads.flatMap((workload) => changesTo(snapshot, workload));
  const blockChanges = own.filter(({ webhook }) =>
    changes.some((request) => matchWebhook(webhook, request, snapshot).verdict === 'called'),
  );
  const blockPods = own.filter((callout) => deadlocksOf(snapshot).some((deadlock) => deadlock.callout === callout));
  if (blockChanges.length > 0) {
    const lead =
      'While it is down, it blocks changes to its own workload. First let it fail open, and undo that after:';
    return [lead, fixCommand([...blockChanges, ...blockPods], FAIL_OPEN_FLAG), remedy];
  }
  const whole = crashes ? [remedy, settingsAdvice(snapshot, own, namespace)] : remedy;
  if (blockPods.length === 0) return whole;
  return ['While it is down, its new pods cannot start. First exempt them:', fixCommand(blockPods), whole];
}
