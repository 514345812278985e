import { impersonated, type Operation, operationOn } from '../../analysis/admission/request.ts';
import { traceObject } from '../../analysis/admission/trace.ts';
import { readAdmission, readRequester, readStored } from '../../io/cluster/admission.ts';
import type { KubeClient } from '../../io/kube/client.ts';
import { type ConnectOptions, connect } from '../../io/kube/connect.ts';
import { NoClusterError } from '../../io/kube/errors.ts';
import { readManifests } from '../../io/manifests/inputs.ts';
import type { InputOptions } from '../../io/manifests/parts.ts';
import { isWebhookConfiguration, webhooksOf } from '../../model/callout.ts';
import { UserError } from '../../model/errors.ts';
import { uniqueBy } from '../../model/groups.ts';
import { formatObject, type KubeObject, keyOf } from '../../model/objects.ts';
import { count } from '../../model/phrases.ts';
import type { Report, TracedCall, Verdict } from '../../model/report.ts';
import { Snapshot, type SnapshotData } from '../../model/snapshot.ts';
import { templateOf } from '../../model/workloads.ts';
import { surroundingsOf } from '../delivery.ts';

export interface TraceOptions extends ConnectOptions, InputOptions {
  filename: string[];
  webhooks?: string[];
  offline?: boolean;
  operation?: Operation;
  subresource?: string;
}

function clientFor(options: TraceOptions): KubeClient | NoClusterError | undefined {
  if (options.offline || options.webhooks) return undefined;
  try {
    return connect(options);
  } catch (error) {
    if (error instanceof NoClusterError) return error;
    throw error;
  }
}

function verdictOf(calls: TracedCall[], subject: string, isSure: boolean): Verdict {
  const total = (wanted: TracedCall['verdict']): number => calls.filter(({ verdict }) => verdict === wanted).length;
  const [rejected, unknown] = [total('rejected'), total('unknown')];
  const parts = [
    count(total('called'), 'call'),
    `${total('skipped')} skipped`,
    rejected > 0 && `${rejected} rejected`,
    unknown > 0 && `${unknown} unknown`,
  ];
  const level = rejected > 0 ? 'warning' : isSure ? 'clean' : 'unknown';
  return { level, text: `${subject}: ${calls.length > 0 ? parts.filter(Boolean).join(', ') : 'no webhooks'}.` };
}

function offlineData(objects: KubeObject[], options: TraceOptions, noCluster?: NoClusterError): SnapshotData {
  if (!objects.some(isWebhookConfiguration)) {
    const hint = 'To trace without a cluster, give webhook configurations with --webhooks PATH.';
    throw new UserError(noCluster ? `${noCluster.message}\n${hint}` : 'there is no webhook configuration in the input');
  }
  return { origin: 'manifests', ...surroundingsOf(options), objects, coverage: [], gaps: [] };
}

/** The cluster, with the input's own configurations, and with the namespaces and CRDs that it would add. */
async function liveData(
  client: KubeClient,
  added: KubeObject[],
  objects: KubeObject[],
  options: TraceOptions,
): Promise<SnapshotData> {
  const live = await readAdmission(client, objects);
  const all = [...added, ...live.objects, ...added.filter(isWebhookConfiguration)];
  return { ...live, kubeVersion: options.kubeVersion ?? live.kubeVersion, objects: all };
}

export async function trace(options: TraceOptions): Promise<Report> {
  const { subresource } = options;
  const operation = options.operation ?? operationOn(subresource);
  if (operation === 'CONNECT' && !subresource) {
    throw new UserError('CONNECT is only ever sent to a subresource: add --subresource, such as exec or proxy');
  }
  const connection = clientFor(options);
  const [client, noCluster] = connection instanceof NoClusterError ? [undefined, connection] : [connection];
  const reading = { ...options, namespace: options.namespace ?? (client?.namespace || undefined) };
  const input = await readManifests(options.filename, reading);
  const extra = options.webhooks ? await readManifests(options.webhooks, reading) : undefined;
  const objects = uniqueBy(
    input.manifests.map(({ object }) => object),
    keyOf,
  );
  const added = operation === 'DELETE' ? [] : objects;
  const snapshot = new Snapshot(
    client
      ? await liveData(client, added, objects, options)
      : offlineData([...(extra?.manifests ?? []).map(({ object }) => object), ...objects], options, noCluster),
  );

  const asksWho = webhooksOf(snapshot).some(({ webhook }) =>
    webhook.matchConditions.some(({ expression }) => expression.includes('userInfo')),
  );
  const user = options.as
    ? impersonated(options.as, options.asGroup)
    : client && asksWho
      ? await readRequester(client)
      : undefined;
  const needsOld = operation === 'UPDATE' || operation === 'DELETE';
  const traces = await Promise.all(
    objects.map(async (object) => {
      const stored = client && needsOld ? await readStored(client, snapshot, object) : undefined;
      const oldObject = stored?.state === 'found' ? stored.object : undefined;
      const oldObjectUnread = stored?.state === 'unknown' ? stored.why : undefined;
      const traced = traceObject(object, operation, snapshot, { subresource, user, oldObject, oldObjectUnread });
      if (stored && !oldObject) {
        const why = `${oldObjectUnread ?? 'it does not exist'}; the input stands in for it`;
        traced.unknown.push({ what: `the stored ${formatObject(object)}`, why });
      }
      return traced;
    }),
  );

  const calls = traces.flatMap((traced) => traced.calls);
  const doubts = [...input.unknown, ...(extra?.unknown ?? []), ...traces.flatMap((traced) => traced.unknown)];
  const unknown = uniqueBy(doubts, ({ what, why }) => `${what}|${why}`);
  const own = added.filter(isWebhookConfiguration).length;
  const what = `${operation} of ${subresource ? `the ${subresource} of ` : ''}${count(objects.length, 'object')}`;
  const subject = `${what} ${client ? `on ${client.cluster}` : 'against the given webhooks'}`;
  const summary = [
    client &&
      own > 0 &&
      `This counts the input's ${count(own, 'webhook configuration')} as installed. --offline leaves out the cluster's.`,
    !client && operation === 'UPDATE' && "Without a cluster, the stored object is taken to have the input's labels.",
    operation === 'CREATE' &&
      objects.some((object) => templateOf(object).spec?.containers) &&
      'The pods of a workload are requests of their own, which may meet other webhooks. Trace a Pod for those.',
    calls.some(({ type, verdict }) => type === 'mutating' && verdict === 'called') &&
      'Mutating webhooks run first, in this order, and may change what later ones see.',
  ].flatMap((line) => line || []);
  const verdict = verdictOf(calls, subject, unknown.length === 0);
  return { command: 'trace', subject, verdict, findings: [], unknown, calls, summary };
}
