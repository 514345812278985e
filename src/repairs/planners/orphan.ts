import { calloutsIn } from '../../model/callout.ts';
import type { WebhookConfiguration } from '../../model/kinds.ts';
import { formatRef, keyOf } from '../../model/objects.ts';
import { listSome } from '../../model/phrases.ts';
import { commandLine } from '../../model/shell.ts';
import type { Snapshot } from '../../model/snapshot.ts';
import { judgeOrphan } from '../../rules/orphaned-webhook.verdict.ts';
import { groupsOf, type Proposal, refuse, repairOf } from '../repair.ts';
import { deleting, updating } from '../step.ts';
import { type CalloutFault, hasCallout, type Planner } from './planner.ts';

function isDeletable(snapshot: Snapshot, { callout, named }: CalloutFault): boolean {
  const verdict = judgeOrphan(snapshot, callout);
  if (!verdict || 'why' in verdict || callout.type === 'conversion') return false;
  return verdict.proven && (verdict.state === 'failing' || named);
}

function deletion(faults: [CalloutFault, ...CalloutFault[]]): Proposal {
  const { object } = faults[0].callout;
  const source: WebhookConfiguration = faults[0].callout.source;
  const dead = faults.map(({ callout }) => callout.name);
  const isWhole = calloutsIn(source).every(({ name }) => dead.includes(name));
  const webhooks = source.webhooks?.filter(({ name }) => !dead.includes(name));
  const answers = faults.some(({ finding }) => !finding.active);
  return repairOf(faults, {
    action: 'delete-orphan',
    summary: isWhole
      ? `Delete the orphan ${formatRef(object)}`
      : `Remove the orphan ${listSome(dead)} from ${formatRef(object)}`,
    notes: answers ? ['It is not known to be failing. Whatever it still enforces ends with this.'] : [],
    callouts: [],
    steps: [isWhole ? deleting(source) : updating(source, { ...source, webhooks })],
  });
}

export const planOrphans: Planner = (faults, { snapshot, candidates }) => {
  const orphans = faults
    .filter(hasCallout)
    .filter((fault) => fault.finding.rule === 'orphaned-webhook' && isDeletable(snapshot, fault));
  // Its Service may only have moved, and the user may not be allowed to look.
  const unread = (fault: CalloutFault): unknown =>
    !fault.named && fault.finding.cause === 'backend-gone' && candidates.get(fault.callout.id);
  const doubtful = orphans.filter((fault) => typeof unread(fault) === 'string');
  return [
    ...doubtful.flatMap((fault) =>
      refuse(
        [fault],
        `It is not deleted unasked, since its Service may be in another namespace: ${String(unread(fault))}. If it is not:`,
        commandLine('webhook-doctor', 'fix', fault.callout.name),
      ),
    ),
    ...groupsOf(
      orphans.filter((fault) => !doubtful.includes(fault)),
      ({ callout }) => keyOf(callout.source),
    ).map(deletion),
  ];
};
