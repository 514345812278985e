import type { RuleDocs } from '../rule.ts';

export const docs: RuleDocs = {
  summary: 'The manifest and a controller both write a field such as caBundle.',
  fires:
    'When a manifest sets what a controller will write: a caBundle, even to "", the empty keys of a certificate in a Secret, or the namespace of a conversion; or when managedFields shows another writer of a field that the manifest sets differently. Helm 4 fails the upgrade, Helm 3 and kubectl overwrite the value, and Argo CD and Flux fight over it. It is an error under any tool where the API server refuses the result: a placeholder caBundle in a CRD from Kubernetes 1.31, or an injected one that stays behind when server-side apply drops the conversion. In plan, also when the new version changes an immutable field, such as a selector. Also when a setting such as Replace=true or --force replaces the object and wipes what was filled in, or when the tool refuses its settings together.',
  silent:
    'When the manifest leaves the field out, when it holds a real CA and no injector is asked for, for an empty caBundle under a Flux Kustomization, which leaves it out, for a hook that is recreated on each run, for a field that a live Argo CD Application ignores with RespectIgnoreDifferences=true, and for an APIService under Helm 3, which patches only what the chart changed.',
  repair:
    'Give each field one writer: leave it out of the manifest. webhook-doctor harden drops a placeholder caBundle and the empty keys of a Secret. A selector stays: give it the live value, or on AKS annotate the configuration with admissions.enforcer/disabled: "true".',
};
