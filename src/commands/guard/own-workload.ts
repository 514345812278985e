import { analyseRestart, blockedSetsOf } from '../../analysis/restart/analysis.ts';
import { type Exemption, exemptionsForWorkload } from '../../analysis/restart/exemption.ts';
import { whyNeedsNetwork } from '../../analysis/restart/infrastructure.ts';
import type { KubeClient } from '../../io/kube/client.ts';
import { readObject } from '../../io/write/write.ts';
import { type AdmissionCallout, webhooksOf } from '../../model/callout.ts';
import { UserError } from '../../model/errors.ts';
import type { Workload } from '../../model/kinds.ts';
import { controllerOf, type KubeObject, type ObjectRef, refOf } from '../../model/objects.ts';
import type { Snapshot } from '../../model/snapshot.ts';
import { templateOf } from '../../model/workloads.ts';

const WORKLOAD_KINDS = ['ReplicaSet', 'Deployment', 'StatefulSet', 'DaemonSet'];
const SERVICE_PROXY = /(^|\/)kube-proxy[\w-]*([:@]|$)/;

export interface Blocker {
  callout: AdmissionCallout;
  /** Absent where it blocks the pod network, and not the guard's pods themselves. */
  exemption?: Exemption;
  /** Set where the exemption is for what routes the guard to the API server. */
  proxy?: ObjectRef;
}

/** The workload that keeps this pod running. Undefined for a bare pod or a Job's, which no restart brings back. */
export async function findOwnWorkload(client: KubeClient, podName: string): Promise<ObjectRef | undefined> {
  const { namespace } = client;
  let object: KubeObject | undefined = await client.get('Pod', podName, namespace);
  if (!object) throw new UserError(`there is no pod ${namespace}/${podName}; set POD_NAME to the name of the guard's`);
  // A pod, its ReplicaSet, and its Deployment.
  for (let depth = 0; depth < 2 && object; depth++) {
    const owner = controllerOf(object);
    if (owner?.apiVersion !== 'apps/v1' || !WORKLOAD_KINDS.includes(owner.kind)) break;
    object = await readObject(client, { group: 'apps', kind: owner.kind, name: owner.name, namespace });
  }
  return object && object.kind !== 'Pod' ? refOf(object) : undefined;
}

/** A pod reaches the API server through the Service `kubernetes`, even from the host network. */
function serviceProxiesOf(snapshot: Snapshot): Workload[] {
  return snapshot.all('DaemonSet').filter((daemonSet) => {
    const { spec } = templateOf(daemonSet);
    const isProxy = spec?.hostNetwork && spec.containers?.some(({ image }) => SERVICE_PROXY.test(image ?? ''));
    return isProxy && daemonSet.status?.desiredNumberScheduled !== 0;
  });
}

/** The webhooks that would keep the workload's pods from running, or from reaching the API server, after a restart. */
export function blockersOf(snapshot: Snapshot, workload: Workload): Blocker[] {
  const lost = analyseRestart(snapshot).nodes.filter(({ outcome }) => !['comes-back', 'unknown'].includes(outcome));
  const down = new Set(lost.flatMap(({ callouts }) => callouts));
  // A pod does its work whether or not its status is reported.
  const neededBy = (subject: Workload): Exemption[] =>
    exemptionsForWorkload(snapshot, subject).filter(
      ({ callout, steps }) => down.has(callout) && steps.some((step) => step !== 'status'),
    );
  const needed = [
    ...neededBy(workload).map((exemption) => ({ exemption })),
    ...serviceProxiesOf(snapshot).flatMap((proxy) =>
      neededBy(proxy).map((exemption) => ({ exemption, proxy: refOf(proxy) })),
    ),
  ];
  const { holding } = blockedSetsOf(snapshot).restart;
  const plugins = whyNeedsNetwork(workload) ? holding.filter(({ from }) => from === 'network').map(({ to }) => to) : [];
  const beforeNetwork = new Set(holding.filter(({ from }) => plugins.includes(from)).map(({ callout }) => callout));
  return webhooksOf(snapshot).flatMap((callout) => {
    const need = needed.find(({ exemption }) => exemption.callout === callout.id);
    return need || beforeNetwork.has(callout.id) ? [{ callout, ...need }] : [];
  });
}
