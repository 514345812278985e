import { classifyCallFailure, withoutPreamble } from '../../analysis/backends/call-failure.ts';
import { OtherClusterError } from '../../io/cluster/owners/by-name.ts';
import { ApiError, ConnectionError } from '../../io/kube/errors.ts';
import { type Callout, formatTarget } from '../../model/callout.ts';
import { UserError } from '../../model/errors.ts';
import type { Unknown } from '../../model/finding.ts';
import type { ProbeResult } from '../../model/probe-result.ts';
import type { Look } from './look.ts';

export const ANSWERS_IN_A_ROW = 3;
// Together these outlast the moment that an API server takes to notice a new configuration.
const PAUSE_BETWEEN_ANSWERS_MS = 400;
const FIRST_PAUSE_MS = 500;
const MAX_PAUSE_MS = 2000;
// A role that was just made, or a server that has just started, may refuse for a moment.
const REFUSALS_TOLERATED = 4;

/** One look at the cluster, and one probe of each selected callout. */
export interface Round extends Look {
  probes: Record<string, ProbeResult>;
}

export interface Holdup extends Unknown {
  /** The same while the cause is, whatever addresses and times the words hold. */
  key: string;
}

export interface GateOptions {
  timeoutMs: number;
  /** `afterFailure` says that what was cached may be the reason. */
  round: (afterFailure: boolean) => Promise<Round>;
  onWaiting: (holdups: Holdup[]) => void;
  now: () => number;
  sleep: (milliseconds: number) => Promise<void>;
}

export interface GateResult {
  /** Empty if the gate is passed. */
  holdups: Holdup[];
  /** The latest round that could be finished. */
  round: Round;
  /** The cluster was lost after that round. */
  isStale: boolean;
}

/** An answer through the service proxy does not open the gate while real requests fail before they get that far. */
export function unknownIfMasked(probe: ProbeResult): ProbeResult {
  return probe.state === 'answering' && probe.maskedBy ? { ...probe, state: 'unknown' } : probe;
}

function holdupOf({ id, name }: Callout, probe: ProbeResult | undefined): Holdup[] {
  if (probe?.state === 'answering' && !probe.intermittent) return [];
  const detail = probe?.detail ?? 'it was not probed';
  const words = probe?.error && withoutPreamble(probe.error);
  const key = `${id} ${probe?.state} ${words ? classifyCallFailure(words) : detail.replace(/\d+/g, '')}`;
  return [{ what: name, why: words ? `${detail}: ${words}` : detail, key, subject: { id, name } }];
}

function holdupsOf({ callouts, missing, probes }: Round): Holdup[] {
  const absent = callouts.length + missing.length === 0 ? [{ what: 'the selection', why: 'it is empty' }] : missing;
  return [
    ...absent.map((entry) => ({ ...entry, key: `${entry.what} ${entry.why}` })),
    ...callouts.flatMap((callout) => holdupOf(callout, probes[callout.id])),
  ];
}

/** Answers count for what was called, so they start again when that changes. */
function subjectOf({ callouts }: Round): string {
  return JSON.stringify(callouts.map((callout) => [callout.id, formatTarget(callout), callout.caBundle]));
}

function isOutage(error: UserError): boolean {
  return error instanceof ConnectionError || (error instanceof ApiError && error.status >= 429);
}

/**
 * Repeats rounds until everything selected has answered several times in a row, or a round fails after the time is up.
 * Throws if not one round could be finished.
 */
export async function awaitAnswers({
  timeoutMs,
  round: runRound,
  onWaiting,
  now,
  sleep,
}: GateOptions): Promise<GateResult> {
  const deadline = now() + timeoutMs;
  let latest: Round | undefined;
  let answers = 0;
  let refusals = 0;
  let pauseMs = FIRST_PAUSE_MS;
  for (;;) {
    const round = await runRound(answers === 0).catch((error: unknown) => {
      if (error instanceof UserError && !(error instanceof OtherClusterError)) return error;
      throw error;
    });
    let holdups: Holdup[];
    if (round instanceof UserError) {
      if (!latest && (now() >= deadline || (!isOutage(round) && ++refusals >= REFUSALS_TOLERATED))) throw round;
      holdups = [{ what: 'the API server', why: round.message, key: round.message }];
    } else {
      holdups = holdupsOf(round);
      if (latest && subjectOf(latest) !== subjectOf(round)) {
        if (holdups.length === 0 && answers > 0)
          holdups = [{ what: 'the selection', why: 'it is still changing', key: 'changing' }];
        answers = 0;
      }
      latest = round;
    }
    answers = holdups.length === 0 ? answers + 1 : 0;
    const isOver = answers >= ANSWERS_IN_A_ROW || (answers === 0 && now() >= deadline);
    if (latest && isOver) return { holdups, round: latest, isStale: latest !== round };
    if (answers > 0) {
      pauseMs = FIRST_PAUSE_MS;
      await sleep(PAUSE_BETWEEN_ANSWERS_MS);
      continue;
    }
    if (latest || !(round instanceof UserError) || isOutage(round)) onWaiting(holdups);
    await sleep(Math.max(0, Math.min(pauseMs, deadline - now())));
    pauseMs = Math.min(pauseMs * 1.2, MAX_PAUSE_MS);
  }
}
