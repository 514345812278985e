import type { KubeClient } from '../kube/client.ts';
import { calloutsOf, probeOf } from '../model/callout.ts';
import type { Finding, Unknown } from '../model/finding.ts';
import { count } from '../model/phrases.ts';
import type { Report, Verdict } from '../model/report.ts';
import { commandLine } from '../model/shell.ts';
import type { Snapshot } from '../model/snapshot.ts';
import { calloutsNamed } from '../repairs/faults.ts';
import { hasWritten, type Repair } from '../repairs/repair.ts';
import { statusesOf } from '../repairs/status.ts';
import { groupFindings } from '../report/verdict.ts';
import type { RunResult } from '../rules/run.ts';
import type { FixRecord } from './journal-format.ts';
import { describeCluster, type Ending } from './workplace.ts';

export function planReport(client: KubeClient, id: string, repairs: readonly Repair[], isResumed: boolean): Report {
  const planned = count(repairs.filter(({ state }) => state === 'planned').length, 'repair');
  const text = isResumed ? `fix ${id} was interrupted. This is the rest of ${planned}.` : `${planned} planned.`;
  return {
    command: 'fix',
    verdict: { level: 'warning', text: `${describeCluster(client)}: ${text}` },
    findings: [],
    unknown: [],
    repairs: repairs.flatMap((repair) =>
      statusesOf(
        id,
        repair.state === 'planned' ? repair : { ...repair, patch: undefined },
        repair.steps.filter(({ state }) => state !== 'done'),
      ),
    ),
  };
}

interface Account {
  names: readonly string[];
  failOpen: boolean;
  record: FixRecord;
  tried: readonly Repair[];
  /** Planned, but not agreed to. */
  declined: readonly Repair[];
  /** What is left of the faults that it was asked about. */
  findings: Finding[];
  /** The last examination. */
  snapshot?: Snapshot;
  result?: RunResult;
}

/** Where there is no finding only because nothing could be proven. */
function unknownsOf({ snapshot, result, names, failOpen }: Account): Unknown[] {
  if (!snapshot || !result || failOpen) return [];
  return (names.length > 0 ? calloutsNamed(snapshot, names) : calloutsOf(snapshot)).flatMap((callout) => {
    const probe = probeOf(snapshot, callout);
    const isOpen = probe?.state === 'unknown' && !result.causes.has(callout.id);
    return isOpen
      ? [{ what: `whether ${callout.name} answers`, why: probe.detail, cluster: snapshot.data.cluster }]
      : [];
  });
}

function verdictOf({ tried, declined, findings, names, failOpen }: Account, unknown: readonly Unknown[]): Verdict {
  const total = (state: Repair['state']): number => tried.filter((repair) => repair.state === state).length;
  const covered = new Set([...tried, ...declined].flatMap(({ faults }) => faults.map(({ id }) => id)));
  const left = groupFindings(findings.filter(({ id }) => !covered.has(id))).length;
  const parts = [
    total('verified') > 0 && `${count(total('verified'), 'repair')} verified`,
    total('applied') > 0 && `${count(total('applied'), 'repair')} applied but not proven`,
    total('failed') > 0 && `${count(total('failed'), 'repair')} failed`,
    declined.length > 0 && `${count(declined.length, 'repair')} not made`,
    left > 0 && `${count(left, 'fault')} to repair by hand`,
  ].filter(Boolean);
  const idle = failOpen
    ? 'nothing to change, as each of those webhooks answers or already fails open'
    : `nothing to repair${names.length === 0 && unknown.length === 0 ? ', as nothing is failing now' : ''}`;
  const isBad = total('failed') > 0 || findings.some(({ severity }) => severity === 'error');
  const isOpen = left > 0 || declined.length > 0 || total('applied') > 0;
  return {
    level: isBad ? 'error' : isOpen ? 'warning' : unknown.length > 0 && parts.length === 0 ? 'unknown' : 'clean',
    text: parts.join(', ') || idle,
  };
}

function closingLines({ record, tried, result, names }: Account): string[] {
  const latent =
    names.length > 0
      ? []
      : groupFindings(result?.findings.filter(({ active, severity }) => !active && severity !== 'info') ?? []);
  return [
    ...(latent.length > 0
      ? [
          `Left alone, as not failing now: ${count(latent.length, 'finding')}. scan shows each, and fix takes it by name.`,
        ]
      : []),
    ...(tried.some(hasWritten) ? ['To take it back:', commandLine('webhook-doctor', 'undo', record.id)] : []),
  ];
}

export function fixEnding(client: KubeClient, account: Account): Ending {
  const { record, tried, declined, findings, result } = account;
  const unknown = unknownsOf(account);
  const { level, text } = verdictOf(account, unknown);
  const report: Report = {
    command: 'fix',
    subject: client.cluster,
    verdict: { level, text: `${client.cluster}: ${text}.` },
    findings,
    unknown,
    silenced: result?.silenced,
    summary: closingLines(account),
    repairs: [...tried, ...declined].flatMap((repair) =>
      statusesOf(
        record.id,
        hasWritten(repair) || repair.state === 'planned' ? repair : { ...repair, patch: undefined },
      ),
    ),
  };
  const hasFailed = tried.some(({ state }) => state === 'failed');
  return { report, outcome: hasFailed ? 'failed' : declined.length > 0 ? 'unconfirmed' : 'done' };
}
