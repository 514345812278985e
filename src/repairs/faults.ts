import { answersToName, type Callout, calloutId, calloutsOf } from '../model/callout.ts';
import { UserError } from '../model/errors.ts';
import { listSome } from '../model/phrases.ts';
import type { Snapshot } from '../model/snapshot.ts';
import type { RunResult } from '../rules/run.ts';
import type { RepairTarget } from './repair.ts';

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
export function faultsIn(
  snapshot: Snapshot,
  { findings, causes }: RunResult,
  names: readonly string[],
): RepairTarget[] {
  const callouts = new Map(calloutsOf(snapshot).map((callout) => [callout.id, callout]));
  const behindNamed = new Set(calloutsNamed(snapshot, names).map(({ id }) => causes.get(id)?.id));
  return findings.flatMap((finding) => {
    const { id, object, webhook, active, severity } = finding;
    const named = names.some((name) => answersToName(name, object, webhook));
    const isWanted = severity !== 'info' && (names.length === 0 ? active : named || behindNamed.has(id));
    return isWanted ? [{ finding, callout: callouts.get(calloutId(object, webhook)), named }] : [];
  });
}
