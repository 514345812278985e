import { backendOf } from '../../analysis/backends/backend.ts';
import { blockedSetsOf } from '../../analysis/restart/analysis.ts';
import { type Deadlock, smallestCut, whyNoExemption } from '../../analysis/restart/deadlocks.ts';
import { type Exemption, isWide, withExemption } from '../../analysis/restart/exemption.ts';
import { neverStarting } from '../../analysis/restart/graph.ts';
import { nodesAwaitedBy } from '../../analysis/restart/node-taints.ts';
import { type AdmissionCallout, webhooksOf } from '../../model/callout.ts';
import { uniqueBy } from '../../model/groups.ts';
import { formatRef, keyOf, type ObjectRef, refKey, refOf } from '../../model/objects.ts';
import { listSome } from '../../model/phrases.ts';
import { commandLine } from '../../model/remedy.ts';
import type { Snapshot } from '../../model/snapshot.ts';
import { factsOf } from '../../rules/causes.ts';
import { toRequeue } from '../blocked-workloads.ts';
import { type Repair, type RepairTarget, refuse, repairOf } from '../repair.ts';
import type { Step, Update } from '../step.ts';
import { exemptionsForLeases, temporaryExemptionsForRequeue } from '../temporary-exemption.ts';
import { addTemporaryExemptions, changeEntries, temporarily } from './callout-changes.ts';
import type { Planner } from './planner.ts';

export const WIDE_NOTE = 'scan warns of it as wide-exemption for as long as it lasts.';

// One is enough for a backend. The others follow with their next status report.
const MAX_NODES = 10;

interface Cluster {
  snapshot: Snapshot;
  /** Every deadlock in it, asked about or not. */
  all: readonly Deadlock[];
}

interface Cut {
  exemptions: Exemption[];
  unbroken: Deadlock[];
}

export function exempting(snapshot: Snapshot, exemptions: readonly Exemption[]): Update[] {
  const of = ({ id }: AdmissionCallout): Exemption[] => exemptions.filter(({ callout }) => callout === id);
  const changed = webhooksOf(snapshot).filter((callout) => of(callout).length > 0);
  return changeEntries(changed, (entry, callout) => of(callout).reduce(withExemption, entry));
}

/** The deadlocks that share a cycle with these, and so may have to be cut with them. */
function entangledWith({ all }: Cluster, deadlocks: readonly Deadlock[]): Deadlock[] {
  const services = new Set(deadlocks.map(({ staysDown }) => staysDown[0]?.id));
  const waiting = new Set(deadlocks.flatMap(({ staysDown }) => staysDown.map(({ id }) => id)));
  return all.filter(
    ({ staysDown }) => waiting.has(staysDown[0]?.id ?? '') && staysDown.some(({ id }) => services.has(id)),
  );
}

/** The cut for the next restart where there is one and the repair is to last. Otherwise one for what holds now. */
function cutFor(cluster: Cluster, wanted: readonly Deadlock[], isTemporary: boolean): Cut {
  const active = wanted.filter((deadlock) => deadlock.active);
  const attempt = (editable: readonly Deadlock[], activeOnly: boolean): Cut => {
    const canEdit = (callout: AdmissionCallout): boolean => editable.some((deadlock) => deadlock.callout === callout);
    const { exemptions, unbroken } = smallestCut(cluster.snapshot, { activeOnly, canEdit });
    return {
      exemptions,
      unbroken: wanted.filter((deadlock) => unbroken.includes(deadlock.callout) || (activeOnly && !deadlock.active)),
    };
  };
  const own = attempt(wanted, isTemporary);
  if (!own.unbroken.some((deadlock) => deadlock.active)) return own;
  const widened = [...wanted, ...entangledWith(cluster, active).filter((deadlock) => deadlock.active)];
  const wider = attempt(widened, isTemporary);
  return wider.unbroken.some((deadlock) => deadlock.active) ? attempt(widened, true) : wider;
}

