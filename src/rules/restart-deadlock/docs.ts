import type { RuleDocs } from '../rule.ts';

export const docs: RuleDocs = {
  summary: 'With all pods gone, the backend can never start.',
  fires:
    "A fail-closed webhook intercepts a request that its own backend needs in order to start: the creation, binding, token or status of a pod, or the update of its EndpointSlice. The cycle may run through other webhooks' backends, the network plugin, a chained plugin or the control-plane tunnel. It may also run through the Node update that removes a start-up taint, the creation of a ConfigMap or Secret that the backend lacks, or the Job that would write the caBundle. Each webhook on it gets a finding, which is active while the cycle really holds.",
  silent:
    'For a webhook that fails open or calls a URL, one that is only stuck behind a cycle, and one whose Service has another workload that can start. A match that cannot be decided is listed as unknown.',
  repair:
    'Exempt the blocked requests and nothing else. "fix" does that in a cluster, and "harden" in manifests. Deleting a pod does not test it, since the old pod admits its replacement.',
};
