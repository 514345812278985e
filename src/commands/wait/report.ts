import { withPluginPolicies } from '../../io/cluster/plugin-policies.ts';
import { readCluster } from '../../io/cluster/read.ts';
import type { KubeClient } from '../../io/kube/client.ts';
import { givenTargetFor } from '../../io/probe/attempts.ts';
import { convertedResource } from '../../io/probe/conversion-probe.ts';
import { probeCallouts, withServedChains } from '../../io/probe/probe.ts';
import { ServedChains } from '../../io/probe/served-chains.ts';
import { targetsFor } from '../../io/probe/targets.ts';
import { type Callout, calloutId, calloutsOf, isAdmission } from '../../model/callout.ts';
import { UserError } from '../../model/errors.ts';
import type { Unknown } from '../../model/finding.ts';
import { formatObject, type KubeObject } from '../../model/objects.ts';
import { formatSpan, listSome } from '../../model/phrases.ts';
import type { Report } from '../../model/report.ts';
import { Snapshot } from '../../model/snapshot.ts';
import { type Diagnosed, diagnose } from '../../report/diagnose.ts';
import type { Suppression } from '../../rules/suppression.ts';
import { ANSWERS_IN_A_ROW, type GateResult, type Round } from './gate.ts';

interface ReportOptions {
  samples: readonly KubeObject[];
  namespace: string;
  timeoutMs: number;
  ignore?: readonly Suppression[];
  argocd?: KubeClient;
}

function unusedSamples({ snapshot, callouts }: Round, { samples, namespace }: ReportOptions): Unknown[] {
  return samples
    .filter((sample) => !callouts.some((callout) => givenTargetFor(snapshot, callout, sample, namespace)))
    .map((sample) => ({ what: `the sample ${formatObject(sample)}`, why: 'it would reach nothing that is selected' }));
}

/** Where nothing has failed, and a dry-run CREATE could still be the proof. */
function sampleAdvice({ snapshot, callouts, probes }: Round, { samples, namespace }: ReportOptions): string[] {
  const isCreatable = (callout: Callout): boolean =>
    callout.type === 'conversion'
      ? convertedResource(snapshot, callout) !== undefined
      : isAdmission(callout) &&
        targetsFor(snapshot, callout, namespace).some(({ operation }) => operation === 'CREATE');
  const unproven = callouts.filter((callout) => {
    const { state, error, maskedBy, served } = probes[callout.id] ?? {};
    const hasSample = samples.some((sample) => givenTargetFor(snapshot, callout, sample, namespace));
    return state === 'unknown' && !error && !maskedBy && !served && !hasSample && isCreatable(callout);
  });
  if (unproven.length === 0) return [];
  const version = unproven.some(({ type }) => type === 'conversion') ? ', in a version other than the stored one' : '';
  return [
    `No made-up object got through to ${listSome(unproven.map(({ name }) => name))}. Pass --sample FILE with a valid object that you may create${version}.`,
  ];
}

/** The states alone. A round reads too little for the rules to go by. */
function statesOf({ snapshot, callouts, probes }: Round): Pick<Report, 'findings' | 'callouts'> {
  const { callouts: states } = diagnose(new Snapshot({ ...snapshot.data, probes }), { callouts });
  return { findings: [], callouts: states };
}

/** What `scan` would say of the selected callouts and of those that mask them, given the last round's calls. */
async function diagnoseRound(
  client: KubeClient,
  round: Round,
  { namespace, ignore, argocd }: ReportOptions,
): Promise<Diagnosed> {
  const read = new Snapshot(await readCluster(client, { argocd }));
  const masks = new Set(Object.values(round.probes).map(({ maskedBy }) => maskedBy));
  const callouts = calloutsOf(read).filter(({ id }) => id in round.probes || masks.has(id));
  const unprobed = callouts.filter(({ id }) => !(id in round.probes));
  const called = { ...round.probes, ...(await probeCallouts(client, read, unprobed, { namespace, proofOnly: true })) };
  const probes = await withServedChains(read, callouts, called, new ServedChains(client, read));
  const diagnosed = diagnose(await withPluginPolicies(client, new Snapshot({ ...read.data, probes })), {
    callouts,
    ignore,
  });
  const selected = diagnosed.callouts?.filter(({ object, webhook }) => calloutId(object, webhook) in round.probes);
  return { ...diagnosed, callouts: selected };
}

/** Whether the diagnosis already says why this was waited for. The finding may be about another object. */
function isExplained({ unknown, findings, topologies }: Diagnosed, { what, subject }: Unknown): boolean {
  const hasCause = topologies
    .flatMap(({ chains }) => chains)
    .some(({ name, links }) => name === what && links.some(({ state }) => state === 'broken'));
  return (
    unknown.some((known) => known.code === 'unproven' && known.subject?.id === subject?.id) ||
    findings.some(
      ({ severity, object, webhook }) => severity === 'error' && (hasCause || (webhook ?? object.name) === what),
    )
  );
}

export async function reportOnWait(client: KubeClient, result: GateResult, options: ReportOptions): Promise<Report> {
  const { round, holdups, isStale } = result;
  const frame = { command: 'wait', subject: client.cluster };
  const unused = unusedSamples(round, options);
  if (holdups.length === 0) {
    const names = listSome([...new Set(round.callouts.map(({ name }) => name))]);
    const text = `${client.cluster}: ${names} answered the API server ${ANSWERS_IN_A_ROW} times in a row.`;
    return { ...frame, ...statesOf(round), unknown: unused, verdict: { level: 'clean', text } };
  }
  const awaited = listSome([...new Set(holdups.map(({ what }) => what))]);
  const outcome = options.timeoutMs > 0 ? `timed out after ${formatSpan(options.timeoutMs)}` : 'gave up after one try';
  const text = `${client.cluster}: ${outcome}, waiting for ${awaited}.`;
  const timedOut = { ...frame, verdict: { level: 'error', text } } as const;
  const reasons = holdups.map(({ what, why, subject }) => ({ what, why, subject }));
  if (isStale) return { ...timedOut, ...statesOf({ ...round, probes: {} }), unknown: reasons };
  if (round.callouts.length === 0) return { ...timedOut, findings: [], unknown: reasons, callouts: [] };
  try {
    const diagnosed = await diagnoseRound(client, round, options);
    const unknown = [...reasons.filter((reason) => !isExplained(diagnosed, reason)), ...unused, ...diagnosed.unknown];
    const advice = diagnosed.findings.some(({ severity }) => severity === 'error') ? [] : sampleAdvice(round, options);
    return { ...timedOut, ...diagnosed, unknown, summary: [...diagnosed.summary, ...advice] };
  } catch (error) {
    if (!(error instanceof UserError)) throw error;
    return { ...timedOut, ...statesOf(round), unknown: [...reasons, { what: 'the cause', why: error.message }] };
  }
}
