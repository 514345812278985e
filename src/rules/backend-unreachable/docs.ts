import type { RuleDocs } from '../rule.ts';

export const docs: RuleDocs = {
  summary: 'The pods are ready, but the API server cannot connect.',
  fires:
    'A call fails in the tunnel, in an HTTP proxy or on a Service that cannot be routed to, is refused, is dropped or gets no answer in time. A failure seen only through the service proxy is a warning, and so is a NetworkPolicy that opens the port to nobody where no call was made.',
  silent:
    "When a call through the API server is answered, whatever the NetworkPolicies say, and for a webhook that was only hidden by another's failure.",
  repair:
    "Open the pod's port, not the Service's, to the control plane. The finding names the pods and their nodes, and any NetworkPolicy, or policy of Calico or Cilium, that shuts out the control plane or its tunnel's agents. On k3s, EKS, GKE or AKS it gives that platform's step. Where the tunnel's agent has no ready pod, it names that instead. As a last resort: fix NAME --fail-open.",
};
