import { answersToName, type Callout, calloutId, calloutsOf, isAdmission } from '../model/callout.ts';
import { UserError } from '../model/errors.ts';
import type { Finding } from '../model/finding.ts';
import { listSome } from '../model/phrases.ts';
import { commandLine } from '../model/shell.ts';
import type { Snapshot } from '../model/snapshot.ts';
import { hasCause } from '../rules/causes.ts';
import type { RunResult } from '../rules/run.ts';
import { isOffLimits } from './plan.ts';
import type { Fault, Refusal } from './repair.ts';

export function calloutsNamed(snapshot: Snapshot, names: readonly string[]): Callout[] {
  return calloutsOf(snapshot).filter(({ object, webhook }) =>
    names.some((name) => answersToName(name, object, webhook?.name)),
  );
}

/** A mistyped name must not read as "nothing to repair". */
export function checkNames(snapshot: Snapshot, { findings }: RunResult, names: readonly string[]): void {
  const isKnown = (name: string): boolean =>
    calloutsNamed(snapshot, [name]).length > 0 ||
    findings.some(({ object, webhook }) => answersToName(name, object, webhook));
  const unknown = names.find((name) => !isKnown(name));
  if (unknown === undefined) return;
  const known = [...new Set(calloutsOf(snapshot).map(({ object }) => object.name))];
  const there = known.length > 0 ? `; there are ${listSome(known, 8)}` : '';
  throw new UserError(
    `${snapshot.data.cluster} has no configuration, webhook or faulty object named "${unknown}"${there}`,
  );
}

/** With no names, what is failing now. Otherwise all that is wrong with those, and whatever keeps them down. */
export function faultsIn(snapshot: Snapshot, { findings, causes }: RunResult, names: readonly string[]): Fault[] {
  const callouts = new Map(calloutsOf(snapshot).map((callout) => [callout.id, callout]));
  const behindNamed = new Set(calloutsNamed(snapshot, names).map(({ id }) => causes.get(id)?.id));
  return findings.flatMap((finding) => {
    const { id, object, webhook, active, severity } = finding;
    const named = names.some((name) => answersToName(name, object, webhook));
    const isWanted = severity !== 'info' && (names.length === 0 ? active : named || behindNamed.has(id));
    return isWanted ? [{ finding, callout: callouts.get(calloutId(object, webhook)), named }] : [];
  });
}

function lastResort({ finding, callout }: Fault): string[] {
  const isOutage =
    finding.active && finding.severity === 'error' && callout && isAdmission(callout) && callout.failsClosed;
  if (!isOutage || finding.remedy.includes('--fail-open')) return [];
  return [
    'As a last resort, this admits its requests unchecked until it is undone:',
    commandLine('webhook-doctor', 'fix', callout.name, '--fail-open'),
  ];
}

/** The finding of a fault that gets no repair, with the manual steps as its remedy. */
export function leftToTheUser(snapshot: Snapshot, fault: Fault, refusals: readonly Refusal[]): Finding {
  const { finding } = fault;
  if (isOffLimits(snapshot, fault) || hasCause(finding, finding.rule, 'failed-open')) return finding;
  const remedy =
    refusals.find((refusal) => refusal.fault === fault)?.remedy ?? `fix has no repair for this. ${finding.remedy}`;
  return { ...finding, remedy: [remedy, ...lastResort({ ...fault, finding: { ...finding, remedy } })].join('\n') };
}
