import type { RuleDocs } from '../rule.ts';

export const docs: RuleDocs = {
  summary: 'While it is down, nodes cannot join, or leaders lose their leases.',
  fires:
    "A fail-closed webhook gets the Leases of the controller manager, the scheduler or the nodes, or a joining node's registration, status or certificate request. A fail-open one counts if its timeout outlasts a renewal: over 3 s for a leader, 10 s or more for a node. It is an error if it is failing now and no other rule says why, or if the controllers that would restart its pods need it in order to be elected. Otherwise it is a warning.",
  silent:
    'Where selectors or match conditions leave those requests out, for a short timeout under Ignore, and for a webhook that gets only other changes to Nodes.',
  repair:
    'Exclude Leases and Nodes with a match condition, or name only the resources that the webhook checks. A namespace selector cannot exclude Nodes.',
};
