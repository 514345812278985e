import { calloutId, calloutsOf } from '../model/callout.ts';
import type { Finding } from '../model/finding.ts';
import { refKey } from '../model/objects.ts';
import { count } from '../model/phrases.ts';
import type { Snapshot } from '../model/snapshot.ts';
import { examineCluster } from '../probe/examine.ts';
import { calloutsNamed, checkNames, faultsIn } from '../repairs/faults.ts';
import { leftToTheUser } from '../repairs/offers.ts';
import { completed, isOffLimits, planRepairs } from '../repairs/plan.ts';
import { planFailingOpen } from '../repairs/planners/fail-open.ts';
import { hasWritten, isAbout, isTemporary, type Repair } from '../repairs/repair.ts';
import { isChange, isLasting } from '../repairs/step.ts';
import { type RunResult, runRules } from '../rules/run.ts';
import type { Suppression } from '../rules/suppression.ts';
import { execute, rehearse } from './execute.ts';
import { fixEnding, planReport } from './fix-report.ts';
import { prepareIssuer } from './gather-certificate.ts';
import { isRunning } from './journal.ts';
import type { FixRecord } from './journal-format.ts';
import { judge, verify } from './verify.ts';
import type { Ending, Workplace } from './workplace.ts';

// One broken webhook can hide the next, and so can one fault of the same webhook.
const MOST_ROUNDS = 4;
// Their faults come back in the course of things, without anybody reverting anything.
const RECURRING: Repair['action'][] = ['restart-pods', 'delete-hook', 'reissue-certificate'];
// A deletion rests on what is not there, such as a backend, which no precondition on the object can hold in place.
const DELETING: Repair['action'][] = ['delete-orphan', 'delete-hook'];
const EVIDENCE_LIFETIME_MS = 2000;

export interface FixRequest {
  names: readonly string[];
  failOpen: boolean;
  ignore?: readonly Suppression[];
}

function objectsOf({ steps }: Repair): string {
  return steps
    .filter(isLasting)
    .map(({ object }) => refKey(object))
    .join();
}

function isSameRepair(a: Repair, b: Repair): boolean {
  if (a.action !== b.action) return false;
  return a.faults.length === 0
    ? objectsOf(a) === objectsOf(b)
    : a.faults.some(({ id }) => b.faults.some((fault) => fault.id === id));
}

function isUnfinished({ state }: Repair): boolean {
  return state === 'planned';
}

/** The run that was killed before it had made all of its changes, unless this one is about something else. */
function interruptedAmong(records: readonly FixRecord[], names: readonly string[]): FixRecord | undefined {
  const concerns = (repair: Repair): boolean => names.length === 0 || names.some((name) => isAbout(repair, name));
  return records.find(
    (record) =>
      record.running &&
      !isRunning(record) &&
      record.repairs.some(hasWritten) &&
      record.repairs.filter(isUnfinished).some(concerns),
  );
}

/** One run of `fix`: it examines, plans, asks, applies and verifies, until nothing new is left to try. */
class FixRun {
  readonly #place: Workplace;
  readonly #request: FixRequest;
  readonly #earlier: FixRecord[];
  readonly #record: FixRecord;
  readonly #tried: Repair[] = [];
  /** Those whose steps were all taken and not reverted, so that each later examination judges them again. */
  readonly #standing = new Set<Repair>();
  readonly #written = new Set<string>();
  #isSaved = false;

  constructor(place: Workplace, request: FixRequest) {
    this.#place = place;
    this.#request = request;
    this.#earlier = place.journal.readable();
    this.#record = interruptedAmong(this.#earlier, request.names) ?? place.journal.begin(new Date());
  }

