import { UserError } from '../../model/errors.ts';
import { isRecord, type KubeObject } from '../../model/objects.ts';
import { hasStatus } from '../kube/errors.ts';
import { visitMetadata } from '../kube/heavy-list.ts';
import type { Collector } from './collector.ts';

export async function readConfigurations(
  collector: Collector,
  kind: 'MutatingWebhookConfiguration' | 'ValidatingWebhookConfiguration',
): Promise<void> {
  const { client } = collector;
  try {
    for (const configuration of await client.list(kind)) collector.add(configuration);
    collector.cover({ kind });
  } catch (error) {
    if (!hasStatus(error, 403, 404, 429, 500, 502, 503, 504)) throw error;
    const lead = error.status === 403 ? 'no permission to list' : 'cannot list';
    throw new UserError(`${lead} the webhook configurations of ${client.cluster}: ${error.message}`);
  }
}

/** Whether a CRD may have a conversion webhook, going by the record of which fields were written. */
function mayConvert({ metadata }: KubeObject): boolean {
  const specs = (metadata.managedFields ?? []).map(({ fieldsV1 }) => fieldsV1?.['f:spec']).filter(isRecord);
  const isRecorded = specs.some((spec) => 'f:group' in spec);
  const hasWebhook = ({ 'f:conversion': conversion }: Record<string, unknown>): boolean =>
    isRecord(conversion) && ('f:webhook' in conversion || 'f:webhookClientConfig' in conversion);
  return !isRecorded || specs.some(hasWebhook);
}

/** CRDs are the heavy list, so only those that may convert are read whole. The others have their metadata alone. */
async function readDefinitions(collector: Collector): Promise<void> {
  const kind = 'CustomResourceDefinition';
  const converting = new Set<string>();
  const listed = await collector.attempt({ kind }, async () => {
    await visitMetadata(collector.client, kind, (definition) => {
      if (mayConvert(definition)) converting.add(definition.metadata.name);
      else collector.add(definition);
    });
    return true;
  });
  if (!listed) return;
  await Promise.all([...converting].map((name) => collector.get(kind, name)));
  const unread = [...converting].filter((name) => !collector.covers({ kind, name }));
  if (unread.length === 0) collector.cover({ kind });
  else collector.miss({ kind }, `some that may have a conversion webhook could not be read, such as ${unread[0]}`);
}

/** Everything that registers a callout. Without the webhook configurations there is no job to do. */
export async function readCallouts(collector: Collector): Promise<void> {
  await Promise.all([
    readConfigurations(collector, 'MutatingWebhookConfiguration'),
    readConfigurations(collector, 'ValidatingWebhookConfiguration'),
    collector.list('APIService'),
    readDefinitions(collector),
  ]);
}
