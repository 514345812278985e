// Whether a backend whose Service is missing or empty has gone altogether.

import { type Callout, calloutsOf } from '../../model/callout.ts';
import { containerFactsOf } from '../../model/container-facts.ts';
import type { Pod, Workload } from '../../model/kinds.ts';
import { controllerOf, type KubeObject } from '../../model/objects.ts';
import type { PodTemplate } from '../../model/pod-spec.ts';
import { isSameRelease, type Release } from '../../model/release.ts';
import { selects } from '../../model/selectors.ts';
import type { Snapshot } from '../../model/snapshot.ts';
import { isPodFinished, mountedSecretNames, templateOf, topControllerOf, workloadsOf } from '../../model/workloads.ts';
import { instanceOf } from '../ownership/metadata.ts';
import { keeperOf, standingOf } from '../ownership/owners.ts';
import { registrarOf } from '../ownership/reverters.ts';
import { type Backend, backendOf, formatService, podPort } from './backend.ts';
import { servesAnother, siblingsOf } from './revisions.ts';

const PRODUCT_LABELS = ['app.kubernetes.io/name', 'app.kubernetes.io/part-of', 'app'];
const SERVING_PART = /webhook|admission|tls|cert/;
const OTHER_PORT = /metrics|health|probe|dns|^http$/;
const COMMON_KINDS = ['Deployment', 'StatefulSet', 'DaemonSet'];

/** Read only in a namespace where a backend is missing. The pods stand for the workloads of custom controllers. */
export const RARER_KINDS = ['ReplicaSet', 'ReplicationController', 'Pod'] as const;

interface Resident {
  object: KubeObject;
  template: PodTemplate;
}

/** Everything in a namespace that runs pods, or would if it were scaled up. */
function residentsOf(snapshot: Snapshot, namespace: string): Resident[] {
  const workloads: Workload[] = [
    ...workloadsOf(snapshot, namespace),
    ...snapshot.all('ReplicationController', namespace),
  ];
  const staysByItself = (pod: Pod): boolean =>
    !isPodFinished(pod) && controllerOf(pod)?.kind !== 'Job' && topControllerOf(snapshot, pod) === pod;
  const pods = snapshot.all('Pod', namespace).filter(staysByItself);
  return [
    ...workloads.map((workload) => ({ object: workload, template: templateOf(workload) })),
    ...pods.map((pod) => ({ object: pod, template: pod })),
  ].filter(({ object }) => !object.metadata.deletionTimestamp);
}

function isSameProduct({ object, template }: Resident, callout: Callout, service: string): boolean {
  const labels = { ...template.metadata?.labels, ...object.metadata.labels };
  const own = callout.source.metadata.labels ?? {};
  const stem = (text: string | undefined): string | undefined => text?.split('-')[0];
  return (
    [service, registrarOf(callout)].some((other) => stem(other) === stem(object.metadata.name)) ||
    (instanceOf(object) !== undefined && instanceOf(object) === instanceOf(callout.source)) ||
    PRODUCT_LABELS.some((key) => own[key] !== undefined && own[key] === labels[key])
  );
}

function isToldOf({ spec }: PodTemplate, service: string): boolean {
  return (spec?.containers ?? []).some((container) => containerFactsOf(container).words?.includes(service));
}

/** Whether it has a port or a Secret to serve with, and nothing else explains that. */
function isEquippedToServe(snapshot: Snapshot, { object, template }: Resident): boolean {
  const secrets = mountedSecretNames(template.spec);
  const ports = (template.spec?.containers ?? []).flatMap((container) => container.ports ?? []);
  const isCalled = calloutsOf(snapshot).some((other) => {
    const backend = backendOf(snapshot, other);
    return backend && [...backend.workloads, ...backend.pods].some((own) => own === object);
  });
  if (isCalled) return false;
  // A webhook's server often has a second Service, for its metrics.
  const served = snapshot
    .all('Service', object.metadata.namespace)
    .filter(({ spec }) => spec?.selector && selects({ matchLabels: spec.selector }, template.metadata?.labels))
    .flatMap(({ spec }) => (spec?.ports ?? []).map((port) => podPort(port, template.spec)));
  return (
    [...secrets, ...ports.map(({ name = '' }) => name)].some((name) => SERVING_PART.test(name)) ||
    ports.some(({ name = '', containerPort }) => !served.includes(containerPort) && !OTHER_PORT.test(name)) ||
    (secrets.length > 0 && served.length === 0)
  );
}

