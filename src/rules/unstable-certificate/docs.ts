import type { RuleDocs } from '../rule.ts';

export const docs: RuleDocs = {
  summary: 'Each render makes a new certificate under this delivery tool.',
  fires:
    'Two renders of the chart give different certificates, and the tool applies them on upgrade. It is an error where only one of Secret and bundle is replaced, and only advice where Helm replaces the pods along with it. On a cluster: the last two Helm revisions each made a new CA, or Argo CD shows both out of sync at a revision that it has synced.',
  silent:
    'For a chart that reuses its certificate through lookup, under Helm and Flux, where lookup can read the cluster. The chart is rendered over its own objects to see that it does, with the values given. One rendered file cannot show it, so that is listed as unknown.',
  repair: "Have cert-manager or the controller issue the certificate, or supply one through the chart's values.",
};
