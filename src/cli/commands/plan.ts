import { type Command, Option } from 'commander';
import { type PlanFlags, type PlanInputs, readFromRelease } from '../../commands/plan/inputs.ts';
import { plan } from '../../commands/plan/plan.ts';
import { startFromFiles } from '../../commands/plan/start.ts';
import { readManifests } from '../../io/manifests/inputs.ts';
import { nameOfPath } from '../../io/manifests/text.ts';
import { UserError } from '../../model/errors.ts';
import { NEWEST_KUBE_VERSION } from '../../model/kube-version.ts';
import { argocdOption } from '../argocd-flag.ts';
import { addClusterFlags } from '../cluster-flags.ts';
import { DEFAULT_TOOL, renderOf, viaOption } from '../delivery-flags.ts';
import { addInputFlags, collect, inputOptions } from '../input-flags.ts';
import { addBaselineFlag, addReportFlags, emitReport } from '../output.ts';

async function readFromFiles(from: string, flags: PlanFlags): Promise<PlanInputs> {
  const { to, via = DEFAULT_TOOL, prune = false, fromValues, fromSet, kubeVersion = NEWEST_KUBE_VERSION } = flags;
  const options = { ...inputOptions({ ...flags, via }), isCompared: true };
  const { namespace, releaseName, apiVersions, fetch, isCompared } = options;
  const ownValues = {
    namespace,
    releaseName,
    apiVersions,
    kubeVersion,
    via,
    fetch,
    isCompared,
    values: fromValues,
    set: fromSet,
  };
  const previous = await readManifests([from], fromValues || fromSet ? ownValues : options);
  // One release keeps its name and its namespace, whatever the new chart is called.
  const sameRelease = { namespace: previous.namespace, releaseName: previous.charts[0]?.releaseName ?? releaseName };
  const next =
    to === undefined
      ? undefined
      : await readManifests([to], { ...options, ...sameRelease, isUpgrade: true, renderTwice: true });
  const surroundings = { kubeVersion, capturedAt: new Date().toISOString() };
  return {
    origin: nameOfPath(from),
    start: startFromFiles(via, renderOf(previous), prune, surroundings),
    next,
    unknown: previous.unknown,
  };
}

async function readInputs(flags: PlanFlags): Promise<PlanInputs> {
  const { from, release, to, uninstall } = flags;
  if (to === undefined && !uninstall) throw new UserError('plan needs --to PATH or --uninstall');
  if (from === '-' && to === '-') throw new UserError('only one of --from and --to can be standard input');
  if (from !== undefined) return readFromFiles(from, flags);
  if (release === undefined) throw new UserError('plan needs --from PATH or --release NAME');
  return readFromRelease(release, flags);
}

async function run(flags: PlanFlags): Promise<void> {
  const { origin, start, next, unknown, client } = await readInputs(flags);
  const planned = plan(start, next && renderOf(next), flags.ignore);
  const change = flags.to === undefined ? `Uninstall of ${origin}` : `${origin} to ${nameOfPath(flags.to)}`;
  const allUnknown = [...unknown, ...(next?.unknown ?? []), ...planned.unknown];
  emitReport(
    { command: 'plan', subject: `${change} via ${start.tool}`, ...planned, unknown: allUnknown },
    flags,
    client,
  );
}

export function define(command: Command): void {
  command
    .option('--from <path>', 'what is delivered now: a file, folder, chart or kustomization')
    .addOption(
      new Option('--release <name>', 'start from this live Helm release, Argo CD Application or Flux object').conflicts(
        ['from', 'fromValues', 'fromSet'],
      ),
    )
    .option('--to <path>', 'the new version')
    .addOption(new Option('--uninstall', 'plan its removal').conflicts('to'))
    .addOption(viaOption(`the tool that delivers it (default: that of --release, or else ${DEFAULT_TOOL})`))
    .option('--prune', 'pruning is on (Argo CD, a Flux Kustomization, kubectl)')
    .option('--from-values <file>', 'the values of --from, where they are not those of --to (repeatable)', collect)
    .option('--from-set <key=value>', 'the same, as one value', collect)
    .addOption(argocdOption());
  addClusterFlags(addBaselineFlag(addReportFlags(addInputFlags(command)))).action(run);
}