/** A workload or a pod in the Service's namespace that could be the backend. A wrong one only spares a webhook. */
export function possibleBackendOf(snapshot: Snapshot, callout: Callout, { target }: Backend): KubeObject | undefined {
  const own = standingOf(snapshot, callout.source).release;
  const isAnothers = ({ object }: Resident): boolean => {
    const { state, release } = standingOf(snapshot, object);
    return state === 'held' && own !== undefined && !isSameRelease(release, own);
  };
  const residents = residentsOf(snapshot, target.namespace).filter(
    ({ object, template }) => !servesAnother(snapshot, callout, object, template.metadata?.labels),
  );
  return residents.find(
    (resident) =>
      isSameProduct(resident, callout, target.name) ||
      isToldOf(resident.template, target.name) ||
      (!isAnothers(resident) && isEquippedToServe(snapshot, resident)),
  )?.object;
}

/** The release whose record holds the Service, and so will bring it back. */
export function holderOfService(snapshot: Snapshot, { target: { name, namespace } }: Backend): Release | undefined {
  const { state, release } = standingOf(snapshot, { apiVersion: 'v1', kind: 'Service', metadata: { name, namespace } });
  return state === 'held' ? release : undefined;
}

/** Why a workload in this namespace could have gone unseen. */
export function whyWorkloadsUnseen(
  snapshot: Snapshot,
  namespace: string,
  kinds: readonly string[] = [...COMMON_KINDS, ...RARER_KINDS],
): string | undefined {
  if (snapshot.lookup('Namespace', namespace).state === 'absent') return undefined;
  return kinds.flatMap((kind) => {
    const why = snapshot.whyUnread({ kind, namespace });
    return why ? `the ${kind}s in ${namespace} are unknown: ${why}` : [];
  })[0];
}

/** Whether the Service is missing, or selects no pod and no workload. */
export function leadsNowhere({ service, selector, pods, podsUnread, workloads }: Backend): boolean {
  const isEmpty = service.state === 'found' && selector && !podsUnread && pods.length + workloads.length === 0;
  return service.state === 'absent' || Boolean(isEmpty);
}

export interface Absence {
  evidence: string;
  withNamespace?: boolean;
  /** Why a backend of a rarer kind could have gone unseen. */
  doubt?: string;
}

/** The sign that the whole backend is gone, and not merely down. */
export function absenceOf(snapshot: Snapshot, callout: Callout, backend: Backend): Absence | undefined {
  const { target, service } = backend;
  if (holderOfService(snapshot, backend)) return undefined;
  const namespace = snapshot.lookup('Namespace', target.namespace);
  if (namespace.state === 'absent') {
    return { evidence: `${formatService(target)} is gone, and so is its namespace`, withNamespace: true };
  }
  if (!leadsNowhere(backend)) return undefined;
  if (namespace.state === 'found' && namespace.object.metadata.deletionTimestamp) {
    return { evidence: `${formatService(target)} is gone, and its namespace is being deleted`, withNamespace: true };
  }
  if (whyWorkloadsUnseen(snapshot, target.namespace, COMMON_KINDS)) return undefined;
  const doubt = whyWorkloadsUnseen(snapshot, target.namespace);
  if (service.state === 'found') {
    // Beside any workload, an empty Service may as well have a wrong selector.
    const isWanted =
      residentsOf(snapshot, target.namespace).length > 0 ||
      keeperOf(service.object) ||
      ['changing', 'unread'].includes(standingOf(snapshot, service.object).state);
    const evidence = `${formatService(target)} has no pods, and its namespace has no workload`;
    return isWanted ? undefined : { evidence, doubt };
  }
  if (siblingsOf(snapshot, callout).length > 0 || possibleBackendOf(snapshot, callout, backend)) return undefined;
  return {
    evidence: `${formatService(target)} does not exist, and no workload in that namespace could be its backend`,
    doubt,
  };
}
