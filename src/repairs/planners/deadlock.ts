import { backendOf } from '../../model/backend.ts';
import { type AdmissionCallout, webhooksOf } from '../../model/callout.ts';
import { uniqueBy } from '../../model/groups.ts';
import { formatRef, keyOf, type ObjectRef, refKey } from '../../model/objects.ts';
import { listSome } from '../../model/phrases.ts';
import { commandLine } from '../../model/shell.ts';
import type { Snapshot } from '../../model/snapshot.ts';
import { type Deadlock, deadlocksOf, smallestCut } from '../../restart/deadlocks.ts';
import { type Exemption, withExemption } from '../../restart/exemption.ts';
import { passagesForWaking } from '../passage.ts';
import { type Fault, refuse, repairOf } from '../repair.ts';
import type { Step, Update } from '../step.ts';
import { changeEntries, openPassages, temporarily } from './callout-changes.ts';
import type { Planner } from './planner.ts';

export function exempting(snapshot: Snapshot, exemptions: readonly Exemption[]): Update[] {
  const of = ({ id }: AdmissionCallout): Exemption[] => exemptions.filter(({ callout }) => callout === id);
  const changed = webhooksOf(snapshot).filter((callout) => of(callout).length > 0);
  return changeEntries(changed, (entry, callout) => of(callout).reduce(withExemption, entry));
}

/** The deadlocks that share a knot with these, and so may have to be cut with them. */
function entangledWith(snapshot: Snapshot, deadlocks: readonly Deadlock[]): Deadlock[] {
  const services = new Set(deadlocks.map(({ staysDown }) => staysDown[0]?.id));
  const waiting = new Set(deadlocks.flatMap(({ staysDown }) => staysDown.map(({ id }) => id)));
  return deadlocksOf(snapshot).filter(
    ({ staysDown }) => waiting.has(staysDown[0]?.id ?? '') && staysDown.some(({ id }) => services.has(id)),
  );
}

/** The cut for the next restart where there is one, so that the repair lasts. Otherwise one for what holds now. */
function cutFor(snapshot: Snapshot, wanted: readonly Deadlock[]): { exemptions: Exemption[]; unbroken: Deadlock[] } {
  const active = wanted.filter((deadlock) => deadlock.active);
  const attempt = (editable: readonly Deadlock[], activeOnly: boolean): ReturnType<typeof cutFor> => {
    const canEdit = (callout: AdmissionCallout): boolean => editable.some((deadlock) => deadlock.callout === callout);
    const { exemptions, unbroken } = smallestCut(snapshot, { activeOnly, canEdit });
    return {
      exemptions,
      unbroken: wanted.filter((deadlock) => unbroken.includes(deadlock.callout) || (activeOnly && !deadlock.active)),
    };
  };
  const lasting = attempt(wanted, false);
  if (!lasting.unbroken.some((deadlock) => deadlock.active)) return lasting;
  const widened = [...wanted, ...entangledWith(snapshot, active).filter((deadlock) => deadlock.active)];
  const wider = attempt(widened, false);
  return wider.unbroken.some((deadlock) => deadlock.active) ? attempt(widened, true) : wider;
}

function distinct(refs: readonly (ObjectRef | undefined)[]): ObjectRef[] {
  return uniqueBy(
    refs.filter((ref) => ref !== undefined),
    refKey,
  );
}

function waking(snapshot: Snapshot, active: readonly Deadlock[], exemptions: readonly Exemption[]): Step[] {
  if (active.length === 0) return [];
  const knot = entangledWith(snapshot, active).filter((deadlock) => deadlock.active);
  // The cycle that is shown is only the shortest, and may pass its own backend's workload by.
  const onCycle = new Set([
    ...knot.flatMap(({ cycle }) => cycle.map(({ from }) => from)),
    ...knot.flatMap(({ callout }) => backendOf(snapshot, callout)?.workloads.map(keyOf) ?? []),
    ...exemptions.flatMap(({ subject }) => (subject ? [refKey(subject)] : [])),
  ]);
  const waiting = active.flatMap(({ staysDown }) => staysDown).filter(({ type }) => type === 'workload');
  const services = exemptions.map(({ subject }) => subject).filter((subject) => subject?.kind === 'Service');
  const objects = distinct([...waiting.filter(({ id }) => onCycle.has(id)).map(({ object }) => object), ...services]);
  const bystanders = distinct(waiting.filter(({ id }) => !onCycle.has(id)).map(({ object }) => object));
  const down = new Set(active.flatMap(({ staysDown }) => staysDown.flatMap(({ callouts }) => callouts)));
  const opening = openPassages(
    snapshot,
    webhooksOf(snapshot).filter(({ id }) => down.has(id)),
    passagesForWaking(snapshot, objects),
  );
  return [
    ...temporarily(opening, [{ action: 'wake', objects }]),
    ...(bystanders.length > 0 ? [{ action: 'wake', objects: bystanders, bystanders: true } as const] : []),
  ];
}

function leaveAlone(snapshot: Snapshot, fault: Fault, deadlock: Deadlock): ReturnType<typeof refuse> {
  const names = [...new Set(entangledWith(snapshot, [deadlock]).map(({ callout }) => callout.object.name))];
  if (!deadlock.active && names.length > 1) {
    return refuse(
      [fault],
      'An exemption on this webhook alone does not break the cycle. Name all that are on it:',
      commandLine('webhook-doctor', 'fix', ...names),
    );
  }
  return refuse(
    [fault],
    'No exemption breaks the cycle: it runs through a webhook that the cloud provider reconciles. Open a support case.',
  );
}

/** All deadlocks make one repair, since one backend may have to start before another can. */
export const planDeadlocks: Planner = (faults, { snapshot }) => {
  const pairs = deadlocksOf(snapshot).flatMap((deadlock) =>
    faults
      .filter(({ finding, callout }) => finding.rule === 'restart-deadlock' && callout === deadlock.callout)
      .map((fault) => ({ fault, deadlock })),
  );
  if (pairs.length === 0) return [];
  const { exemptions, unbroken } = cutFor(
    snapshot,
    pairs.map(({ deadlock }) => deadlock),
  );
  const broken = pairs.filter(({ deadlock }) => !unbroken.includes(deadlock));
  const refusals = pairs
    .filter((pair) => !broken.includes(pair))
    .flatMap(({ fault, deadlock }) => leaveAlone(snapshot, fault, deadlock));
  if (broken.length === 0) return refusals;
  const active = broken.map(({ deadlock }) => deadlock).filter((deadlock) => deadlock.active);
  const wake = waking(snapshot, active, exemptions);
  const subjects = distinct(exemptions.map(({ subject }) => subject)).map(formatRef);
  const webhooks = [...new Set(exemptions.map(({ webhook }) => webhook))];
  const repair = repairOf(
    broken.map(({ fault }) => fault),
    {
      action: 'exempt-pods',
      summary: `Let ${listSome(subjects)} start while ${listSome(webhooks)} ${webhooks.length === 1 ? 'is' : 'are'} down`,
      notes: [
        ...new Set(exemptions.map(({ covers, openTo }) => `It exempts ${covers}. ${openTo}`)),
        ...(wake.some((step) => step.action === 'update')
          ? [
              'The webhook would also refuse the status update that wakes the controller, so it skips that until the pods are up.',
            ]
          : []),
      ],
      callouts: active.map(({ callout }) => callout.id),
      steps: [...exempting(snapshot, exemptions), ...wake],
    },
  );
  return [repair, ...refusals];
};
