import type { RuleDocs } from '../rule.ts';

export const docs: RuleDocs = {
  summary: "The backend's image, the chart's app version, the configuration and the CRDs disagree.",
  fires:
    "The image's tag is another version than the chart's app version, or a configuration or CRD carries the labels of another chart version than the workload. In plan, also for a new tag on the same digest, and for a chart's crds/ that Helm will not upgrade; that is an error where the upgrade needs a version that only the new CRD serves, or removes the old converter's Service or port. On a cluster, also where conversions fail because Helm has left an older CRD than the release's chart ships. Otherwise it is a warning, and an error once the backend refuses a path or its log asks for a configuration that does not exist. A digest overrides the tag.",
  silent:
    'For a tag that is not a version, for an app version that is clearly numbered separately from the image, for a CRD that only spells out a default, and while the release is being upgraded.',
  repair: 'Take chart, tag, digest and CRDs from one published release.',
};
