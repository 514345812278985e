import type { AggregatedCallout } from '../../model/callout.ts';
import { findCondition } from '../../model/kinds.ts';
import type { ProbeResult } from '../../model/probe-result.ts';
import type { KubeClient } from '../kube/client.ts';
import { ApiError, asRefusal, isTimeout } from '../kube/errors.ts';

const TIMEOUT_MS = 10_000;
const FROM_THE_AGGREGATOR = /[Ee]rror trying to reach|unable to load root certificates|^service unavailable\s*$/;
const method = 'availability';

/** The aggregator's own check verifies no certificate, so the API's discovery document is fetched through it too. */
export async function probeAggregated(client: KubeClient, { source }: AggregatedCallout): Promise<ProbeResult> {
  const { group = '', version = '' } = source.spec ?? {};
  const path = `/apis/${encodeURIComponent(group)}/${encodeURIComponent(version)}`;
  const detail = `GET ${path}`;
  const available = findCondition(source.status?.conditions, 'Available');
  const unavailable: ProbeResult | undefined =
    available?.status === 'False'
      ? {
          state: 'failing',
          method,
          detail: `its Available condition is False (${available.reason})`,
          error: available.message,
        }
      : undefined;
  try {
    const { status, text, elapsedMs } = await client.send({ path, timeoutMs: TIMEOUT_MS, retry: false });
    if (status === 200)
      return { state: 'answering', method, detail: `${detail}: answered`, latencyMs: Math.round(elapsedMs) };
    if (unavailable) return unavailable;
    const { message } = new ApiError(status, text);
    if (!available) return { state: 'unknown', detail: 'the aggregator has not checked it yet' };
    if (status < 500) return { state: 'unknown', detail: `it is Available, but ${detail} gave HTTP ${status}` };
    return {
      state: 'failing',
      method,
      detail,
      error: FROM_THE_AGGREGATOR.test(message) ? message : `the backend answered HTTP ${status}`,
    };
  } catch (error) {
    if (isTimeout(error)) {
      return (
        unavailable ?? {
          state: 'failing',
          method,
          detail,
          error: `deadline exceeded: no answer within ${TIMEOUT_MS / 1000} s`,
        }
      );
    }
    const { message } = asRefusal(error);
    return unavailable ?? { state: 'unknown', detail: `${detail}: ${message}` };
  }
}
