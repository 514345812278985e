import type { AdmissionCallout } from '../../model/callout.ts';
import { perSnapshot, type Snapshot } from '../../model/snapshot.ts';
import { matchWebhook } from '../admission/match.ts';
import { type AdmissionRequest, type Operation, type RequestOptions, requestFor } from '../admission/request.ts';
import { rulesMatch } from '../admission/rules.ts';
import { backendOf } from '../backends/backend.ts';
import { KUBELET, SCHEDULER } from './startup-order.ts';

/** A write without which the cluster itself stops working. */
export interface VitalRequest {
  purpose: 'leadership' | 'heartbeat' | 'joining';
  what: string;
  request: AdmissionRequest;
  /** The longest timeout that a fail-open webhook can have without making the client give up. */
  safeSeconds?: number;
}

export interface VitalInterception extends VitalRequest {
  /** Why it is not known whether the webhook gets it. */
  doubt?: string;
}

export const LEADER_NAMESPACE = 'kube-system';
export const HEARTBEAT_NAMESPACE = 'kube-node-lease';
export const CONTROLLER_MANAGER = 'system:kube-controller-manager';
export const BOOTSTRAP_GROUP = 'system:bootstrappers';

const vitalRequests = perSnapshot((snapshot): VitalRequest[] => {
  const write = (operation: Operation, type: string, path: string, options: RequestOptions): AdmissionRequest => {
    const [apiVersion = '', kind = ''] = type.split(' ');
    const [name = '', namespace] = path.split('/').reverse();
    const labels = kind === 'Node' ? { labels: { 'kubernetes.io/hostname': name, 'kubernetes.io/os': 'linux' } } : {};
    const object = { apiVersion, kind, metadata: { name, namespace, ...labels }, spec: {} };
    return requestFor(object, operation, snapshot, { ...options, oldObject: object });
  };
  const lease = 'coordination.k8s.io/v1 Lease';
  const asNode = { user: KUBELET };
  const bootstrapper = { username: 'system:bootstrap:abcdef', groups: [BOOTSTRAP_GROUP, 'system:authenticated'] };
  const leaders = [CONTROLLER_MANAGER, SCHEDULER].map((username): VitalRequest => {
    const name = username.replace('system:', '');
    const user = { username, groups: ['system:authenticated'] };
    const request = write('UPDATE', lease, `${LEADER_NAMESPACE}/${name}`, { user });
    // A leader gives each renewal 5 s.
    return { purpose: 'leadership', what: `UPDATE of the Lease ${LEADER_NAMESPACE}/${name}`, request, safeSeconds: 3 };
  });
  return [
    ...leaders,
    {
      purpose: 'heartbeat',
      what: `UPDATE of Leases in ${HEARTBEAT_NAMESPACE}`,
      request: write('UPDATE', lease, `${HEARTBEAT_NAMESPACE}/node-1`, asNode),
      // A kubelet gives each renewal 10 s.
      safeSeconds: 9,
    },
    { purpose: 'joining', what: 'CREATE of nodes', request: write('CREATE', 'v1 Node', 'node-1', asNode) },
    {
      purpose: 'joining',
      what: 'UPDATE of nodes/status',
      request: write('UPDATE', 'v1 Node', 'node-1', { ...asNode, subresource: 'status' }),
    },
    {
      purpose: 'joining',
      what: `CREATE of Leases in ${HEARTBEAT_NAMESPACE}`,
      request: write('CREATE', lease, `${HEARTBEAT_NAMESPACE}/node-1`, asNode),
    },
    {
      purpose: 'joining',
      what: 'CREATE of certificatesigningrequests',
      request: write('CREATE', 'certificates.k8s.io/v1 CertificateSigningRequest', 'csr-x7k2p', { user: bootstrapper }),
    },
  ];
});

/** The vital writes that fail while the webhook is down: all that it gets if it fails closed, else those it outwaits. */
export function vitalInterceptions(
  snapshot: Snapshot,
  { webhook, failsClosed }: AdmissionCallout,
): VitalInterception[] {
  return vitalRequests(snapshot).flatMap((vital) => {
    const harms = failsClosed || webhook.timeoutSeconds > (vital.safeSeconds ?? Number.POSITIVE_INFINITY);
    if (!harms || !rulesMatch(webhook, vital.request, snapshot)) return [];
    const { verdict, why } = matchWebhook(webhook, vital.request, snapshot);
    return verdict === 'skipped' ? [] : [{ ...vital, doubt: verdict === 'called' ? undefined : why }];
  });
}

/** Whether the webhook's own pods, once gone, wait for vital writes that only they can admit. */
export function locksOut(snapshot: Snapshot, callout: AdmissionCallout, wanted: VitalRequest['purpose']): boolean {
  return (
    callout.failsClosed &&
    vitalInterceptions(snapshot, callout).some(({ purpose, doubt }) => purpose === wanted && !doubt) &&
    backendOf(snapshot, callout)?.selector !== undefined
  );
}
