import { setMaxListeners } from 'node:events';
import type { AdmissionCallout } from '../../model/callout.ts';
import type { KubeObject } from '../../model/objects.ts';
import type { ProbeResult } from '../../model/probe-result.ts';
import type { KubeClient } from '../kube/client.ts';
import { AdmissionRounds } from './admission-rounds.ts';
import type { AttemptSources } from './attempts.ts';
import { SAMPLE_NAME } from './built-in-samples.ts';
import { Inquiry, mayBeUpToTheObject } from './inquiry.ts';
import { mutatorsBefore } from './reach.ts';
import type { ServedChains } from './served-chains.ts';
import { concludeByProxy, type ProxyResult, reviewThroughProxy } from './service-proxy.ts';
import { labelsFor, writesCoveredBy } from './targets.ts';

/** A made-up object of a kind that the webhook handles. Nothing that exists is sent through the proxy. */
export async function reviewedObject(
  { webhook }: AdmissionCallout,
  { snapshot, samples, home }: AttemptSources,
): Promise<KubeObject | undefined> {
  const rules = webhook.rules.map((rule) => ({
    ...rule,
    operations: ['CREATE'],
    resources: rule.resources?.map((resource) => resource.replace(/\/.*/, '')),
  }));
  for (const write of writesCoveredBy(snapshot, { ...webhook, rules })) {
    const target = { ...write, namespace: write.resource.namespaced ? home : undefined };
    const [object] = await samples.made(target, labelsFor(target, webhook));
    if (object) return object;
  }
  return undefined;
}

async function tryProxy(
  client: KubeClient,
  callout: AdmissionCallout,
  sources: AttemptSources,
  signal: AbortSignal,
): Promise<ProxyResult> {
  const { snapshot, home } = sources;
  const object = await reviewedObject(callout, sources);
  const standIn = { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: SAMPLE_NAME, namespace: home } };
  const result = await reviewThroughProxy(client, snapshot, callout, object ?? standIn, signal);
  if (object || result.state !== 'failed' || !mayBeUpToTheObject(result.error)) return result;
  return { state: 'unavailable', why: 'no object of a kind that it handles could be made' };
}

/** Dry runs and the metrics first, then the service proxy for the webhooks that they leave unproven. */
export async function probeWebhooks(
  client: KubeClient,
  callouts: readonly AdmissionCallout[],
  sources: AttemptSources,
  chains: ServedChains,
  onProgress: (proven: number) => void,
): Promise<[id: string, result: ProbeResult][]> {
  const finished = new AbortController();
  setMaxListeners(0, finished.signal);
  const askProxy = (inquiry: Inquiry): Promise<ProxyResult> => {
    inquiry.proxy ??= tryProxy(client, inquiry.callout, sources, finished.signal);
    return inquiry.proxy;
  };
  const inquiries = callouts.map((callout) => new Inquiry(callout, sources));
  const rounds = new AdmissionRounds(client, sources, chains, askProxy);
  const isFailing = (other: AdmissionCallout): boolean =>
    inquiries.some(({ callout, result }) => callout === other && result?.state === 'failing');

  const conclude = async (inquiry: Inquiry): Promise<ProbeResult> => {
    const { callout, result, provisional, unseen } = inquiry;
    const proof = result ?? provisional;
    if (proof) return proof;
    if (callout.webhook.rules.length === 0) return { state: 'unknown', detail: inquiry.obstacle };
    if (unseen && !unseen.wasCalled) inquiry.maskedBy ??= mutatorsBefore(callout, unseen.attempt).find(isFailing);
    const blindness = unseen && `; ${rounds.meter.unavailable ?? 'the metrics do not single out its call'}`;
    return concludeByProxy(
      inquiry,
      await askProxy(inquiry),
      `${inquiry.obstacle}${blindness ?? ''}`,
      chains,
      client.clock,
    );
  };
  try {
    await rounds.run(inquiries, () => onProgress(inquiries.filter(({ result }) => result).length));
    return await Promise.all(inquiries.map(async (inquiry) => [inquiry.callout.id, await conclude(inquiry)]));
  } finally {
    finished.abort();
  }
}
