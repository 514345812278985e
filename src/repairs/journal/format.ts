import * as z from 'zod/mini';
import { UserError } from '../../model/errors.ts';
import { isRecord } from '../../model/objects.ts';
import { remedyText } from '../../model/remedy.ts';
import type { Repair } from '../repair.ts';
import type { Step } from '../step.ts';

export const JOURNAL_VERSION = 2;

export interface ClusterIdentity {
  /** The UID of the namespace `kube-system`. */
  id: string;
  /** The context's name at the time. */
  name: string;
}

export interface RecordedRepair extends Repair {
  /** The names that `fix` was given, on which it depends what the planners allow. */
  names?: readonly string[];
}

/** One run of `fix`, with the runs that finished it after an interruption. */
export interface FixRecord {
  version: typeof JOURNAL_VERSION;
  id: string;
  cluster: ClusterIdentity;
  startedAt: string;
  /** The process that is making its changes. One that was killed leaves this behind. */
  running?: { host: string; pid: number; seenAt: string };
  /** The user has given up taking it back, and what that needed is gone. */
  forgotten?: boolean;
  repairs: RecordedRepair[];
}

const text = z.string();
const ref = z.looseObject({ group: text, kind: text, name: text, namespace: z.optional(text) });
const state = z.optional(z.enum(['started', 'done', 'undone']));
const basis = z.looseObject({ uid: z.optional(text) });
const edit = z.looseObject({ path: z.array(z.union([text, z.record(text, z.unknown())])) });
const saved = z.looseObject({ apiVersion: text, kind: text, metadata: z.looseObject({ name: text }) });

const record = z.looseObject({
  id: text,
  cluster: z.looseObject({ id: text, name: text }),
  startedAt: text,
  running: z.optional(z.looseObject({ host: text, pid: z.int().check(z.positive()), seenAt: text })),
  forgotten: z.optional(z.boolean()),
  repairs: z.array(
    z.looseObject({
      action: text,
      summary: text,
      state: z.enum(['planned', 'applied', 'verified', 'failed', 'undone']),
      notes: z.array(text),
      names: z.optional(z.array(text)),
      faults: z.array(z.looseObject({ id: text, rule: text, object: ref, message: text })),
      callouts: z.array(text),
      steps: z.array(
        z.discriminatedUnion('action', [
          z.looseObject({ action: z.literal('update'), state, object: ref, basis, edits: z.array(edit) }),
          z.looseObject({ action: z.literal('delete'), state, object: ref, basis, saved }),
          z.looseObject({ action: z.literal('wake'), state, objects: z.array(ref) }),
        ]),
      ),
    }),
  ),
});

/** Version 1 called a repair undone even where `undo` had left some of it, and only its `why` says so. */
function reopened(repair: Repair): Repair {
  if (repair.state !== 'undone' || repair.why === undefined) return repair;
  const steps = repair.steps.map((step): Step => {
    const mayBeLeft = step.state && (step.action === 'update' || (step.action === 'delete' && !step.restoredAs));
    return mayBeLeft ? { ...step, state: 'done' } : step;
  });
  return { ...repair, steps, state: 'failed', why: `Not wholly undone. ${remedyText(repair.why)}` };
}

/** No error quotes the text, which may hold a private key. */
export function parseFixRecord(json: string, file: string): FixRecord {
  let document: unknown;
  try {
    document = JSON.parse(json);
  } catch {
    throw new UserError(`the journal file ${file} is damaged: it is not JSON`);
  }
  const version = isRecord(document) ? document.version : undefined;
  if (typeof version === 'number' && version > JOURNAL_VERSION) {
    throw new UserError(`the journal file ${file} has format version ${version}, which needs a newer webhook-doctor`);
  }
  const wrong =
    version === 1 || version === JOURNAL_VERSION ? record.safeParse(document).error?.issues[0]?.path : ['version'];
  if (wrong) throw new UserError(`the journal file ${file} is damaged: ${wrong.join('.')} is missing or invalid`);
  const read = document as FixRecord;
  return version === 1 ? { ...read, version: JOURNAL_VERSION, repairs: read.repairs.map(reopened) } : read;
}
