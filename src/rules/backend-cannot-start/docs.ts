import type { RuleDocs } from '../rule.ts';

export const docs: RuleDocs = {
  summary: "Its backend's next pod would be refused, fit no node, or lack something that it mounts.",
  fires:
    'The next pod of the backend, or of the network plugin or tunnel agent that it needs, would not run: admission refuses it, no node suits its selector, affinities and tolerations, or a ConfigMap, a Secret or one of their keys is missing. It is an error if the webhook fails closed. It is a warning if it fails open, or if the real pod may fare better than the one that was judged.',
  silent:
    'Where another workload serves the same Service, where only its own pods hold the quota or the nodes that it needs, and for an optional source. Where a node autoscaler may add a node, that is listed as unknown. A backend that is down now, with pods that are unschedulable or wait for a Secret, gets backend-unavailable.',
  repair:
    'Change the pod template, or restore what it needs, as the finding says. Keep the pods that still run until then.',
};
