import type { RuleDocs } from '../rule.ts';

export const docs: RuleDocs = {
  summary: 'Draining or losing some nodes takes a backend down, or the drain cannot finish.',
  fires:
    'Under preflight. A warning where a backend loses its last ready pod and comes back by itself. An error where it stays down, or where a budget or a webhook holds up the drain.',
  silent: 'Where a ready pod remains or a budget keeps one, and for a DaemonSet in a drain.',
  repair: 'Add a replica or a PodDisruptionBudget, drain the nodes one at a time, or exempt the pods with fix.',
};
