import type { RuleDocs } from '../rule.ts';

export const docs: RuleDocs = {
  summary: 'An exemption that this tool added lets more past the webhook than it was meant for.',
  fires:
    'Before Kubernetes 1.28, fix and harden can exempt pods only by a label that any pod can set, or by a whole namespace. It is a warning for as long as that selector is there. It is known by its annotation, or else because it has the form that fix adds and neither a field manager nor the manifest claims it. Also for a selector that a guard has left past its deadline.',
  silent:
    "For match conditions, for selectors that the chart or a person wrote, during a guard's heal, and for an annotation whose selector is gone.",
  repair:
    'Take it out with undo, or with the printed command. On Kubernetes 1.28 or later, fix or harden then adds a match condition that other pods cannot use.',
};
