import { createHash } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import type { AdmissionCallout } from '../../model/callout.ts';
import { UserError } from '../../model/errors.ts';
import type { MatchCondition, WebhookEntry, Workload } from '../../model/kinds.ts';
import { hasMatchConditions } from '../../model/kube-version.ts';
import { formatObject, type KubeObject, keyOf, type ObjectRef, refOf } from '../../model/objects.ts';
import type { SelectorRequirement } from '../../model/selectors.ts';
import type { Snapshot } from '../../model/snapshot.ts';
import { templateOf, workloadsOf } from '../../model/workloads.ts';
import { NAMESPACE_NAME_LABEL } from '../admission/request.ts';
import { SERVICE_NAME_LABEL } from '../backends/backend.ts';
import { controlPlaneCondition, startUpCondition, untaintCondition } from './conditions.ts';
import { HEARTBEAT_NAMESPACE, LEADER_NAMESPACE, vitalInterceptions } from './control-plane.ts';
import { interceptorsOf } from './interceptors.ts';
import { originOf, podRequests, STARTUP_WRITES, type StartupWrite } from './startup-order.ts';

/** One item to add to one list of a webhook entry. */
export type Addition =
  | { field: 'matchConditions'; condition: MatchCondition }
  | { field: 'objectSelector' | 'namespaceSelector'; requirement: SelectorRequirement };

/** A way past one webhook. Plain data. */
export interface Exemption {
  /** The webhook's id, its configuration and its name. */
  callout: string;
  configuration: ObjectRef;
  webhook: string;
  /** What it lets start, or be created. Absent for the control plane's and the nodes'. */
  subject?: ObjectRef;
  steps: StartupWrite[];
  addition: Addition;
  /** What it lets through, as a noun phrase. */
  covers: string;
  /** A sentence on who else could use it. */
  openTo: string;
}

const CONDITION_PREFIX = 'webhook-doctor/';
const MAX_CONDITIONS = 64;
const NAMING_LABELS = ['app.kubernetes.io/name', 'app', 'k8s-app', 'name'];

type Mechanism = Pick<Exemption, 'addition' | 'openTo'>;

function conditionName(subject: KubeObject): string {
  const digest = createHash('sha256').update(keyOf(subject)).digest('hex').slice(0, 8);
  // The part after the slash may have 63 characters.
  return `${CONDITION_PREFIX}start-${subject.metadata.name.replace(/[^\w.-]/g, '-').slice(0, 48)}-${digest}`;
}

function whoCanMeetCondition(subject: KubeObject, steps: readonly StartupWrite[]): string {
  const { namespace } = subject.metadata;
  if (subject.kind === 'Service') return `Whoever can edit ${formatObject(subject)} decides what those endpoints are.`;
  if (steps.includes('settings'))
    return `Whoever may create ${subject.kind}s in ${namespace} can create this one unchecked while it does not exist. Its updates are still checked.`;
  if (subject.kind === 'Job' && steps.every((step) => step === 'create'))
    return `Only a Job under that name and service account in ${namespace} can use it, and that account may change the webhook itself.`;
  const { ownerKind } = originOf(subject);
  const editors = `Whoever can edit ${formatObject(subject)}, or create a ${ownerKind} under its pods' name in ${namespace}, can use it`;
  return steps.every((step) => step === 'create')
    ? `${editors}; a bare pod or a workload of another name cannot.`
    : `${editors}. So can a pod in ${namespace} that copies that name, for the steps after its creation.`;
}

function byCondition(subject: KubeObject, steps: readonly StartupWrite[]): Mechanism {
  const condition = { name: conditionName(subject), expression: startUpCondition(subject, steps) };
  return { addition: { field: 'matchConditions', condition }, openTo: whoCanMeetCondition(subject, steps) };
}

/** The label that the fewest other workloads share, from the selector, since that cannot change in a rollout. */
function distinctiveLabel(snapshot: Snapshot, workload: Workload): [string, string] | undefined {
  const templates = workloadsOf(snapshot).map((other) => templateOf(other).metadata?.labels);
  const { hashLabel } = originOf(workload);
  const rank = ([key, value]: [string, string]): number =>
    2 * templates.filter((labels) => labels?.[key] === value).length + (NAMING_LABELS.includes(key) ? 0 : 1);
  return Object.entries(workload.spec?.selector?.matchLabels ?? {})
    .filter(([key]) => key !== hashLabel)
    .sort((a, b) => rank(a) - rank(b) || (a[0] < b[0] ? -1 : 1))[0];
}

function byNamespaces(namespaces: string[]): Mechanism {
  return {
    addition: {
      field: 'namespaceSelector',
      requirement: { key: NAMESPACE_NAME_LABEL, operator: 'NotIn', values: namespaces },
    },
    openTo: `Everything in ${namespaces.join(' and ')} skips this webhook: before Kubernetes 1.28 nothing narrower can match these requests.`,
  };
}

function labelFor(
  snapshot: Snapshot,
  subject: KubeObject,
  steps: readonly StartupWrite[],
): [string, string] | undefined {
  // A Binding and a TokenRequest have no labels, and Endpoints only their Service's.
  if (steps.every((step) => step === 'slices')) return [SERVICE_NAME_LABEL, subject.metadata.name];
  if (subject.kind === 'Job' && steps.every((step) => step === 'create')) return ['job-name', subject.metadata.name];
  return steps.every((step) => step === 'create' || step === 'status')
    ? distinctiveLabel(snapshot, subject)
    : undefined;
}

