import { CONFIGURATION_GROUP } from '../../model/callout.ts';
import { uniqueBy } from '../../model/groups.ts';
import { type ObjectRef, refKey } from '../../model/objects.ts';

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
