// Only a planner knows whether `fix` can repair something, so every offer of it is a planner's answer.
import { isAdmission, REGISTERING_KINDS } from '../model/callout.ts';
import { FAIL_OPEN_FLAG } from '../model/fail-open.ts';
import type { Finding } from '../model/finding.ts';
import { cached } from '../model/groups.ts';
import { commandLine, isCommand, parts, partsOf, type Remedy } from '../model/remedy.ts';
import type { Snapshot } from '../model/snapshot.ts';
import { hasCause } from '../rules/causes.ts';
import type { RunResult } from '../rules/run.ts';
import { faultsIn } from './faults.ts';
import { isOffLimits, planRepairs, settles } from './plan.ts';
import type { Issuer } from './planners/planner.ts';
import type { Refusal, RepairTarget } from './repair.ts';

// Whether a certificate would be issued does not depend on its key.
const WITHOUT_A_KEY: Issuer = (secret) => ({ before: secret, after: secret, authority: '', names: [] });

/** A bare name means every object that has it. */
function nameOf(snapshot: Snapshot, { object: { kind, name } }: Finding): string {
  const namesakes = REGISTERING_KINDS.filter((registering) => snapshot.get(registering, name));
  return namesakes.join() === kind ? name : `${kind}/${name}`;
}

/** Gives the remedy of a finding with what `fix NAME` would answer, or undefined where it has no repair for it. */
function adviser(snapshot: Snapshot, result: RunResult): (finding: Finding) => Remedy | undefined {
  const plans = new Map<string, ReturnType<typeof planRepairs> & { faults: RepairTarget[] }>();
  return (finding) => {
    const name = nameOf(snapshot, finding);
    const { faults, repairs, refusals } = cached(plans, name, () => {
      const faults = faultsIn(snapshot, result, [name]);
      return { faults, ...planRepairs(snapshot, faults, WITHOUT_A_KEY) };
    });
    const fault = faults.find((each) => each.finding.id === finding.id);
    const repair = fault && repairs.find((each) => settles(each, fault));
    if (!repair) return refusals.find((refusal) => refusal.fault === fault)?.remedy;
    const action = repair.summary.replace(/^./, (letter) => letter.toLowerCase());
    return [finding.remedy, `To ${action}, reversibly:`, commandLine('webhook-doctor', 'fix', name)];
  };
}

/** Adds the command to each finding that `fix NAME` would repair, and the planner's reason to each that it would refuse. */
export function withOffers(snapshot: Snapshot, result: RunResult): RunResult {
  if (!snapshot.isLive) return result;
  const advise = adviser(snapshot, result);
  const advised = new Map(
    result.findings.map((finding) => {
      const remedy = finding.severity === 'info' ? undefined : advise(finding);
      return [finding, remedy ? { ...finding, remedy } : finding];
    }),
  );
  const causes = [...result.causes].map(([id, cause]) => [id, advised.get(cause) ?? cause] as const);
  return { ...result, findings: [...advised.values()], causes: new Map(causes) };
}

function lastResort({ finding, callout }: RepairTarget, remedy: Remedy): Remedy {
  const isOutage =
    finding.active && finding.severity === 'error' && callout && isAdmission(callout) && callout.failsClosed;
  const isOffered = partsOf(remedy).some((part) => isCommand(part) && part.words.includes(FAIL_OPEN_FLAG));
  if (!isOutage || isOffered) return [];
  return [
    'As a last resort, this admits its requests unchecked until it is undone:',
    commandLine('webhook-doctor', 'fix', callout.name, FAIL_OPEN_FLAG),
  ];
}

/** The finding of a fault that this run of `fix` does not repair, with the next step as its remedy. */
export function leftToTheUser(
  snapshot: Snapshot,
  result: RunResult,
  fault: RepairTarget,
  refusals: readonly Refusal[],
): Finding {
  const { finding } = fault;
  if (isOffLimits(snapshot, fault) || hasCause(finding, finding.rule, 'failed-open')) return finding;
  const refusal = refusals.find((each) => each.fault === fault)?.remedy;
  const byName = fault.named ? undefined : adviser(snapshot, result)(finding);
  const remedy =
    refusal ??
    (byName ? parts`fix does not do this unasked. ${byName}` : parts`fix has no repair for this. ${finding.remedy}`);
  return { ...finding, remedy: [remedy, lastResort(fault, remedy)] };
}
