import { messageOf, UserError } from '../model/errors.ts';
import { formatRef, refKey } from '../model/objects.ts';
import { count } from '../model/phrases.ts';
import type { RepairStatus, Report, Verdict } from '../model/report.ts';
import { commandLine } from '../model/shell.ts';
import { isUndoable, type Repair } from '../repairs/repair.ts';
import { statusesOf } from '../repairs/status.ts';
import { type ApplyOptions, applyChange, failedWebhookIn, OvertakenError, StalledError } from './apply.ts';
import { awaitRollout } from './await-pods.ts';
import { failsOneRepair, SETTLING_MS } from './execute.ts';
import { isRunning, type Journal } from './journal.ts';
import type { FixRecord } from './journal-format.ts';
import { aliasesOf, lossesOf, type Reversal, reversalsOf } from './undo-plan.ts';
import { clearWakeMarks } from './wake.ts';
import { describeCluster, type Ending, type Workplace } from './workplace.ts';

const COMMITTED_NOTE = 'If its patch was committed, take that out too, or the change is delivered again.';

function isRevertible({ repairs }: FixRecord): boolean {
  return repairs.some(isUndoable);
}

function otherCluster(journal: Journal, { id, cluster }: FixRecord): string {
  return `fix ${id} was made on another cluster, then called "${cluster.name}" (${cluster.id}), and not on ${journal.cluster.name} (${journal.cluster.id}). Choose that one with --context.`;
}

/** The named fix, or else the last that still stands. A file that cannot be read is never passed over for an older one. */
function recordToUndo(journal: Journal, wanted: string | undefined): FixRecord | undefined {
  for (const id of journal.ids()) {
    if (wanted !== undefined && id !== wanted) continue;
    const record = journal.read(id);
    if (record.cluster.id !== journal.cluster.id) throw new UserError(otherCluster(journal, record));
    if (wanted !== undefined || isRevertible(record)) return record;
  }
  if (wanted === undefined && journal.ids().length > 0) return undefined;
  const elsewhere = journal
    .others()
    .flatMap((other) => other.readable())
    .sort((a, b) => b.id.localeCompare(a.id));
  const foreign = elsewhere.find((record) => (wanted === undefined ? isRevertible(record) : record.id === wanted));
  if (foreign) throw new UserError(otherCluster(journal, foreign));
  if (wanted !== undefined)
    throw new UserError(
      `the journal has no fix "${wanted}". This shows them:\n${commandLine('webhook-doctor', 'undo', '--list')}`,
    );
  return undefined;
}

function optionsFor(reversal: Reversal, all: readonly Reversal[], records: readonly FixRecord[]): ApplyOptions {
  const { step } = reversal;
  if (step.action === 'wake') return { guard: 'lenient' };
  const following = all
    .slice(all.indexOf(reversal) + 1)
    .flatMap(({ change }) =>
      change?.action === 'update' && refKey(change.object) === refKey(step.object) ? change.edits : [],
    );
  return { guard: 'lenient', aliases: aliasesOf(records, step.basis.uid), following };
}

/** Dry-runs the first change to each object, in order to say beforehand what will not come back. */
async function foresee(
  { client }: Workplace,
  reversals: readonly Reversal[],
  records: readonly FixRecord[],
  seen: Set<string>,
): Promise<string[]> {
  const obstacles: string[] = [];
  for (const reversal of reversals) {
    const { change } = reversal;
    if (!change || seen.has(refKey(change.object))) continue;
    seen.add(refKey(change.object));
    try {
      obstacles.push(
        ...(await applyChange(client, change, { ...optionsFor(reversal, reversals, records), rehearse: true })).kept,
      );
    } catch (error) {
      if (!failsOneRepair(error)) throw error;
      if (!failedWebhookIn(error) && !(error instanceof StalledError)) obstacles.push(messageOf(error));
    }
  }
  return obstacles.map((obstacle) => `This cannot be reverted: ${obstacle}.`);
}

async function reverse(
  place: Workplace,
  reversal: Reversal,
  options: ApplyOptions,
  save: () => void,
): Promise<string[]> {
  const { step, change } = reversal;
  if (!change) {
    // A mark that stays does nothing.
    for (const ref of step.action === 'wake' ? step.objects : [])
      await clearWakeMarks(place.client, ref).catch(() => {});
    return [];
  }
  const passage = change.action === 'update' ? change.passage : undefined;
  if (passage === 'opens') {
    // From here on the record must say that the passage may be open.
    step.state = 'started';
    save();
  }
  place.progress?.(`Changing ${formatRef(change.object)}`);
  const { kept, uid } = await applyChange(place.client, change, options);
  if (step.action === 'delete') step.restoredAs = uid;
  if (change.action === 'update' && change.rollsPods) await awaitRollout(place.client, change.object, place);
  if (!passage) step.state = 'undone';
  save();
  return passage ? [] : kept;
}

