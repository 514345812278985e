import type { RuleDocs } from '../rule.ts';

export const docs: RuleDocs = {
  summary: 'Calls go to unrelated pods, or to the kubelet.',
  fires:
    "The Service also selects pods that neither declare its target port nor mount its certificate, while others do; that is a warning as long as every call is answered. Or the pod port is 10250 and the pods share their node's address.",
  silent:
    'For two workloads that both serve it, such as a canary; for pods that lack a named target port, since they get no calls; and for port 10250 on the pod network.',
  repair: 'Narrow the selector, or move the webhook to a free port.',
};
