import { CONFIGURATION_GROUP, CONFIGURATION_KINDS } from '../../model/callout.ts';
import { groupOf, isRecord, type KubeObject, versionOf } from '../../model/objects.ts';
import { type FieldError, fieldError } from './shape.ts';

function isMeantAsConfiguration({ apiVersion, kind, webhooks, spec }: KubeObject): boolean {
  const hasWebhooks = Array.isArray(webhooks) && webhooks.some((entry) => isRecord(entry) && 'clientConfig' in entry);
  const isInGroup = groupOf(apiVersion) === CONFIGURATION_GROUP;
  if (isInGroup) return hasWebhooks || /webhook/i.test(kind);
  // A custom resource may list webhooks in the same way, under a kind of its own.
  return hasWebhooks && !spec && (CONFIGURATION_KINDS.some((known) => known === kind) || !apiVersion.includes('.'));
}

/** A webhook configuration under a kind or version that no cluster has. It would pass for some other object. */
export function misnamed(object: KubeObject): FieldError | undefined {
  if (!isMeantAsConfiguration(object)) return undefined;
  const { apiVersion, kind } = object;
  if (!CONFIGURATION_KINDS.some((known) => known === kind))
    return fieldError(`must be ${CONFIGURATION_KINDS.join(' or ')}`, 'kind');
  const isServed = groupOf(apiVersion) === CONFIGURATION_GROUP && /^v1(beta1)?$/.test(versionOf(apiVersion));
  return isServed ? undefined : fieldError(`must be ${CONFIGURATION_GROUP}/v1`, 'apiVersion');
}
