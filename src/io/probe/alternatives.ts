import { type Alternative, eligibleAlternatives, MAX_ALTERNATIVES } from '../../analysis/backends/alternatives.ts';
import { chainsToTrust } from '../../analysis/certificates/authorities.ts';
import { trustOf } from '../../analysis/certificates/trust.ts';
import { type Callout, isAdmission } from '../../model/callout.ts';
import type { ProbeResult } from '../../model/probe-result.ts';
import { Snapshot } from '../../model/snapshot.ts';
import type { KubeClient } from '../kube/client.ts';
import { reviewedObject } from './admission-probe.ts';
import { attemptSources } from './attempts.ts';
import { ServedChains } from './served-chains.ts';
import { reviewThroughProxy } from './service-proxy.ts';

async function probe(client: KubeClient, snapshot: Snapshot, alternative: Alternative): Promise<ProbeResult> {
  const served = await new ServedChains(client, snapshot).of(alternative);
  const seen: ProbeResult = { state: 'unknown', detail: 'a target that it may have meant', served };
  const checked = new Snapshot({ ...snapshot.data, probes: { [alternative.id]: seen } });
  const chains = chainsToTrust(checked, alternative);
  const isRefuted =
    trustOf(checked, alternative).bundle.length > 0 &&
    chains.some(({ verification }) => verification.problem !== 'none');
  if (!isAdmission(alternative) || chains.length === 0 || isRefuted) return seen;
  const object = await reviewedObject(alternative, attemptSources(client, snapshot));
  const result =
    object && (await reviewThroughProxy(client, snapshot, alternative, object, new AbortController().signal));
  return result?.state === 'failed' ? { ...seen, method: 'service-proxy', error: result.error } : seen;
}

/** Tries what callouts to a missing Service or port may have meant, as far as that goes without a change. */
export async function probeAlternatives(
  client: KubeClient,
  snapshot: Snapshot,
  callouts: readonly Callout[],
): Promise<Record<string, ProbeResult>> {
  const alternatives = callouts.flatMap((callout) =>
    eligibleAlternatives(snapshot, callout).slice(0, MAX_ALTERNATIVES),
  );
  return Object.fromEntries(
    await Promise.all(alternatives.map(async (each) => [each.id, await probe(client, snapshot, each)] as const)),
  );
}
