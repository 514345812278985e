import type { RuleDocs } from '../rule.ts';

export const docs: RuleDocs = {
  summary: 'A configuration that a release or a backend expects does not exist.',
  fires:
    "A deployed release holds a configuration that the cluster lacks, or the last hour of a backend's log asks for one. In manifests: a workload may update a configuration by name, may not create it, and it is not delivered. That is advice, unless the workload's arguments name it or its image is older than the chart.",
  silent:
    'While the release is being installed or upgraded, for a hook that its policy deletes, and once the configuration exists. Webhooks that a Job or a controller registers at run time are listed as unknown.',
  repair: 'Deliver the release again, or run the image that belongs to the chart.',
};
