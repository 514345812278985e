// The pods of other workloads, whose replacements a webhook refuses because it is failing already.
import { webhooksSelecting } from '../../analysis/admission/candidates.ts';
import { matchWebhook } from '../../analysis/admission/match.ts';
import { requestFor } from '../../analysis/admission/request.ts';
import type { Forecast } from '../../analysis/drain/forecast.ts';
import { webhooksOnNewPods } from '../../analysis/drain/requests.ts';
import { belongsToNode, podsOfNode, serversOf } from '../../analysis/drain/servers.ts';
import type { Premises } from '../../analysis/drain/simulate.ts';
import type { AdmissionCallout } from '../../model/callout.ts';
import type { Unknown } from '../../model/finding.ts';
import type { Pod } from '../../model/kinds.ts';
import { controllerOf, formatObject, keyOf } from '../../model/objects.ts';
import { listSome } from '../../model/phrases.ts';
import { commandLine } from '../../model/remedy.ts';
import type { Snapshot } from '../../model/snapshot.ts';
import type { Fault } from './fault.ts';

/** The webhooks that refuse each new pod that they get. */
export function failingOnPods(snapshot: Snapshot, premises: Premises): AdmissionCallout[] {
  return webhooksOnNewPods(snapshot).filter((callout) => callout.failsClosed && premises.isFailing(callout));
}

function othersLeaving(snapshot: Snapshot, { scenario, held }: Forecast): Pod[] {
  const { podsOn, ofPod } = serversOf(snapshot);
  const staying = new Set(held.map(({ object }) => object));
  return scenario.nodes
    .flatMap((node) => podsOn.get(node) ?? [])
    .filter((pod) => controllerOf(pod) && !belongsToNode(pod) && !ofPod.has(keyOf(pod)) && !staying.has(pod));
}

function strandedBy(snapshot: Snapshot, forecast: Forecast, callout: AdmissionCallout): (Fault | Unknown)[] {
  const matches = othersLeaving(snapshot, forecast).flatMap((pod) => {
    const request = requestFor(pod, 'CREATE', snapshot);
    const match = webhooksSelecting(snapshot, request).includes(callout)
      ? matchWebhook(callout.webhook, request, snapshot)
      : undefined;
    return match && match.verdict !== 'skipped' ? { pod, ...match } : [];
  });
  const refused = matches.filter(({ verdict }) => verdict === 'called').map(({ pod }) => formatObject(pod));
  if (refused.length === 0) {
    const why =
      matches[0]?.why ?? forecast.scenario.nodes.map((node) => snapshot.whyUnread(podsOfNode(node))).find(Boolean);
    return why ? [{ what: `which other pods ${callout.name}, which is failing, keeps from being replaced`, why }] : [];
  }
  return [
    {
      cause: 'refuses-replacements',
      severity: 'error',
      subjects: [{ callout }],
      effect: 'takes away pods that cannot be replaced while this webhook fails, as it does already.',
      evidence: [`it has to admit the replacement of ${listSome(refused)}`],
      remedy: () => ['Repair it first. This names its fault:', commandLine('webhook-doctor', 'scan')],
    },
  ];
}

/** Only for nodes that the user named, since the pods of other workloads are not followed otherwise. */
export function strandedOf(
  snapshot: Snapshot,
  forecast: Forecast,
  failing: readonly AdmissionCallout[],
): { faults: Fault[]; unknown: Unknown[] } {
  const found =
    forecast.scenario.type === 'named' ? failing.flatMap((each) => strandedBy(snapshot, forecast, each)) : [];
  return { faults: found.filter((each) => 'cause' in each), unknown: found.filter((each) => 'what' in each) };
}
