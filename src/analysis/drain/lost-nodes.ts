// When the node lifecycle controller leaves the pods of a lost node where they are.
import { groupBy } from '../../model/groups.ts';
import { findCondition, type Node, type Pod } from '../../model/kinds.ts';
import { perSnapshot, type Snapshot } from '../../model/snapshot.ts';
import { tolerates } from '../scheduling/node-constraints.ts';
import { UNREACHABLE } from './requests.ts';
import { zoneOf } from './scenario.ts';

// The controller's defaults.
const UNHEALTHY_SHARE = 0.55;
const MIN_UNHEALTHY = 3;
const MAX_SMALL_ZONE = 50;
const NOT_COUNTED = 'node.kubernetes.io/exclude-disruption';

/** The first toleration that matches decides. Admission adds its own, of five minutes, only where none does. */
export function staysOnLostNode({ spec }: Pod): boolean {
  const taint = { key: UNREACHABLE, effect: 'NoExecute' };
  const first = spec?.tolerations?.find((toleration) => tolerates([toleration], taint));
  return first !== undefined && first.tolerationSeconds === undefined;
}

/** `Unknown` where its kubelet has stopped reporting. */
export function readinessOf({ status }: Node): string {
  return findCondition(status?.conditions, 'Ready')?.status ?? 'True';
}

const zones = perSnapshot((snapshot) =>
  groupBy(
    snapshot.all('Node').filter(({ metadata }) => metadata.labels?.[NOT_COUNTED] === undefined),
    (node) => zoneOf(node) ?? '',
  ),
);

/** Where most of a small zone is lost, but not all, the controller suspects the network and evicts nothing there. */
export function whyEvictionsStop(snapshot: Snapshot, node: Node, lost: ReadonlySet<string>): string | undefined {
  const zone = zoneOf(node);
  const members = zones(snapshot).get(zone ?? '') ?? [];
  if (members.length > MAX_SMALL_ZONE || snapshot.whyUnread({ kind: 'Node' })) return undefined;
  const unhealthy = members.filter((each) => lost.has(each.metadata.name) || readinessOf(each) !== 'True').length;
  if (unhealthy < MIN_UNHEALTHY || unhealthy === members.length || unhealthy / members.length < UNHEALTHY_SHARE)
    return undefined;
  return `with ${unhealthy} of the ${members.length} nodes${zone ? ` of zone ${zone}` : ''} down, Kubernetes by default stops evicting their pods`;
}
