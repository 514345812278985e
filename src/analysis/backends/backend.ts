import type { Callout, ServiceTarget } from '../../model/callout.ts';
import { cached, indexBy, preferring } from '../../model/groups.ts';
import type { Pod, Service, ServicePort, Workload } from '../../model/kinds.ts';
import { isRecord, itemsOf, type KubeObject, type Labels } from '../../model/objects.ts';
import type { PodSpec } from '../../model/pod-spec.ts';
import { formatSelector, selects } from '../../model/selectors.ts';
import { type Lookup, perSnapshot, type Snapshot } from '../../model/snapshot.ts';
import { isPodFinished, isPodReady, templateOf, workloadsOf } from '../../model/workloads.ts';

export const SERVICE_NAME_LABEL = 'kubernetes.io/service-name';

export interface Endpoint {
  address: string;
  ready: boolean;
  /** Absent where the Service's port leads to no port of this pod. */
  port?: number;
  pod?: string;
  node?: string;
}

/** What stands behind one port of one Service. */
export interface Backend {
  target: ServiceTarget;
  service: Lookup<Service>;
  /** Absent when the Service has no such port. */
  port?: ServicePort;
  /** Absent for a Service that has none, and so no pods to miss. */
  selector?: Labels;
  workloads: Workload[];
  /** Those that the selector picks and that have not finished. */
  pods: Pod[];
  endpoints: Endpoint[];
  /** Why `pods` or `endpoints` may be incomplete. */
  podsUnread?: string;
  endpointsUnread?: string;
}

/** Finds objects by their labels, without going through a whole namespace for each Service. */
function labelIndex<T extends KubeObject>(
  objectsOf: (snapshot: Snapshot) => readonly T[],
  labelsOf: (object: T) => Labels | undefined = ({ metadata }) => metadata.labels,
): (snapshot: Snapshot, namespace: string, wanted: Labels | undefined) => T[] {
  const indexOf = perSnapshot((snapshot) =>
    indexBy(objectsOf(snapshot), (object) =>
      Object.entries(labelsOf(object) ?? {}).map(([label, value]) => `${object.metadata.namespace}/${label}=${value}`),
    ),
  );
  return (snapshot, namespace, wanted) => {
    const [fewest = []] = Object.entries(wanted ?? {})
      .map(([label, value]) => indexOf(snapshot).get(`${namespace}/${label}=${value}`) ?? [])
      .sort((a, b) => a.length - b.length);
    return fewest.filter((object) => selects({ matchLabels: wanted }, labelsOf(object)));
  };
}

const slicesWith = labelIndex((snapshot) => snapshot.all('EndpointSlice'));
const podsWith = labelIndex((snapshot) => snapshot.all('Pod'));
const workloadsWith = labelIndex(workloadsOf, (workload) => templateOf(workload).metadata?.labels);

function endpointsOf(snapshot: Snapshot, { name, namespace }: ServiceTarget, port?: ServicePort): Endpoint[] {
  const numberIn = (ports?: { name?: string; port?: number }[]): number | undefined =>
    port && ports?.find((candidate) => (candidate.name ?? '') === (port.name ?? ''))?.port;
  // A dual-stack Service lists each pod in a slice of either family, and the API server dials the first.
  const family = snapshot.get('Service', name, namespace)?.spec?.ipFamilies?.[0];
  const listed = slicesWith(snapshot, namespace, { [SERVICE_NAME_LABEL]: name });
  const slices = preferring(listed, ({ addressType }) => addressType === family);
  if (slices.length > 0) {
    return slices.flatMap((slice) =>
      (slice.endpoints ?? []).map((endpoint) => ({
        address: endpoint.addresses?.[0] ?? '',
        ready: endpoint.conditions?.ready !== false,
        port: numberIn(slice.ports),
        pod: endpoint.targetRef?.name,
        node: endpoint.nodeName,
      })),
    );
  }
  return (snapshot.get('Endpoints', name, namespace)?.subsets ?? []).flatMap((subset) =>
    (subset.addresses ?? []).map(({ ip, targetRef, nodeName }) => ({
      address: ip,
      ready: true,
      port: numberIn(subset.ports),
      pod: targetRef?.name,
      node: nodeName,
    })),
  );
}

