import { matchWebhook } from '../analysis/admission/match.ts';
import { type AdmissionRequest, requestFor } from '../analysis/admission/request.ts';
import { locksOut } from '../analysis/restart/control-plane.ts';
import { controlPlaneExemption, type Exemption } from '../analysis/restart/exemption.ts';
import { MAX_NAME_PREFIX, RANDOM } from '../analysis/restart/startup-order.ts';
import type { AdmissionCallout } from '../model/callout.ts';
import type { MatchCondition, WebhookEntry, Workload } from '../model/kinds.ts';
import { hasMatchConditions } from '../model/kube-version.ts';
import { controllerOf, type KubeObject, type ObjectRef } from '../model/objects.ts';
import { literalPattern } from '../model/phrases.ts';
import type { Snapshot } from '../model/snapshot.ts';
import { serviceAccountIn, templateOf } from '../model/workloads.ts';

/** Writes that a repair needs, and that the broken webhook itself would refuse. They pass for as long as it takes. */
export interface TemporaryExemption {
  /** Samples, to tell which webhooks are in the way. */
  requests: AdmissionRequest[];
  /** CEL that is true of the writes. It may read `request.namespace`. */
  expression: string;
}

// The name is public, and stays as it is.
const CONDITION_NAME = 'webhook-doctor/passage';
// What Kubernetes appends to a name has no vowels, so `hook-other` is not taken for one of `hook`'s objects.
const GENERATED_SUFFIX = '(-[bcdfghjklmnpqrstvwxz0-9]+){0,2}-?';
const CONTROL_PLANE = '^system:(kube-controller-manager$|kube-scheduler$|node:|serviceaccount:kube-system:)';

function cel(text: string | undefined): string {
  return JSON.stringify(text ?? '');
}

/** Updates of one object, or of its subresource. */
export function temporaryExemptionForUpdate(
  snapshot: Snapshot,
  object: KubeObject,
  subresource?: string,
): TemporaryExemption {
  const request = requestFor(object, 'UPDATE', snapshot, { subresource, oldObject: object });
  const tests = [
    `request.namespace == ${cel(request.namespace)}`,
    'request.operation == "UPDATE"',
    `request.resource.group == ${cel(request.group)}`,
    `request.resource.resource == ${cel(request.resource)}`,
    `(has(request.subResource) ? request.subResource : "") == ${cel(subresource)}`,
    `has(request.name) && request.name == ${cel(request.name)}`,
  ];
  return { requests: [request], expression: tests.join(' && ') };
}

function namedAfter(names: string[], field: string): string {
  // The server cuts a long name before it appends to it.
  const cut = names
    .filter(({ length }) => length >= MAX_NAME_PREFIX)
    .map((name) => `${literalPattern(name.slice(0, MAX_NAME_PREFIX))}[${RANDOM}]{5}`);
  const patterns = [...new Set([...names.map(literalPattern), ...cut])];
  return `${field}.matches(${cel(`^(${patterns.join('|')})${GENERATED_SUFFIX}$`)})`;
}

function temporaryExemptionsForStatus(snapshot: Snapshot, workload: Workload): TemporaryExemption[] {
  const { name, namespace } = workload.metadata;
  const own = temporaryExemptionForUpdate(snapshot, workload, 'status');
  if (workload.kind !== 'Deployment') return [own];
  const sets = snapshot.all('ReplicaSet', namespace).filter((set) => controllerOf(set)?.name === name);
  const samples = sets.length > 0 ? sets : [{ ...workload, kind: 'ReplicaSet' }];
  const tests = [
    `request.namespace == ${cel(namespace)}`,
    'request.resource.group == "apps" && request.resource.resource == "replicasets"',
    'has(request.subResource) && request.subResource == "status"',
    `has(request.name) && ${namedAfter([name], 'request.name')}`,
  ];
  const requests = samples.flatMap((set) => temporaryExemptionForUpdate(snapshot, set, 'status').requests);
  return [own, { requests, expression: tests.join(' && ') }];
}

