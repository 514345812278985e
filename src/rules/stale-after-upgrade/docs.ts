import type { RuleDocs } from '../rule.ts';

export const docs: RuleDocs = {
  summary: 'Changed settings never arrive.',
  fires:
    "An upgrade changes a ConfigMap or Secret but not the template of the pods that read it, or it changes what a hook applies that runs only on install. On a cluster, Helm's revisions are compared, and the pods must be older than the change, by the cluster's clock. Where the release's record is a copy, pods that started between Helm's own time and that of the copy are unknown. Without an upgrade to compare, lint warns of such a hook, and advises a checksum for a backend.",
  silent:
    "Where the pod template changes, a reloader is asked for, or another hook does the same work on upgrade. Also for certificates, for values that differ in every render, and for files mounted by anything but a webhook's backend.",
  repair:
    'Roll the pods. For good, add a checksum of the settings to the pod template, and the upgrade event to the hook.',
};
