import type { RuleDocs } from '../rule.ts';

export const docs: RuleDocs = {
  summary: 'A hook can block the next upgrade or uninstall, or a webhook that is a hook outlives its release.',
  fires:
    'Under Helm 3, a hook whose delete policy lacks before-hook-creation fails with "already exists" once a copy is left over: a warning if only a failed run would leave one, an error where a copy exists or is sure to, and active once an upgrade or uninstall has stopped at a hook. Under other tools, when a leftover Job has failed or its template changes. Also for a webhook configuration that is a hook and that nothing removes on uninstall.',
  silent:
    'For hooks with no delete policy, since the default is before-hook-creation; for test hooks; while a hook is running; and where a delete hook or Job removes the configuration. Helm 4 and Argo CD apply over a leftover.',
  repair:
    'Add before-hook-creation to the policy, as harden does. fix deletes a leftover that blocks now and that nothing uses, and others by name. Make a lasting configuration an ordinary object.',
};
