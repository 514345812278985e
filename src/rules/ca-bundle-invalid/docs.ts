import type { RuleDocs } from '../rule.ts';

export const docs: RuleDocs = {
  summary: 'The caBundle is empty, a placeholder or unparseable.',
  fires:
    'In a cluster: the bundle holds no certificate. In manifests: neither does it, and no injector annotation or role in the input could fill it, or no injector would honour the annotation: it is under certmanager.k8s.io, or holds no valid name, or names a Certificate that goes elsewhere, the Secret of a Certificate in its place, or a Secret that does not allow direct injection.',
  silent:
    'For a URL with no bundle, which public roots may sign; for an APIService that skips verification, and a webhook that the API server serves itself; and for a manifest whose bundle is filled in at run time.',
  repair: "Restore the injector if there is one. Otherwise fix takes the CA from the backend's Secret.",
};
