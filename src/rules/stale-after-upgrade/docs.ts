import type { RuleDocs } from '../rule.ts';

export const docs: RuleDocs = {
  summary: 'Changed settings never arrive.',
  fires:
    "An upgrade changes a ConfigMap or Secret but not the template of the pods that read it, or it changes what a hook applies that runs only on install. On a cluster, Helm's revisions are compared, and the pods must be older than the change, by the cluster's clock. If the release's record was copied, as by a restore, pods that started between the upgrade and the copy are listed as unknown. Without an upgrade to compare, lint warns of such a hook, and advises a checksum for a backend.",
  silent:
    "Where the pod template changes, a reloader is asked for, or another hook does the same work on upgrade. Also for certificates, for values that differ in every render, and for files mounted by anything but a webhook's backend.",
  repair:
    'Restart the pods. To prevent it, add a checksum of the settings to the pod template, and the upgrade event to the hook.',
};
