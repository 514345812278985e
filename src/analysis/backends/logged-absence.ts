import { CONFIGURATION_GROUP } from '../../model/callout.ts';
import { uniqueBy } from '../../model/groups.ts';
import type { Workload } from '../../model/kinds.ts';
import { type ObjectRef, refKey } from '../../model/objects.ts';
import type { LoggedAbsence } from '../../model/release.ts';
import { selects } from '../../model/selectors.ts';
import type { Snapshot } from '../../model/snapshot.ts';

// The API server's words, in whatever quoting a logger has put around the name.
const NOT_FOUND =
  /(mutating|validating)webhookconfigurations?(?:\.admissionregistration\.k8s\.io)? [\\"']{1,8}([a-z0-9][a-z0-9.-]{0,252})[\\"']{1,8} not found/gi;

/** The webhook configurations that a log says do not exist. */
export function absencesIn(log: string): ObjectRef[] {
  const refs = [...log.matchAll(NOT_FOUND)].map(([, type = '', name = '']) => ({
    group: CONFIGURATION_GROUP,
    kind: `${type.toLowerCase() === 'mutating' ? 'Mutating' : 'Validating'}WebhookConfiguration`,
    name,
  }));
  return uniqueBy(refs, refKey);
}

export function isAbsent(snapshot: Snapshot, ref: ObjectRef): boolean {
  return !snapshot.find(ref) && snapshot.whyUnread(ref) === undefined;
}

/** What a workload's pods could not find and is still absent, once for each configuration. */
export function absencesLoggedBy(snapshot: Snapshot, { metadata, spec }: Workload): LoggedAbsence[] {
  const logged = (snapshot.data.loggedAbsences ?? []).filter(({ pod, configuration }) => {
    const found = pod.namespace === metadata.namespace ? snapshot.find(pod) : undefined;
    return (
      found && spec?.selector && selects(spec.selector, found.metadata.labels) && isAbsent(snapshot, configuration)
    );
  });
  return uniqueBy(logged, ({ configuration }) => refKey(configuration));
}
