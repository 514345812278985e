import { type Backend, backendOf, formatService } from '../model/backend.ts';
import { type Callout, calloutsOf } from '../model/callout.ts';
import { instanceOf } from '../model/claims.ts';
import { factsOf } from '../model/container-facts.ts';
import type { Workload } from '../model/kinds.ts';
import { keeperOf, standingOf } from '../model/owners.ts';
import { registrarOf } from '../model/reverters.ts';
import type { Snapshot } from '../model/snapshot.ts';
import { mountedSecretNames, templateOf, workloadsOf } from '../model/workloads.ts';

const KINSHIP_LABELS = ['app.kubernetes.io/name', 'app.kubernetes.io/part-of', 'app'];

/** Whether a workload looks like part of the same product. A wrong yes only keeps an orphan from being called one. */
function isKin(workload: Workload, callout: Callout, service: string): boolean {
  const { name, labels = {} } = workload.metadata;
  const own = callout.source.metadata.labels ?? {};
  const stem = (text: string | undefined): string | undefined => text?.split('-')[0];
  return (
    [service, registrarOf(callout)].some((other) => stem(other) === stem(name)) ||
    (instanceOf(workload) !== undefined && instanceOf(workload) === instanceOf(callout.source)) ||
    KINSHIP_LABELS.some((key) => own[key] !== undefined && own[key] === labels[key])
  );
}

/** Whether a workload is told the Service's name, or is built to serve webhooks and has no registration that leads to it. */
function mayServe(snapshot: Snapshot, workload: Workload, service: string): boolean {
  const { spec } = templateOf(workload);
  const containers = spec?.containers ?? [];
  if (containers.some((container) => factsOf(container).words?.includes(service))) return true;
  const parts = [...mountedSecretNames(spec), ...containers.flatMap(({ ports = [] }) => ports.map(({ name }) => name))];
  return (
    parts.some((name) => /webhook|admission/.test(name ?? '')) &&
    !calloutsOf(snapshot).some((other) => backendOf(snapshot, other)?.workloads.includes(workload))
  );
}

export interface Absence {
  evidence: string;
  withNamespace?: boolean;
}

/** The sign that the whole backend is gone, and not merely down. */
export function absenceOf(snapshot: Snapshot, callout: Callout, backend: Backend): Absence | undefined {
  const { target, service, selector, pods, podsUnread } = backend;
  const namespace = snapshot.lookup('Namespace', target.namespace);
  if (namespace.state === 'absent') {
    return { evidence: `${formatService(target)} is gone, and so is its namespace`, withNamespace: true };
  }
  const isEmpty = service.state === 'found' && selector && pods.length === 0 && !podsUnread;
  if (service.state !== 'absent' && !isEmpty) return undefined;
  if (namespace.state === 'found' && namespace.object.metadata.deletionTimestamp) {
    return { evidence: `${formatService(target)} is gone, and its namespace is being deleted`, withNamespace: true };
  }
  const kinds = ['Deployment', 'StatefulSet', 'DaemonSet'];
  if (kinds.some((kind) => snapshot.whyUnread({ kind, namespace: target.namespace }))) return undefined;
  const workloads = workloadsOf(snapshot, target.namespace);
  if (service.state === 'found') {
    // Beside any workload, an empty Service may as well have a wrong selector.
    const isWanted =
      workloads.length > 0 ||
      keeperOf(service.object) ||
      ['held', 'changing', 'unread'].includes(standingOf(snapshot, service.object).state);
    return isWanted
      ? undefined
      : { evidence: `${formatService(target)} has no pods, and its namespace has no workload` };
  }
  if (workloads.some((workload) => isKin(workload, callout, target.name) || mayServe(snapshot, workload, target.name)))
    return undefined;
  return { evidence: `${formatService(target)} does not exist, and no workload of its own is left in that namespace` };
}