/** Takes one repair back. After a refusal it stays in the journal, to be tried again. Gives what was not reverted. */
async function revert(
  place: Workplace,
  repair: Repair,
  records: readonly FixRecord[],
  save: () => void,
): Promise<string | undefined> {
  const kept: string[] = [];
  let refusal: string | undefined;
  let isHalted = false;
  const reversals = reversalsOf(repair);
  for (const reversal of reversals) {
    const { change } = reversal;
    const passage = change?.action === 'update' ? change.passage : undefined;
    if (isHalted && passage !== 'closes') continue;
    try {
      kept.push(
        ...(await reverse(
          place,
          reversal,
          { ...optionsFor(reversal, reversals, records), patienceMs: SETTLING_MS },
          save,
        )),
      );
    } catch (error) {
      if (!failsOneRepair(error)) throw error;
      if (!(error instanceof OvertakenError)) refusal ??= messageOf(error);
      else if (!passage) kept.push(error.message);
    }
    // Bundle, Secret and pods must agree, so the rest stays with the part that did.
    isHalted = refusal !== undefined || (repair.action === 'reissue-certificate' && kept.length > 0);
  }
  if (refusal) return `${refusal}\nRun undo again once that is out of the way.`;
  for (const step of repair.steps) step.state &&= 'undone';
  repair.state = 'undone';
  const rest = isHalted
    ? ' The steps that depend on it are not taken back either, so that the webhook keeps working.'
    : '';
  repair.why = kept.length > 0 ? `Left as it is now: ${kept.join('; ')}.${rest}` : undefined;
  save();
  return repair.why;
}

function reportOf(verdict: Verdict, repairs: RepairStatus[]): Report {
  return { command: 'undo', verdict, findings: [], unknown: [], repairs };
}

export async function undo(place: Workplace, id: string | undefined): Promise<Ending> {
  const { client, journal } = place;
  const record = recordToUndo(journal, id);
  if (!record || !isRevertible(record)) {
    const text = `${client.cluster}: ${record ? `nothing of fix ${record.id} is left` : 'there is no fix'} to undo.`;
    return { report: reportOf({ level: 'clean', text }, []), outcome: 'done' };
  }
  if (isRunning(record)) throw new UserError(`fix ${record.id} is still running, as process ${record.running?.pid}`);
  const records = [record, ...journal.readable()];
  const seen = new Set<string>();
  const work: { repair: Repair; statuses: RepairStatus[] }[] = [];
  for (const repair of record.repairs.filter(isUndoable).toReversed()) {
    const reversals = reversalsOf(repair);
    const notes = [
      ...lossesOf(reversals),
      ...(repair.contested && repair.patch ? [COMMITTED_NOTE] : []),
      ...(await foresee(place, reversals, records, seen)),
    ];
    const shown: Repair = {
      ...repair,
      state: 'planned',
      summary: `Take back: ${repair.summary}`,
      faults: [],
      notes,
      patch: undefined,
      why: undefined,
    };
    work.push({
      repair,
      statuses: statusesOf(
        record.id,
        shown,
        reversals.flatMap(({ change }) => change ?? []),
      ),
    });
  }
  const planned = work.flatMap(({ statuses }) => statuses);
  const lead = `${describeCluster(client)}: fix ${record.id} made ${count(work.length, 'repair')}. Taking that back brings the faults back too.`;
  if (!(await place.confirm(reportOf({ level: 'warning', text: lead }, planned)))) {
    return {
      report: reportOf({ level: 'warning', text: `${client.cluster}: fix ${record.id} is not undone.` }, planned),
      outcome: 'unconfirmed',
    };
  }

  const save = (): void => journal.finish(record);
  save();
  const results: RepairStatus[] = [];
  for (const { repair, statuses } of work) {
    const why = await revert(place, repair, records, save);
    results.push(
      ...statuses.map(
        (status): RepairStatus => ({ ...status, summary: repair.summary, state: why ? 'failed' : 'undone', why }),
      ),
    );
  }
  const isWhole = results.every(({ state }) => state === 'undone');
  const text = `${client.cluster}: fix ${record.id} is ${isWhole ? '' : 'not wholly '}undone.`;
  return {
    report: reportOf({ level: isWhole ? 'clean' : 'error', text }, results),
    outcome: isWhole ? 'done' : 'failed',
  };
}

/** Every fix that changed something on this cluster, the newest first. */
export function listFixes(journal: Journal): Report {
  const unknown: Report['unknown'] = [];
  const records = journal.readable((why) => unknown.push({ what: 'one fix', why }));
  const made = records.flatMap(({ id, repairs }) =>
    repairs.filter(({ steps }) => steps.some(({ state }) => state)).map((repair) => ({ id, repair })),
  );
  const repairs = made.flatMap(({ id, repair }) => {
    const halfway = repair.state === 'planned' && {
      state: 'applied' as const,
      why: 'It was interrupted. fix finishes it.',
    };
    return statusesOf(id, { ...repair, ...halfway, summary: `${id}  ${repair.summary}`, patch: undefined });
  });
  const total = count(new Set(made.map(({ id }) => id)).size, 'fix', 'fixes');
  const text = `${journal.cluster.name}: ${total} in the journal, ${records.filter(isRevertible).length} not undone.`;
  return { ...reportOf({ level: unknown.length > 0 ? 'unknown' : 'clean', text }, repairs), unknown };
}
