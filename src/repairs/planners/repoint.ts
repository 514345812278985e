import { formatTarget } from '../../model/callout.ts';
import { formatRef, keyOf } from '../../model/objects.ts';
import { listSome } from '../../model/phrases.ts';
import { commandLine, kubectlOn } from '../../model/shell.ts';
import { hasCause } from '../../rules/causes.ts';
import { type Fault, groupsOf, type Proposal, refuse, repairOf } from '../repair.ts';
import { changeClientConfigs } from './callout-changes.ts';
import { type CalloutFault, type Candidate, hasCallout, type Planner } from './planner.ts';

/** Whether it calls a port or a Service that is not there. One that its release has dropped is not worth repointing. */
export function mayBeMisdirected(fault: Fault): fault is CalloutFault {
  return (
    hasCallout(fault) &&
    (hasCause(fault.finding, 'port-mismatch', 'no-service-port') ||
      hasCause(fault.finding, 'backend-unavailable', 'no-service') ||
      hasCause(fault.finding, 'orphaned-webhook', 'backend-gone'))
  );
}

function fitting(candidates: Candidate[] | string | undefined): Candidate[] {
  return Array.isArray(candidates) ? candidates.filter(({ objection }) => !objection) : [];
}

function whyNot(candidates: Candidate[] | string | undefined): string {
  if (typeof candidates === 'string') return candidates;
  const fit = fitting(candidates).map(({ callout }) => formatTarget(callout));
  if (fit.length > 1) return `more than one target verifies: ${listSome(fit)}`;
  const objections = (candidates ?? []).map(({ callout, objection }) => `${formatTarget(callout)} ${objection}`);
  return listSome(objections) || 'there is no other Service of that name, and no other port';
}

function leaveAlone(fault: CalloutFault, candidates: Candidate[] | string | undefined): Proposal[] {
  const [only, second] = fitting(candidates);
  if (only && !second) {
    return refuse(
      [fault],
      `${formatTarget(only.callout)} answers, but the caBundle has no certificate to prove that it is the right one. If it is, this repoints it and takes its CA:`,
      commandLine('webhook-doctor', 'fix', fault.callout.name),
    );
  }
  const hasKin = Array.isArray(candidates) && candidates.some(({ isTrusted }) => isTrusted);
  // With no namesake of its own, it is an orphan after all.
  if (fault.finding.rule === 'orphaned-webhook' && !only && !hasKin) return [];
  return refuse(
    [fault],
    `It cannot be repointed: ${whyNot(candidates)}.`,
    'Deliver its release again to restore the Service, or name the right Service and port yourself:',
    kubectlOn('edit', fault.callout.object),
  );
}

export const planRepointing: Planner = (faults, { candidates }) => {
  const targetOf = ({ callout, named }: CalloutFault): Candidate | undefined => {
    const [only, second] = fitting(candidates.get(callout.id));
    // Anybody can create a Service of the same name, so only the bundle or the user can vouch for one.
    return second || (only?.authority && !named) ? undefined : only;
  };
  const misdirected = faults.filter(mayBeMisdirected);
  const repairs = groupsOf(misdirected.filter(targetOf), ({ callout }) => keyOf(callout.source)).map((group) => {
    const targets = new Map(group.map((fault) => [fault.callout.id, targetOf(fault) as Candidate]));
    const places = [...new Set([...targets.values()].map(({ callout }) => formatTarget(callout)))];
    const takesAuthority = [...targets.values()].some(({ authority }) => authority);
    return repairOf(group, {
      action: 'repoint',
      summary: `Point ${formatRef(group[0].callout.object)} at ${listSome(places)}`,
      notes: [
        takesAuthority
          ? "It is the only Service of that name that works. The caBundle had no certificate, so the CA is taken from that backend's Secret."
          : 'It is the only target that has ready pods and a certificate that the caBundle verifies.',
      ],
      steps: changeClientConfigs(
        group.map(({ callout }) => callout),
        ({ id, caBundle }) => ({
          service: targets.get(id)?.callout.service,
          caBundle: targets.get(id)?.authority ?? caBundle,
        }),
      ),
    });
  });
  const left = misdirected.filter((fault) => !targetOf(fault));
  return [...repairs, ...left.flatMap((fault) => leaveAlone(fault, candidates.get(fault.callout.id)))];
};
