// The fields of Calico's and Cilium's policies that a saved snapshot keeps.
import {
  type CalicoEntity,
  type CalicoPolicy,
  type CiliumPolicy,
  type CiliumRule,
  type CiliumSpec,
  POLICY_KINDS,
} from '../../model/plugin-policies.ts';
import type { ListOf } from './list.ts';
import { IDENTITY, SELECTOR } from './pods.ts';

const ENTITY: ListOf<CalicoEntity> = {
  selector: true,
  notSelector: true,
  namespaceSelector: true,
  nets: true,
  notNets: true,
  ports: true,
  notPorts: true,
  serviceAccounts: { names: true, selector: true },
  services: { name: true },
};

const CALICO: ListOf<CalicoPolicy> = {
  ...IDENTITY,
  spec: {
    tier: true,
    order: true,
    selector: true,
    namespaceSelector: true,
    serviceAccountSelector: true,
    types: true,
    preDNAT: true,
    doNotTrack: true,
    ingress: { action: true, protocol: true, notProtocol: true, ipVersion: true, source: ENTITY, destination: ENTITY },
    egress: { action: true },
  },
};

const RULE: ListOf<CiliumRule> = {
  fromEndpoints: SELECTOR,
  fromEntities: true,
  fromCIDR: true,
  fromCIDRSet: { cidr: true },
  fromNodes: SELECTOR,
  fromGroups: {},
  icmps: {},
  toPorts: { ports: { port: true, endPort: true, protocol: true } },
};

const SPEC: ListOf<CiliumSpec> = {
  endpointSelector: SELECTOR,
  enableDefaultDeny: { ingress: true },
  ingress: RULE,
  ingressDeny: RULE,
};
const CILIUM: ListOf<CiliumPolicy> = { ...IDENTITY, spec: SPEC, specs: SPEC };

/** By `GROUP/KIND`. */
export const PLUGIN_POLICIES: [string, object][] = POLICY_KINDS.flatMap(({ plugin, groups, kind }) =>
  groups.map((group): [string, object] => [`${group}/${kind}`, plugin === 'Calico' ? CALICO : CILIUM]),
);
