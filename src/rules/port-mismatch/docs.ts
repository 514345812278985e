import type { RuleDocs } from '../rule.ts';

export const docs: RuleDocs = {
  summary: 'The Service has no such port, or its named target port leads nowhere.',
  fires:
    "The webhook names a port that the Service does not offer over TCP (443 when it names none), or the Service's targetPort is a name that no selected pod declares. A lost port is a warning while an old connection still answers.",
  silent:
    'For an ExternalName Service, and for a numeric targetPort that the pods do not declare, since a container may listen without declaring it.',
  repair:
    "Name the Service's port, not the pod's. Where exactly one of the Service's ports serves a trusted certificate, fix points the webhook at it.",
};
