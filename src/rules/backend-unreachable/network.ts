import { type Backend, podPort, podSpecsOf, readyEndpoints } from '../../analysis/backends/backend.ts';
import type { Platform } from '../../analysis/ownership/managed.ts';
import type { NetworkPolicy } from '../../model/kinds.ts';
import type { PodTemplate } from '../../model/pod-spec.ts';
import { manifestSnippet, type Remedy } from '../../model/remedy.ts';
import { selects } from '../../model/selectors.ts';
import type { Snapshot } from '../../model/snapshot.ts';
import { templateOf } from '../../model/workloads.ts';

type IngressRule = NonNullable<NonNullable<NetworkPolicy['spec']>['ingress']>[number];

/** The port that the API server dials. Firewalls see this one, not the Service's. */
export function dialledPort(backend: Backend): number | undefined {
  return readyEndpoints(backend)[0]?.port ?? (backend.port && podPort(backend.port, podSpecsOf(backend)[0]));
}

function opensPort({ ports }: IngressRule, port: number, pod: PodTemplate): boolean {
  if (!ports?.length) return true;
  return ports.some(({ port: from, endPort, protocol = 'TCP' }) => {
    if (protocol !== 'TCP') return false;
    if (typeof from === 'string') return podPort({ port, targetPort: from }, pod.spec) === port;
    return from === undefined || (from <= port && port <= (endPort ?? from));
  });
}

export interface Isolation {
  policies: NetworkPolicy[];
  /** `to-pods` shuts out a control plane that is no pod; `to-addresses` depends on where it is. */
  open: 'to-none' | 'to-pods' | 'to-addresses';
}

/** The NetworkPolicies that isolate the backend's pods, unless one of them opens the port to everyone. */
export function isolationOf(snapshot: Snapshot, backend: Backend): Isolation | undefined {
  const port = dialledPort(backend);
  const [pod]: PodTemplate[] = [...backend.pods, ...backend.workloads.map(templateOf)];
  if (!pod || !port || pod.spec?.hostNetwork) return undefined;
  const policies = snapshot
    .all('NetworkPolicy', backend.target.namespace)
    .filter(
      ({ spec }) =>
        selects(spec?.podSelector, pod.metadata?.labels) &&
        (!spec?.policyTypes?.length || spec.policyTypes.includes('Ingress')),
    );
  const rules = policies.flatMap(({ spec }) => spec?.ingress ?? []).filter((rule) => opensPort(rule, port, pod));
  const peers = rules.flatMap(({ from }) => from ?? []);
  const toEveryone =
    rules.some(({ from }) => !from?.length) ||
    peers.some(({ ipBlock }) => ipBlock?.cidr?.endsWith('/0') && !ipBlock.except?.length);
  if (policies.length === 0 || toEveryone) return undefined;
  return {
    policies,
    open: peers.some(({ ipBlock }) => ipBlock) ? 'to-addresses' : peers.length > 0 ? 'to-pods' : 'to-none',
  };
}

/** Cilium, Calico and others have policies of their own, which may open what a NetworkPolicy leaves closed. */
export function hasPluginPolicy(snapshot: Snapshot, { target }: Backend): boolean {
  return snapshot.data.objects.some(
    ({ apiVersion, kind, metadata: { namespace = target.namespace } }) =>
      kind.endsWith('NetworkPolicy') && !apiVersion.startsWith('networking.k8s.io/') && namespace === target.namespace,
  );
}

/** It names no source, since the control plane's address is seldom stable, and TLS still guards the port. */
export function admittingPolicy(backend: Backend): Remedy {
  const { name, namespace } = backend.target;
  return manifestSnippet([
    'apiVersion: networking.k8s.io/v1',
    'kind: NetworkPolicy',
    `metadata: {name: ${JSON.stringify(`${name}-from-control-plane`)}, namespace: ${JSON.stringify(namespace)}}`,
    'spec:',
    `  podSelector: {matchLabels: ${JSON.stringify(backend.selector ?? {}).replace(/"([:,])"/g, '"$1 "')}}`,
    '  policyTypes: [Ingress]',
    `  ingress: [{ports: [{protocol: TCP, port: ${dialledPort(backend)}}]}]`,
  ]);
}

export function platformStep(platform: Platform | undefined, port: string): Remedy {
  const steps: Record<Platform, string> = {
    k3s: `On k3s or RKE2: check that the node's agent is connected to the server, and that the node can reach its pods on TCP ${port}. A server without an agent needs --egress-selector-mode=cluster or pod.`,
    eks: `On EKS: allow TCP ${port} from the cluster security group in the nodes' security group.`,
    gke: `On GKE: add a firewall rule that allows TCP ${port} from the control plane's range to the nodes. A private cluster opens only 443 and 10250.`,
    aks: `On AKS: check that the konnectivity-agent pods in kube-system run, may reach the API server, and may reach this pod on TCP ${port}.`,
  };
  return platform ? steps[platform] : Object.values(steps);
}