/** The ConfigMaps and Secrets that these exemptions make way for. Somebody else has to create them. */
function settingsAmong(exemptions: readonly Exemption[]): ObjectRef[] {
  const subjects = exemptions.flatMap(({ steps, subject }) => (steps.includes('settings') && subject) || []);
  return uniqueBy(subjects, refKey);
}

/** The node controller does not try again until a node changes. A Job's controller backs off. */
function nodesAndJobs(snapshot: Snapshot, exemptions: readonly Exemption[]): ObjectRef[] {
  const workloads = exemptions.some(({ steps }) => steps.includes('untaint'))
    ? [...blockedSetsOf(snapshot).graph.workloads.values()]
    : [];
  const nodes = workloads.flatMap((workload) => nodesAwaitedBy(snapshot, workload).slice(0, MAX_NODES)).map(refOf);
  const jobs = exemptions.flatMap(({ subject }) => (subject?.kind === 'Job' ? subject : []));
  return uniqueBy([...nodes, ...jobs], refKey);
}

function requeueSteps(
  cluster: Cluster,
  active: readonly Deadlock[],
  exemptions: readonly Exemption[],
  isTemporary: boolean,
): Step[] {
  const { snapshot } = cluster;
  if (active.length === 0) return [];
  const entangled = entangledWith(cluster, active).filter((deadlock) => deadlock.active);
  // The cycle that is shown is only the shortest, and may pass its own backend's workload by.
  const onCycle = new Set([
    ...entangled.flatMap(({ cycle }) => cycle.map(({ from }) => from)),
    ...entangled.flatMap(({ callout }) => backendOf(snapshot, callout)?.workloads.map(keyOf) ?? []),
    ...exemptions.flatMap(({ subject }) => (subject ? [refKey(subject)] : [])),
  ]);
  const waiting = active.flatMap(({ staysDown }) => staysDown);
  const objects = toRequeue(waiting, exemptions).filter((ref) => onCycle.has(refKey(ref)));
  const blocked = toRequeue(waiting, []).filter((ref) => !onCycle.has(refKey(ref)));
  const down = new Set(waiting.flatMap(({ callouts }) => callouts));
  const failing = webhooksOf(snapshot).filter(({ id }) => down.has(id));
  // A narrow exemption for the Leases is a repair of its own, and lasts.
  const leases = failing.flatMap((callout) => exemptionsForLeases(snapshot, callout)).filter(isWide);
  const temporary = [...(isTemporary ? exemptions : []), ...leases];
  const added = addTemporaryExemptions(snapshot, failing, temporaryExemptionsForRequeue(snapshot, objects), temporary);
  const awaited = [...objects, ...nodesAndJobs(snapshot, exemptions)];
  return [
    ...temporarily(added, [{ action: 'wake', objects: awaited }]),
    ...(blocked.length > 0 ? [{ action: 'wake', objects: blocked, bystanders: true } as const] : []),
  ];
}

