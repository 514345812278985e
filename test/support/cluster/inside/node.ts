import type { Api } from '../api.ts';
import { KUBELET_PORT, NODES } from './network.ts';
import { timestamp } from './pod-status.ts';

const NOT_READY = { key: 'node.kubernetes.io/not-ready', effect: 'NoSchedule' };

function readyCondition(ready: boolean): object {
  return {
    type: 'Ready',
    status: ready ? 'True' : 'False',
    reason: ready ? 'KubeletReady' : 'KubeletNotReady',
    message: ready ? 'kubelet is posting ready status' : 'network plugin is not ready: cni plugin not initialized',
    lastHeartbeatTime: timestamp(),
    lastTransitionTime: timestamp(),
  };
}

export async function registerNode(nodeApi: Api, name: string, more: Record<string, string>): Promise<void> {
  const capacity = { cpu: '256', memory: '1Ti', 'ephemeral-storage': '1Ti', pods: '1000' };
  const labels = { 'kubernetes.io/hostname': name, 'kubernetes.io/os': 'linux', 'kubernetes.io/arch': 'amd64' };
  const { gitVersion } = await nodeApi.get('/version');
  await nodeApi.post('/api/v1/nodes', {
    metadata: { name, labels: { ...labels, ...more } },
    status: {
      capacity,
      allocatable: capacity,
      addresses: [{ type: 'InternalIP', address: NODES[name] }],
      daemonEndpoints: { kubeletEndpoint: { Port: KUBELET_PORT } },
      nodeInfo: { kubeletVersion: gitVersion, operatingSystem: 'linux', architecture: 'amd64' },
      conditions: [readyCondition(true)],
    },
  });
  // A node that comes back finds its old Lease.
  await nodeApi.request('POST', '/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases', {
    metadata: { name },
    spec: { holderIdentity: name, leaseDurationSeconds: 40 },
  });
}

/** Does the part of the node lifecycle controller too, which would set the taint. */
export async function reportNodeReady(nodeApi: Api, name: string, ready: boolean): Promise<void> {
  const path = `/api/v1/nodes/${name}`;
  const { spec } = await nodeApi.patch(`${path}/status`, { status: { conditions: [readyCondition(ready)] } });
  const others = (spec.taints ?? []).filter((taint: any) => taint.key !== NOT_READY.key);
  await nodeApi.patch(path, { spec: { taints: ready ? others : [...others, NOT_READY] } });
}