function whyEndpointsUnread(snapshot: Snapshot, { name, namespace }: ServiceTarget): string | undefined {
  if (snapshot.lookup('Endpoints', name, namespace).state === 'found') return undefined;
  return snapshot.whyUnread({ kind: 'EndpointSlice', namespace, selector: `${SERVICE_NAME_LABEL}=${name}` });
}

function resolve(snapshot: Snapshot, target: ServiceTarget): Backend {
  const { name, namespace } = target;
  const service = snapshot.lookup('Service', name, namespace);
  const spec = service.state === 'found' ? service.object.spec : undefined;
  const port = spec?.ports?.find(
    (candidate) => candidate.port === target.port && (candidate.protocol ?? 'TCP') === 'TCP',
  );
  const selector =
    spec?.type !== 'ExternalName' && Object.keys(spec?.selector ?? {}).length > 0 ? spec?.selector : undefined;
  return {
    target,
    service,
    port,
    selector,
    workloads: workloadsWith(snapshot, namespace, selector),
    pods: podsWith(snapshot, namespace, selector).filter((pod) => !isPodFinished(pod)),
    endpoints: endpointsOf(snapshot, target, port),
    podsUnread: snapshot.whyUnread({ kind: 'Pod', namespace, selector: formatSelector({ matchLabels: selector }) }),
    endpointsUnread: whyEndpointsUnread(snapshot, target),
  };
}

const resolved = perSnapshot(() => new Map<string, Backend>());

/** Undefined for a callout that names a URL. Callouts on the same port of the same Service share one result. */
export function backendOf(snapshot: Snapshot, { service }: Pick<Callout, 'service'>): Backend | undefined {
  if (!service) return undefined;
  const { name, namespace, port } = service;
  return cached(resolved(snapshot), `${namespace}/${name}:${port}`, () => resolve(snapshot, { name, namespace, port }));
}

export function readyEndpoints(backend: Backend): Endpoint[] {
  return backend.endpoints.filter((endpoint) => endpoint.ready && endpoint.port !== undefined);
}

function addressesOf({ status }: Pod): unknown[] {
  return [status?.podIP, ...itemsOf(status?.podIPs).map((entry) => isRecord(entry) && entry.ip)];
}

/** Whether an endpoint leads to a ready pod. An EndpointSlice that cannot be updated still lists the pods that are gone. */
export function hasWorkingEndpoint(backend: Backend): boolean {
  const addresses = new Set(backend.pods.filter(isPodReady).flatMap(addressesOf));
  return readyEndpoints(backend).some(({ address }) => addresses.has(address));
}

/** The specs of the backend's pods, and of the pods that its workloads would make. */
export function podSpecsOf(backend: Backend): PodSpec[] {
  return [...backend.pods, ...backend.workloads.map(templateOf)].flatMap(({ spec }) => spec ?? []);
}

/** The port of such a pod that the Service's port leads to. */
export function podPort({ port, targetPort }: ServicePort, spec: PodSpec | undefined): number | undefined {
  if (typeof targetPort !== 'string' || targetPort === '') return targetPort || port;
  const sidecars = (spec?.initContainers ?? []).filter((container) => container.restartPolicy === 'Always');
  return [...(spec?.containers ?? []), ...sidecars]
    .flatMap((container) => container.ports ?? [])
    .find((candidate) => candidate.name === targetPort)?.containerPort;
}

export function formatService({ namespace, name }: Pick<ServiceTarget, 'namespace' | 'name'>): string {
  return `Service ${namespace}/${name}`;
}