function bySelector(snapshot: Snapshot, subject: KubeObject, steps: readonly StartupWrite[]): Mechanism {
  const label = labelFor(snapshot, subject, steps);
  if (!label) return byNamespaces([subject.metadata.namespace ?? 'default']);
  const [key, value] = label;
  return {
    addition: { field: 'objectSelector', requirement: { key, operator: 'NotIn', values: [value] } },
    openTo: `Anyone can use it, in any namespace, by labelling an object ${key}=${value}, which then skips this webhook: before Kubernetes 1.28 an exemption cannot be tied to the requester.`,
  };
}

function targetOf({ id, object, name }: AdmissionCallout): Pick<Exemption, 'callout' | 'configuration' | 'webhook'> {
  return { callout: id, configuration: object, webhook: name };
}

/** The narrowest exemption that the cluster's version allows for these steps of a workload or of a Service. */
export function exemptionFor(
  snapshot: Snapshot,
  callout: AdmissionCallout,
  subject: KubeObject,
  blocked: readonly StartupWrite[],
): Exemption {
  const steps = (Object.keys(STARTUP_WRITES) as StartupWrite[]).filter((step) => blocked.includes(step));
  const mechanism = hasMatchConditions(snapshot.data.kubeVersion)
    ? byCondition(subject, steps)
    : bySelector(snapshot, subject, steps);
  const part = subject.kind === 'Service' ? 'endpoints' : 'pods';
  const covers = `the ${steps.includes('settings') ? 'creation' : part} of ${formatObject(subject)}`;
  return { ...targetOf(callout), subject: refOf(subject), steps, covers, ...mechanism };
}

/** Lets a starting node lose its taint. */
export function untaintExemption(callout: AdmissionCallout): Exemption {
  const condition = { name: `${CONDITION_PREFIX}node-taints`, expression: untaintCondition() };
  return {
    ...targetOf(callout),
    steps: ['untaint'],
    addition: { field: 'matchConditions', condition },
    covers: "the node controllers' updates of Nodes",
    openTo: 'Only the controller manager and the cloud controller manager can use it.',
  };
}

/** Whether the cluster's version has an exemption for these steps. A selector would free every Node, or a whole namespace. */
export function canExempt(snapshot: Snapshot, steps: readonly StartupWrite[] = []): boolean {
  return hasMatchConditions(snapshot.data.kubeVersion) || !(steps.includes('untaint') || steps.includes('settings'));
}

/** For any workload, an exemption from each fail-closed webhook that gets, or may get, a request that starts its pods. */
export function exemptionsForWorkload(snapshot: Snapshot, workload: Workload): Exemption[] {
  return interceptorsOf(snapshot, (phase) => podRequests(snapshot, workload, phase)).map(
    ({ callout, steps, doubtful }) => exemptionFor(snapshot, callout, workload, [...steps, ...doubtful]),
  );
}

/** Takes Leases and Nodes out of a webhook's way. Before Kubernetes 1.28 only Leases can be, or else nothing. */
export function controlPlaneExemption(snapshot: Snapshot, callout: AdmissionCallout): Exemption | undefined {
  const common = { ...targetOf(callout), steps: [] };
  if (hasMatchConditions(snapshot.data.kubeVersion)) {
    const condition = { name: `${CONDITION_PREFIX}control-plane`, expression: controlPlaneCondition() };
    return {
      ...common,
      addition: { field: 'matchConditions', condition },
      covers: "the control plane's Leases, and its own writes to Nodes and certificate requests",
      openTo: `It is open to whoever can write Leases in ${LEADER_NAMESPACE} or ${HEARTBEAT_NAMESPACE}, to nodes, and to the service accounts of ${LEADER_NAMESPACE}.`,
    };
  }
  const namespaces = [
    ...new Set(vitalInterceptions(snapshot, callout).flatMap(({ request }) => request.namespace ?? [])),
  ];
  return namespaces.length > 0
    ? { ...common, covers: "the control plane's Leases", ...byNamespaces(namespaces) }
    : undefined;
}

/** Whether it lets more through than it is for, as every selector does. */
export function isWide({ addition }: Pick<Exemption, 'addition'>): boolean {
  return addition.field !== 'matchConditions';
}

/** The entry with the exemption. It is the same object if it has it already. An older form of it is replaced. */
export function withExemption<T extends WebhookEntry>(entry: T, { addition }: Pick<Exemption, 'addition'>): T {
  if (addition.field !== 'matchConditions') {
    const present = entry[addition.field]?.matchExpressions ?? [];
    if (present.some((requirement) => isDeepStrictEqual(requirement, addition.requirement))) return entry;
    return {
      ...entry,
      [addition.field]: { ...entry[addition.field], matchExpressions: [...present, addition.requirement] },
    };
  }
  const { condition } = addition;
  const present = entry.matchConditions ?? [];
  const index = present.findIndex(({ name }) => name === condition.name);
  if (present[index]?.expression === condition.expression) return entry;
  if (index >= 0) return { ...entry, matchConditions: present.with(index, condition) };
  if (present.length >= MAX_CONDITIONS) {
    throw new UserError(
      `webhook ${entry.name} has ${MAX_CONDITIONS} match conditions, and the API server allows no more`,
    );
  }
  return { ...entry, matchConditions: [...present, condition] };
}
