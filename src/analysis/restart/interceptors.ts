import type { AdmissionCallout } from '../../model/callout.ts';
import type { Workload } from '../../model/kinds.ts';
import type { Snapshot } from '../../model/snapshot.ts';
import { webhooksNear } from '../admission/candidates.ts';
import { matchWebhook } from '../admission/match.ts';
import { podRequests, type StartupRequest, type StartupWrite } from './startup-order.ts';

/** A fail-closed webhook in the way of some requests. */
export interface Interception {
  callout: AdmissionCallout;
  /** Those that it is certain to get. */
  steps: StartupWrite[];
  /** Those that it may get, and why that is not known. */
  doubtful: StartupWrite[];
  doubt?: string;
}

/** The webhooks that, while they are down, refuse some of the requests. */
export function interceptorsOf(
  snapshot: Snapshot,
  requestsIn: (phase: AdmissionCallout['type']) => StartupRequest[],
): Interception[] {
  const found = new Map<AdmissionCallout, Interception>();
  for (const phase of ['mutating', 'validating'] as const) {
    for (const { step, request, doubt } of requestsIn(phase)) {
      for (const callout of webhooksNear(snapshot, request)) {
        if (callout.type !== phase || !callout.failsClosed) continue;
        const { verdict, why } = matchWebhook(callout.webhook, request, snapshot);
        if (verdict === 'skipped') continue;
        const interception = found.get(callout) ?? { callout, steps: [], doubtful: [] };
        found.set(callout, interception);
        // A condition that fails on this stand-in for the pod may well pass on the real one.
        const unsure = verdict === 'called' ? doubt : why;
        (unsure ? interception.doubtful : interception.steps).push(step);
        interception.doubt ??= unsure;
      }
    }
  }
  return [...found.values()];
}

/** Only a pod behind a Service needs its status reported. A plugin, an agent or a Job does its work without. */
export function podInterceptors(snapshot: Snapshot, workload: Workload, isServing: boolean): Interception[] {
  return interceptorsOf(snapshot, (phase) =>
    podRequests(snapshot, workload, phase).filter(({ step }) => step !== 'status' || isServing),
  );
}