/** What `requeue` writes to these objects. */
export function temporaryExemptionsForRequeue(snapshot: Snapshot, refs: readonly ObjectRef[]): TemporaryExemption[] {
  return refs
    .flatMap((ref) => snapshot.find(ref) ?? [])
    .flatMap((one) =>
      one.kind === 'Service' ? temporaryExemptionForUpdate(snapshot, one) : temporaryExemptionsForStatus(snapshot, one),
    );
}

/** What the control plane writes in order to replace a workload's pods behind these Services. */
export function temporaryExemptionForRollout(
  snapshot: Snapshot,
  workload: Workload,
  services: string[],
): TemporaryExemption {
  const { name, namespace } = workload.metadata;
  const { metadata, spec } = templateOf(workload);
  const sample = (apiVersion: string, kind: string): KubeObject => ({
    apiVersion,
    kind,
    metadata: { ...metadata, name, namespace },
  });
  const pod = { ...sample('v1', 'Pod'), spec };
  const maker = sample('apps/v1', workload.kind === 'Deployment' ? 'ReplicaSet' : 'ControllerRevision');
  const requests = [
    ...[pod, maker].map((object) => requestFor(object, 'CREATE', snapshot)),
    ...[maker, sample('discovery.k8s.io/v1', 'EndpointSlice')].map((object) => requestFor(object, 'UPDATE', snapshot)),
    ...[pod, maker, workload].map((object) => requestFor(object, 'UPDATE', snapshot, { subresource: 'status' })),
    requestFor(pod, 'CREATE', snapshot, { subresource: 'binding' }),
    requestFor(pod, 'DELETE', snapshot),
  ];
  const generated = 'object != null && has(object.metadata.generateName) ? object.metadata.generateName : ""';
  const subject = `(has(request.name) && request.name != "" ? request.name : ${generated})`;
  const tests = [
    `request.namespace == ${cel(namespace)}`,
    `request.userInfo.username.matches(${cel(CONTROL_PLANE)})`,
    namedAfter([name, ...services, serviceAccountIn(spec)], subject),
  ];
  return { requests, expression: tests.join(' && ') };
}

/** No pod is created without a leader, and none is placed on a node that misses its heartbeats. */
export function exemptionsForLeases(snapshot: Snapshot, callout: AdmissionCallout): Exemption[] {
  const isLockedOut = locksOut(snapshot, callout, 'leadership') || locksOut(snapshot, callout, 'heartbeat');
  const exemption = isLockedOut ? controlPlaneExemption(snapshot, callout) : undefined;
  return exemption ? [exemption] : [];
}

/** The temporary exemptions that this webhook stands in the way of. */
export function temporaryExemptionsNeededBy(
  snapshot: Snapshot,
  callout: AdmissionCallout,
  exemptions: TemporaryExemption[],
): TemporaryExemption[] {
  if (!callout.failsClosed) return [];
  return exemptions.filter(({ requests }) =>
    requests.some((request) => matchWebhook(callout.webhook, request, snapshot).verdict !== 'skipped'),
  );
}

/** The match condition that makes them. Undefined where none is needed, or the cluster is too old to have any. */
export function temporaryCondition(snapshot: Snapshot, exemptions: TemporaryExemption[]): MatchCondition | undefined {
  if (exemptions.length === 0 || !hasMatchConditions(snapshot.data.kubeVersion)) return undefined;
  const alternatives = [...new Set(exemptions.map(({ expression }) => `(${expression})`))];
  return { name: CONDITION_NAME, expression: `!(has(request.namespace) && (${alternatives.join(' || ')}))` };
}

export function withTemporaryCondition(entry: WebhookEntry, condition: MatchCondition): WebhookEntry {
  const others = (entry.matchConditions ?? []).filter(({ name }) => name !== condition.name);
  return { ...entry, matchConditions: [...others, condition] };
}