function leaveAlone(cluster: Cluster, fault: RepairTarget, deadlock: Deadlock): ReturnType<typeof refuse> {
  const impossible = whyNoExemption(cluster.snapshot, deadlock);
  if (impossible) return refuse([fault], impossible);
  const names = [...new Set(entangledWith(cluster, [deadlock]).map(({ callout }) => callout.object.name))];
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

function namesOf(exemptions: readonly Exemption[]): string[] {
  return [...new Set(exemptions.map(({ configuration }) => configuration.name))];
}

function textOf(
  exemptions: readonly Exemption[],
  requeues: readonly Step[],
  lasting?: Exemption[],
): Pick<Repair, 'summary' | 'notes'> {
  const lacking = settingsAmong(exemptions).map(formatRef);
  const starting = exemptions
    .filter(({ steps }) => !steps.includes('settings'))
    .map(({ subject }) => (subject ? formatRef(subject) : 'new nodes'));
  const effects = [
    ...(starting.length > 0 ? [`${listSome([...new Set(starting)])} start`] : []),
    ...(lacking.length > 0 ? [`${listSome(lacking)} be created`] : []),
  ];
  const webhooks = [...new Set(exemptions.map(({ webhook }) => webhook))];
  const summary = `Let ${effects.join(' and ')} while ${listSome(webhooks)} ${webhooks.length === 1 ? 'is' : 'are'} down`;
  const notes = [...new Set(exemptions.map(({ covers, openTo }) => `It exempts ${covers}. ${openTo}`))];
  if (lacking.length > 0) notes.push(`Then create ${listSome(lacking)}: the backend stays down until then.`);
  if (lasting)
    return {
      summary: `${summary}, this once`,
      notes: [
        ...notes,
        `So the exemption is taken out again once the pods are up, and the next cold start deadlocks again. One that lasts is added only if you name ${namesOf(lasting).join(' and ')}.`,
      ],
    };
  const opens = requeues.some((step) => step.action === 'update');
  if (exemptions.some(isWide)) return { summary, notes: [...notes, WIDE_NOTE] };
  const temporaryNote =
    'The webhook would also refuse the status update that wakes the controller, so it skips that until the pods are up.';
  return { summary, notes: opens ? [...notes, temporaryNote] : notes };
}

/** All deadlocks make one repair, since one backend may have to start before another can. */
export const planDeadlocks: Planner = (faults, { snapshot }) => {
  const pairs = faults.flatMap((fault) => {
    const facts = factsOf(fault.finding, 'restart-deadlock');
    return facts ? [{ fault, ...facts }] : [];
  });
  if (!pairs[0]) return [];
  const cluster = { snapshot, all: pairs[0].all };
  const wanted = pairs.map(({ deadlock }) => deadlock);
  const named = new Set(pairs.flatMap(({ fault, deadlock }) => (fault.named ? deadlock.callout.id : [])));
  const lasting = cutFor(cluster, wanted, false);
  // A wide exemption stays only on a webhook that the user has named.
  const isTemporary = lasting.exemptions.some((exemption) => isWide(exemption) && !named.has(exemption.callout));
  const { exemptions, unbroken } = isTemporary ? cutFor(cluster, wanted, true) : lasting;
  const broken = pairs.filter(({ deadlock }) => !unbroken.includes(deadlock));
  const refusals = pairs
    .filter((pair) => !broken.includes(pair))
    .flatMap(({ fault, deadlock }) =>
      lasting.unbroken.includes(deadlock)
        ? leaveAlone(cluster, fault, deadlock)
        : refuse(
            [fault],
            'Its exemption is wide, so it is added only by name:',
            commandLine('webhook-doctor', 'fix', ...namesOf(lasting.exemptions)),
          ),
    );
  if (broken.length === 0) return refusals;
  // What waits for a ConfigMap or a Secret stays down for now, so it is neither waited for nor expected to answer.
  const stalled = neverStarting(
    blockedSetsOf(snapshot).now.holding.filter(({ type }) => type !== 'admission'),
    {
      down: new Set(settingsAmong(exemptions).map(refKey)),
    },
  );
  const active = broken
    .map(({ deadlock }) => deadlock)
    .filter((deadlock) => deadlock.active && !stalled.has(deadlock.staysDown[0]?.id ?? ''));
  const requeues = requeueSteps(cluster, active, exemptions, isTemporary);
  const steps = [...(isTemporary ? [] : exempting(snapshot, exemptions)), ...requeues];
  const text = textOf(exemptions, requeues, isTemporary ? lasting.exemptions : undefined);
  const callouts = active.map(({ callout }) => callout.id);
  const repaired = broken.map(({ fault }) => fault);
  return [repairOf(repaired, { action: 'exempt-pods', ...text, callouts, steps }), ...refusals];
};
