import type { RuleDocs } from '../rule.ts';

export const docs: RuleDocs = {
  summary: 'The bundle does not sign the serving certificate, or the name is not among its SANs.',
  fires:
    'The bundle, the Secret and what the pods serve disagree, and the finding says which one differs, or that a proxy or sidecar shows another certificate. Also for a certificate that is not for servers. A Secret that will break calls once the pods load it is a warning.',
  silent:
    'For a mounted certificate that is not the serving one, and for a manifest whose bundle is replaced at run time.',
  repair:
    'fix takes the CA from the Secret, or restarts pods that serve a stale certificate. By name, it replaces a misnamed certificate that nothing renews.',
};
