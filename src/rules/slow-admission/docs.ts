import type { RuleDocs } from '../rule.ts';

export const docs: RuleDocs = {
  summary: 'The timeouts on one request add up past its deadline, or a webhook nears its timeout.',
  fires:
    'The API server gives a write 34 seconds. Mutating webhooks run in turn and validating ones together, so their timeouts add up. It is a warning when those that fail open pass the deadline alone, since an outage then blocks the write after all, and advice otherwise. A measured call that takes 60% of its timeout is a warning too.',
  silent: 'For a single legal timeout of 30 seconds, and for webhooks that never match the same request.',
  repair: 'Shorten timeoutSeconds, or narrow the rules. For a slow backend, give it more CPU or replicas.',
};
