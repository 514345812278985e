// The network policies of Calico and Cilium, as far as this program reads them.
import type { KubeObject } from './objects.ts';
import type { LabelSelector } from './selectors.ts';

export interface CalicoEntity {
  selector?: string;
  notSelector?: string;
  namespaceSelector?: string;
  nets?: string[];
  notNets?: string[];
  ports?: (number | string)[];
  notPorts?: (number | string)[];
  serviceAccounts?: { names?: string[]; selector?: string };
  services?: { name?: string };
}

export interface CalicoRule {
  action?: string;
  protocol?: string | number;
  notProtocol?: string | number;
  ipVersion?: number;
  source?: CalicoEntity;
  destination?: CalicoEntity;
}

export interface CalicoPolicy extends KubeObject {
  spec?: {
    tier?: string;
    order?: number;
    selector?: string;
    namespaceSelector?: string;
    serviceAccountSelector?: string;
    types?: string[];
    preDNAT?: boolean;
    doNotTrack?: boolean;
    ingress?: CalicoRule[];
    egress?: { action?: string }[];
  };
}

export interface CiliumRule {
  fromEndpoints?: LabelSelector[];
  fromEntities?: string[];
  fromCIDR?: string[];
  fromCIDRSet?: { cidr?: string }[];
  fromNodes?: LabelSelector[];
  fromGroups?: object[];
  icmps?: object[];
  toPorts?: { ports?: { port?: string | number; endPort?: number; protocol?: string }[] }[];
}

export interface CiliumSpec {
  endpointSelector?: LabelSelector;
  enableDefaultDeny?: { ingress?: boolean };
  ingress?: CiliumRule[];
  ingressDeny?: CiliumRule[];
}

export interface CiliumPolicy extends KubeObject {
  spec?: CiliumSpec;
  specs?: CiliumSpec[];
}

export interface PolicyKind {
  plugin: 'Calico' | 'Cilium';
  /** Calico serves the same objects through its own API server and as custom resources. */
  groups: string[];
  kind: string;
  namespaced: boolean;
}

const CALICO_GROUPS = ['projectcalico.org', 'crd.projectcalico.org'];

export const POLICY_KINDS: readonly PolicyKind[] = [
  { plugin: 'Calico', groups: CALICO_GROUPS, kind: 'NetworkPolicy', namespaced: true },
  { plugin: 'Calico', groups: CALICO_GROUPS, kind: 'GlobalNetworkPolicy', namespaced: false },
  { plugin: 'Cilium', groups: ['cilium.io'], kind: 'CiliumNetworkPolicy', namespaced: true },
  { plugin: 'Cilium', groups: ['cilium.io'], kind: 'CiliumClusterwideNetworkPolicy', namespaced: false },
];

/** The kind in the scope of a read. It has the group, since Kubernetes has a NetworkPolicy too. */
export function scopeKindOf(group: string, kind: string): string {
  return `${kind}.${group}`;
}
