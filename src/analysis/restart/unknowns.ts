import type { Unknown } from '../../model/finding.ts';
import type { Scope, Snapshot } from '../../model/snapshot.ts';
import { webhooksCovering } from '../admission/candidates.ts';
import { type RuleRequest } from '../admission/rules.ts';
import { analyseRestart } from './analysis.ts';

const INFRASTRUCTURE_SCOPES: Scope[] = [{ kind: 'DaemonSet' }, { kind: 'Deployment', namespace: 'kube-system' }];
const POD_START_REQUESTS = [
  { resource: 'pods' },
  { resource: 'pods', subresource: 'binding' },
  { resource: 'serviceaccounts', subresource: 'token' },
].map((what): RuleRequest => ({ ...what, operation: 'CREATE', group: '', version: 'v1', namespace: 'any' }));

/** Why a network plugin or a tunnel agent may have gone unseen, where a webhook could block one. */
export function whyInfrastructureUnread(snapshot: Snapshot): string | undefined {
  const couldBlock = POD_START_REQUESTS.some((request) =>
    webhooksCovering(snapshot, request).some(({ failsClosed, service }) => failsClosed && service),
  );
  if (!snapshot.isLive || !couldBlock) return undefined;
  const scope = INFRASTRUCTURE_SCOPES.find((each) => snapshot.whyUnread(each) !== undefined);
  if (!scope || snapshot.data.origin !== 'dump') return scope && snapshot.whyUnread(scope);
  return `the dump may lack some ${scope.kind}s${scope.namespace ? ` of ${scope.namespace}` : ''}`;
}

/** What keeps the analysis from saying whether the backends of these callouts come back. */
export function restartUnknowns(snapshot: Snapshot, calloutIds: ReadonlySet<string>): Unknown[] {
  const { nodes, edges } = analyseRestart(snapshot);
  const byId = new Map(nodes.map((node) => [node.id, node]));
  const isExamined = (id: string): boolean =>
    byId.get(id)?.callouts.some((callout) => calloutIds.has(callout)) ?? false;
  const isOpen = (id: string): boolean => byId.get(id)?.outcome === 'unknown';
  const isBack = (id: string): boolean => byId.get(id)?.outcome === 'comes-back';
  const partlyBack = new Set(edges.filter(({ type, to }) => type === 'provider' && isBack(to)).map(({ from }) => from));
  const neededAgents = new Set(edges.flatMap(({ type, to }) => (type === 'agent' ? to : [])));
  const unknowns = edges.flatMap(({ from, to, type, reason, doubt }): Unknown[] => {
    if (!isOpen(from) || isBack(to)) return [];
    const target = byId.get(to);
    if (type === 'tunnel' && target?.unread && isExamined(from))
      return [{ what: `whether ${target.label} comes back from a restart`, why: target.unread }];
    if (doubt && type !== 'provider')
      return isExamined(to) ? [{ what: `whether, after a restart, ${reason}`, why: doubt }] : [];
    if (type === 'admission' && target?.unread) {
      return [
        { what: `whether ${target.label}, which other pods need, comes back from a restart`, why: target.unread },
      ];
    }
    if (type !== 'provider' || byId.get(from)?.type === 'service' || !(doubt || partlyBack.has(from))) return [];
    if (neededAgents.has(to) && target?.outcome === 'deadlocked') return [];
    const why = `${target?.label} may stay down, and ${doubt ?? 'the other workloads that provide it may not be enough'}`;
    return [{ what: `whether ${byId.get(from)?.label} comes back from a restart`, why }];
  });
  const why = whyInfrastructureUnread(snapshot);
  return why
    ? [...unknowns, { what: 'whether a webhook blocks the network plugin or the tunnel agent', why }]
    : unknowns;
}
