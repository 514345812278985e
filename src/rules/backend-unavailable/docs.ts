import type { RuleDocs } from '../rule.ts';

export const docs: RuleDocs = {
  summary: 'Its Service is missing, or has no ready endpoint.',
  fires:
    'A webhook that is still wanted names a Service that does not exist, or whose pods are scaled to zero, crashing, unschedulable, waiting for an image or a Secret, or not ready. A Service that is gone or selects nothing is a warning while an old connection still answers. In manifests: the Service goes to another namespace, is left out, or selects none of the workloads.',
  silent:
    'For a URL, for a Service without a selector unless a call shows it empty, and for a backend that is not part of the input or could not be read, which is listed as unknown. So is a conversion that names another namespace, if its own backend may update the CRD.',
  repair:
    'Bring the backend back, as the finding says. Where its own webhook blocks that, the finding first says how to get past the webhook. Where its own Service is merely in another namespace, "fix NAME" points the webhook at it. Where it has just been uninstalled, "fix NAME" deletes it.',
};
