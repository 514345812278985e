import type { RuleDocs } from '../rule.ts';

export const docs: RuleDocs = {
  summary: 'Its owner no longer wants it, or an upgrade or uninstall will leave it behind.',
  fires:
    'The Helm release, Argo CD Application or Flux inventory that once listed it does not list it, even as a hook. Or its backend is gone and nothing owns it, once it is ten minutes old or its namespace is gone too. Or it has older chart labels than its backend, which refuses its path. Or only an old Helm record lists it, and the Argo CD or Flux object that took over its backend does not, in which case fix leaves it. The Service may be healthy. One that still answers, or is only down for now, is a warning. In plan: the upgrade or uninstall will leave it behind.',
  silent:
    'For a backend of any kind that is scaled to zero or has lost only its Service, one that someone has applied since it was dropped, a release that is being installed or upgraded, and a webhook that a running controller registers. An owner that cannot be read is listed as unknown.',
  repair:
    'Delete it with "fix", which keeps a copy. That needs its name unless a record or the chart labels prove it unwanted. For a conversion webhook, restore the converter or turn conversion off, and never delete the CRD.',
};
