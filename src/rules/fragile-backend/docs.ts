import type { RuleDocs } from '../rule.ts';

export const docs: RuleDocs = {
  summary: 'A fail-closed webhook can go down in routine maintenance.',
  fires:
    'As advice, shown with -v: the backend has one replica, sits on one node, may stop all its pods in a rollout, or lacks a readiness probe or a PodDisruptionBudget.',
  silent: 'For a webhook that fails open, and for one that is broken already.',
  repair: 'Run two replicas on different nodes, with a readiness probe and a PodDisruptionBudget.',
};