  async run(): Promise<Ending> {
    const { client, journal } = this.#place;
    const record = this.#record;
    const resumed = record.repairs.filter((repair) => isUnfinished(repair) && hasWritten(repair));
    // What had not begun is planned afresh.
    record.repairs = record.repairs.filter(hasWritten);
    for (const step of record.repairs.flatMap(({ steps }) => steps).filter(isChange))
      if (step.state) this.#written.add(refKey(step.object));
    let declined = resumed.length > 0 && !(await this.#carryOut(resumed, [])) ? resumed : [];
    let findings: Finding[] = [];
    let refused: Repair[] = [];
    let last: { snapshot: Snapshot; result: RunResult } | undefined;
    for (let round = 0; declined.length === 0; round++) {
      last = await this.#examine();
      const { snapshot, result } = last;
      if (round === 0) checkNames(snapshot, result, this.#namesNeverRepaired());
      for (const repair of this.#standing) Object.assign(repair, judge(snapshot, result, repair));
      const plan = await this.#plan(snapshot, result);
      findings = plan.findings;
      // What the last round could not rehearse is tried again, as that round may have cleared the way.
      refused = [];
      if (plan.repairs.length === 0 || round === MOST_ROUNDS) break;
      await rehearse(client, plan.repairs);
      refused = plan.repairs.filter(({ state }) => state === 'failed');
      const feasible = plan.repairs.filter((repair) => !refused.includes(repair));
      if (feasible.length === 0) break;
      if (!(await this.#carryOut(feasible, refused, snapshot))) declined = feasible;
      else if (this.#request.failOpen) break;
    }
    if (this.#isSaved) journal.finish(record);
    return fixEnding(client, {
      ...last,
      ...this.#request,
      record,
      tried: [...this.#tried, ...refused],
      declined,
      findings,
    });
  }

  async #examine(): Promise<{ snapshot: Snapshot; result: RunResult }> {
    const { client, argocd, progress } = this.#place;
    const snapshot = await examineCluster(client, { probe: true, onProgress: progress, argocd });
    return { snapshot, result: runRules(snapshot, { ignore: this.#request.ignore }) };
  }

  /** Fails the deletions that a new examination would not plan. */
  async #reconsider(deletions: readonly Repair[]): Promise<void> {
    if (deletions.length === 0) return;
    const { snapshot, result } = await this.#examine();
    // A run that is resumed may have been about other names than this one.
    const scopes = this.#request.names.length > 0 ? [[], this.#request.names] : [[]];
    const plans = await Promise.all(scopes.map((names) => this.#plan(snapshot, result, { names, failOpen: false })));
    const repairs = plans.flatMap((plan) => plan.repairs);
    const callouts = new Set(calloutsOf(snapshot).map(({ id }) => id));
    for (const repair of deletions) {
      const due = repairs.filter(({ action }) => action === repair.action).flatMap(({ faults }) => faults);
      const isWantedAgain = repair.faults.some(
        ({ id, object, webhook }) =>
          (webhook ? callouts.has(calloutId(object, webhook)) : snapshot.find(object)) &&
          !due.some((fault) => fault.id === id),
      );
      if (!isWantedAgain) continue;
      repair.state = 'failed';
      repair.why =
        'The cluster has changed since this was planned, and it is no longer proven unwanted. It was left alone.';
    }
  }

  /** What an earlier run has deleted or cured is no mistyped name. */
  #namesNeverRepaired(): string[] {
    const repaired = this.#earlier.flatMap(({ repairs }) => repairs).filter(hasWritten);
    return this.#request.names.filter((name) => !repaired.some((repair) => isAbout(repair, name)));
  }

  async #plan(
    snapshot: Snapshot,
    result: RunResult,
    { names, failOpen }: FixRequest = this.#request,
  ): Promise<{ repairs: Repair[]; findings: Finding[] }> {
    const isNew = (repair: Repair): boolean => !this.#tried.some((tried) => isSameRepair(tried, repair));
    if (failOpen) {
      const repairs = planFailingOpen(snapshot, calloutsNamed(snapshot, names), result.causes);
      return {
        repairs: repairs.filter(isNew).map((repair) => this.#withHistory(completed(snapshot, repair))),
        findings: [],
      };
    }
    const faults = faultsIn(snapshot, result, names);
    const issue = await prepareIssuer(
      this.#place.client,
      snapshot,
      faults.filter((fault) => !isOffLimits(snapshot, fault)),
    );
    const { repairs, refusals } = planRepairs(snapshot, faults, issue);
    const cured = new Set<string | undefined>(repairs.filter(isNew).flatMap(({ callouts }) => callouts));
    const covered = new Set(repairs.flatMap((repair) => repair.faults.map(({ id }) => id)));
    return {
      repairs: repairs.filter(isNew).map((repair) => this.#withHistory(repair)),
      findings: faults.flatMap((fault) => {
        if (covered.has(fault.finding.id)) return fault.finding;
        // A second symptom ends with the repair of its callout.
        return fault.finding.active && cured.has(fault.callout?.id)
          ? []
          : leftToTheUser(snapshot, result, fault, refusals);
      }),
    };
  }

  #withHistory(repair: Repair): Repair {
    const same = (other: Repair): boolean =>
      other.state !== 'undone' &&
      !isTemporary(other) &&
      other.steps.every(({ state }) => state === 'done') &&
      isSameRepair(other, repair);
    const before = RECURRING.includes(repair.action) ? [] : this.#earlier.filter(({ repairs }) => repairs.some(same));
    if (!before[0]) return repair;
    const note = `This repair has been made ${count(before.length, 'time')} before, last by fix ${before[0].id}, and was reverted. It will be again, unless the change is made at its source.`;
    return { ...repair, notes: [...repair.notes, note], contested: true };
  }

  /** False if the user did not agree. Repairs that are resumed come without the snapshot that they were planned on. */
  async #carryOut(repairs: Repair[], refused: Repair[], plannedOn?: Snapshot): Promise<boolean> {
    const isResumed = !plannedOn;
    const { client, journal, confirm } = this.#place;
    const record = this.#record;
    const askedAt = Date.now();
    if (!(await confirm(planReport(client, record.id, [...repairs, ...refused], isResumed)))) return false;
    if (isResumed || Date.now() - askedAt > EVIDENCE_LIFETIME_MS)
      await this.#reconsider(repairs.filter(({ action }) => DELETING.includes(action)));
    if (!isResumed) record.repairs.push(...repairs);
    const save = (): void => journal.checkpoint(record);
    save();
    this.#isSaved = true;
    this.#tried.push(...repairs);
    await execute(repairs.filter(isUnfinished), { ...this.#place, save, written: this.#written });
    const applied = repairs.filter(({ state }) => state === 'applied');
    const reverted = await verify(this.#place, applied, plannedOn);
    for (const repair of applied)
      if (!reverted.includes(repair) && repair.action !== 'fail-open') this.#standing.add(repair);
    save();
    return true;
  }
}

export function fix(place: Workplace, request: FixRequest): Promise<Ending> {
  return new FixRun(place, request).run();
}
