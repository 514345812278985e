import { classifyCallFailure, failedAt } from '../../analysis/backends/call-failure.ts';
import { isNeverCalled } from '../../analysis/backends/symptoms.ts';
import { servingSecretOf } from '../../analysis/certificates/serving-secret.ts';
import { type AggregatedCallout, type Callout, type ConversionCallout, isAdmission } from '../../model/callout.ts';
import type { KubeObject } from '../../model/objects.ts';
import type { ProbeResult } from '../../model/probe-result.ts';
import type { Snapshot } from '../../model/snapshot.ts';
import type { KubeClient } from '../kube/client.ts';
import { probeWebhooks } from './admission-probe.ts';
import { probeAggregated } from './aggregated-probe.ts';
import { type AttemptSources, attemptSources } from './attempts.ts';
import { probeConversion } from './conversion-probe.ts';
import { callsNeeded } from './mixed-backend.ts';
import { ServedChains } from './served-chains.ts';

type Probes = Record<string, ProbeResult>;

export interface ProbeOptions {
  /** The user's own objects, which are tried first. */
  samples?: readonly KubeObject[];
  /** The namespace to favour for dry runs. By default the context's. */
  namespace?: string;
  /** Leaves out the served certificates that only a diagnosis needs. */
  proofOnly?: boolean;
  onProgress?: (text: string) => void;
}

function wantsServedChain(snapshot: Snapshot, callout: Callout, { state, error, served }: ProbeResult): boolean {
  if (served || !callout.verifiesCertificate || isNeverCalled(snapshot, callout)) return false;
  if (error !== undefined) return failedAt(classifyCallFailure(error), 'bundle', 'certificate');
  return state !== 'answering' || servingSecretOf(snapshot, callout) === undefined;
}

/** Adds what the pods serve, where the failure is about that or where no mounted Secret shows it. */
export async function withServedChains(
  snapshot: Snapshot,
  callouts: readonly Callout[],
  probes: Probes,
  chains: ServedChains,
): Promise<Probes> {
  const completed = { ...probes };
  const reads = callouts.map(async (callout) => {
    const result = probes[callout.id];
    const served = result && wantsServedChain(snapshot, callout, result) ? await chains.of(callout) : [];
    if (result && served.length > 0) completed[callout.id] = { ...result, served };
  });
  await Promise.all(reads);
  return completed;
}

async function probeOther(
  client: KubeClient,
  callout: ConversionCallout | AggregatedCallout,
  sources: AttemptSources,
  chains: ServedChains,
): Promise<ProbeResult> {
  const once = (): Promise<ProbeResult> =>
    callout.type === 'conversion'
      ? probeConversion(client, callout, sources, chains)
      : probeAggregated(client, callout);
  const others = Array.from({ length: callsNeeded(sources.snapshot, callout) - 1 }, once);
  const results = await Promise.all([once(), ...others]);
  const failure = results.find(({ state }) => state === 'failing');
  const answer = results.find(({ state }) => state === 'answering');
  return failure && answer ? { ...failure, intermittent: true } : (failure ?? answer ?? results[0]);
}

/** Calls each callout through the API server, and persists nothing. The results are by callout id. */
export async function probeCallouts(
  client: KubeClient,
  snapshot: Snapshot,
  callouts: readonly Callout[],
  { samples: given, namespace: home, proofOnly, onProgress }: ProbeOptions = {},
): Promise<Probes> {
  const sources = attemptSources(client, snapshot, { home, given });
  const chains = new ServedChains(client, snapshot);
  const done = { webhooks: 0, others: 0 };
  const report = (change: Partial<typeof done>): void => {
    const { webhooks, others } = Object.assign(done, change);
    onProgress?.(`Probing through the API server: ${webhooks + others} of ${callouts.length}`);
  };
  report({});
  const others = callouts.flatMap((callout) => (isAdmission(callout) ? [] : [callout]));
  const results = await Promise.all([
    probeWebhooks(client, callouts.filter(isAdmission), sources, chains, (webhooks) => report({ webhooks })),
    ...others.map(async (callout): Promise<[string, ProbeResult][]> => {
      const result = await probeOther(client, callout, sources, chains);
      report({ others: done.others + 1 });
      return [[callout.id, result]];
    }),
  ]);
  const probes = Object.fromEntries(results.flat());
  return proofOnly ? probes : withServedChains(snapshot, callouts, probes, chains);
}
