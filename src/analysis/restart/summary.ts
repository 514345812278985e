import { CONFIGURATION_KINDS, calloutsOf, webhooksOf } from '../../model/callout.ts';
import { count } from '../../model/phrases.ts';
import type { Snapshot } from '../../model/snapshot.ts';
import { analyseRestart, type RestartAnalysis } from './analysis.ts';
import { locksOut } from './control-plane.ts';
import { whyNoTunnel } from './infrastructure.ts';
import { whyInfrastructureUnread } from './unknowns.ts';

function caveats(snapshot: Snapshot, hasUnknown: boolean): string[] {
  const unlisted = CONFIGURATION_KINDS.some((kind) => snapshot.data.gaps.some((gap) => gap.kind === kind));
  const stopper = webhooksOf(snapshot).find((callout) => locksOut(snapshot, callout, 'leadership'));
  const gate = stopper ? undefined : webhooksOf(snapshot).find((callout) => locksOut(snapshot, callout, 'joining'));
  const unread = snapshot.isLive && (unlisted || whyInfrastructureUnread(snapshot) !== undefined);
  const hasUnsetRules =
    !snapshot.isLive &&
    webhooksOf(snapshot).some(({ failsClosed, webhook }) => failsClosed && webhook.rules.length === 0);
  const agentOff = whyNoTunnel(snapshot)?.missing;
  return [
    ...(agentOff ? [`The control-plane tunnel has no agent: ${agentOff}.`] : []),
    ...(hasUnsetRules ? ['Rules that are filled in at run time could change that.'] : []),
    ...(stopper ? [`But no pod is created while ${stopper.name} blocks the control plane's leases.`] : []),
    ...(gate ? [`But no node can join while ${gate.name} is down.`] : []),
    ...(unread && !hasUnknown ? ['That is as far as could be read.'] : []),
  ];
}

/** A report's closing line. With `calloutIds`, about the backends of those callouts alone. */
export function summariseRestart(snapshot: Snapshot, calloutIds?: ReadonlySet<string>): string {
  const backends = analyseRestart(snapshot).nodes.filter(
    ({ callouts }) => callouts.length > 0 && (!calloutIds || callouts.some((id) => calloutIds.has(id))),
  );
  const having = (outcome: RestartAnalysis['nodes'][number]['outcome']): number =>
    backends.filter((backend) => backend.outcome === outcome).length;
  if (backends.length === 0) {
    return calloutsOf(snapshot).length === 0 && !snapshot.isLive
      ? 'Restart: the input registers no webhook.'
      : ['Restart: no backend runs in the cluster.', ...caveats(snapshot, false)].join(' ');
  }
  const tallies: [number, string, string][] = [
    [having('deadlocked'), 'deadlocks', 'deadlock'],
    [having('stuck'), 'stays down behind another', 'stay down behind others'],
    [having('missing'), 'has nothing to start it', 'have nothing to start them'],
    [having('unknown'), 'could not be checked', 'could not be checked'],
    [having('comes-back'), 'comes back', 'come back'],
  ];
  const parts = tallies
    .filter(([amount]) => amount > 0)
    .map(
      ([amount, one, many], index) => `${index === 0 ? count(amount, 'backend') : amount} ${amount === 1 ? one : many}`,
    );
  const which = snapshot.isLive ? 'every backend' : 'every backend in the input';
  const verdict = having('comes-back') === backends.length ? `${which} comes back` : parts.join(', ');
  return [`Restart: ${verdict}.`, ...caveats(snapshot, having('unknown') > 0)].join(' ');
}
