import { hasTrait } from '../../analysis/backends/call-failure.ts';
import { isAnswering, isDownNow, provenFailure } from '../../analysis/backends/symptoms.ts';
import { locksOut, type VitalRequest, vitalInterceptions } from '../../analysis/restart/control-plane.ts';
import { controlPlaneExemption, type Exemption } from '../../analysis/restart/exemption.ts';
import { type AdmissionCallout, isAdmission } from '../../model/callout.ts';
import type { RuleId } from '../../model/finding.ts';
import { hasMatchConditions } from '../../model/kube-version.ts';
import type { Remedy } from '../../model/remedy.ts';
import type { Snapshot } from '../../model/snapshot.ts';
import { exemptionYaml } from '../exemption-remedy.ts';
import type { Diagnosis, Rule } from '../rule.ts';
import { docs } from './docs.ts';

type Cause = 'fails-closed' | 'long-timeout';

export interface ControlPlaneFacts {
  /** Absent where the cluster is too old for any. */
  exemption?: Exemption;
  /** It also blocks Nodes or certificate requests, which the exemption cannot leave out. */
  needsRules: boolean;
}

const HARM = {
  leadership: 'the controller manager and the scheduler lose their leases',
  heartbeat: 'nodes miss their heartbeats',
  joining: 'nodes cannot join',
};

function isBlockingNow(snapshot: Snapshot, callout: AdmissionCallout, cause: RuleId | undefined): boolean {
  if (!snapshot.isLive || isAnswering(snapshot, callout)) return false;
  const failure = provenFailure(snapshot, callout);
  // A fail-open call that is refused at once delays nothing.
  if (!callout.failsClosed) return hasTrait(failure, 'timeout');
  return cause === 'restart-deadlock' || isDownNow(snapshot, callout);
}

function remedyFor(
  callout: AdmissionCallout,
  blocked: VitalRequest[],
  { exemption, needsRules }: ControlPlaneFacts,
): Remedy {
  const shorter = Math.min(...blocked.flatMap(({ safeSeconds }) => safeSeconds ?? []));
  const lead = callout.failsClosed
    ? 'Name only the resources that it checks'
    : `Set timeoutSeconds to ${shorter} or less`;
  return [
    exemption ? `${lead}, or exempt ${exemption.covers}:` : `${lead}.`,
    ...(exemption ? [exemptionYaml([exemption]), exemption.openTo] : []),
    ...(needsRules
      ? ['Before Kubernetes 1.28, only a change to its rules can leave out Nodes and certificate requests.']
      : []),
  ];
}

function describe(
  snapshot: Snapshot,
  callout: AdmissionCallout,
  blocked: VitalRequest[],
  cause: RuleId | undefined,
): Diagnosis<Cause, ControlPlaneFacts> {
  const { failsClosed, webhook } = callout;
  const active = isBlockingNow(snapshot, callout, cause);
  const isFatal = locksOut(snapshot, callout, 'leadership');
  const harm = [...new Set(blocked.map(({ purpose }) => HARM[purpose]))].join('; ');
  const when = failsClosed
    ? { now: 'It is down and fails closed, so', later: 'It fails closed, so while it is down' }
    : { now: 'It fails open, but only after a long wait, so', later: 'It fails open, but while it does not answer' };
  const facts = {
    exemption: controlPlaneExemption(snapshot, callout),
    needsRules: !hasMatchConditions(snapshot.data.kubeVersion) && blocked.some(({ request }) => !request.namespace),
  };
  return {
    callout,
    facts,
    // Where another finding names the outage, that one is the error.
    severity: (active || isFatal) && !cause ? 'error' : 'warning',
    active,
    cause: failsClosed ? 'fails-closed' : 'long-timeout',
    message: `${active ? when.now : when.later} ${harm}.`,
    evidence: [
      `it intercepts ${blocked.map(({ what }) => what).join(', ')}`,
      ...(failsClosed
        ? []
        : [`each call waits ${webhook.timeoutSeconds} s; a leader gives up on a renewal after 5 s, a node after 10 s`]),
      ...(isFatal ? ['without a leader nothing replaces its pods, so such an outage does not end by itself'] : []),
    ],
    remedy: remedyFor(callout, blocked, facts),
  };
}

export const blocksControlPlane: Rule<'blocks-control-plane', Cause, ControlPlaneFacts> = {
  id: 'blocks-control-plane',
  docs,
  order: 12,
  *check(context) {
    const { snapshot } = context;
    for (const callout of context.callouts.filter(isAdmission)) {
      const cause = context.causeOf(callout);
      if (cause === 'orphaned-webhook') continue;
      const interceptions = vitalInterceptions(snapshot, callout);
      const blocked = interceptions.filter(({ doubt }) => !doubt);
      const why = interceptions[0]?.doubt;
      if (blocked.length > 0) yield describe(snapshot, callout, blocked, cause);
      else if (why) yield { what: `whether ${callout.name} intercepts the control plane's Leases or Nodes`, why };
    }
  },
};
