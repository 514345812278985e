import { type Command, Option } from 'commander';
import { scanFleet } from '../../commands/scan/fleet.ts';
import type { KubeClient } from '../../io/kube/client.ts';
import { connect } from '../../io/kube/connect.ts';
import { nameOfPath } from '../../io/manifests/text.ts';
import { examineCluster } from '../../io/probe/examine.ts';
import { loadSnapshot, saveSnapshot } from '../../io/snapshots/saved-snapshot.ts';
import { type Callout, calloutsOf } from '../../model/callout.ts';
import { UserError } from '../../model/errors.ts';
import type { Finding } from '../../model/finding.ts';
import { count, formatTime } from '../../model/phrases.ts';
import type { Report } from '../../model/report.ts';
import { Snapshot } from '../../model/snapshot.ts';
import { diagnose } from '../../report/diagnose.ts';
import { type ArgocdFlag, argocdOption, connectArgocd } from '../argocd-flag.ts';
import { addClusterFlags, type ClusterFlags } from '../cluster-flags.ts';
import { filled } from '../filled.ts';
import { collect } from '../input-flags.ts';
import { addBaselineFlag, addReportFlags, emitReport, type ReportFlags, withClockNote } from '../output.ts';
import { progress } from '../terminal.ts';

interface ScanFlags extends ClusterFlags, ArgocdFlag, ReportFlags {
  namespace?: string;
  probe: boolean;
  save?: string;
  filename?: string[];
  allContexts?: boolean;
}

function inScope({ namespace }: ScanFlags): (callout: Callout) => boolean {
  return (callout) => namespace === undefined || callout.service?.namespace === namespace;
}

function examine(client: KubeClient, flags: ScanFlags, onProgress?: (text: string) => void): Promise<Snapshot> {
  // Every backend is read even under -n, since a restart deadlock can run through another namespace.
  return examineCluster(client, {
    select: inScope(flags),
    readAll: true,
    probe: flags.probe,
    onProgress,
    argocd: connectArgocd(flags),
    findMissing: { namespace: flags.namespace },
  });
}

async function takeSnapshot(flags: ScanFlags): Promise<{ snapshot: Snapshot; client?: KubeClient }> {
  if (flags.filename) return { snapshot: new Snapshot(await loadSnapshot(flags.filename)) };
  const client = connect(flags);
  return { snapshot: await examine(client, flags, progress), client };
}

function asOf({ now }: Snapshot, findings: readonly Finding[]): string {
  const caution = findings.length > 0 ? ' Any command shown acts on your current context.' : '';
  return `This is how things stood at ${formatTime(now)}.${caution}`;
}

function reportOn(snapshot: Snapshot, flags: ScanFlags): Report {
  const { namespace, filename, ignore } = flags;
  const callouts = calloutsOf(snapshot).filter(inScope(flags));
  if (namespace && callouts.length === 0 && snapshot.lookup('Namespace', namespace).state === 'absent') {
    throw new UserError(`there is no namespace "${namespace}", and no webhook names it`);
  }
  const subject = snapshot.data.cluster ?? filename?.map(nameOfPath).join(', ');
  const diagnosed = diagnose(snapshot, { callouts, ignore, namespace });
  // It is easy to take -n for the namespace whose writes fail.
  const others = calloutsOf(snapshot).length - callouts.length;
  const note = `-n keeps to backends in ${namespace}. It left out ${count(others, 'webhook or API', 'webhooks or APIs')} served from elsewhere, which can block that namespace too.`;
  const notes = [...(others > 0 ? [note] : []), ...(filename ? [asOf(snapshot, diagnosed.findings)] : [])];
  return { command: 'scan', subject, ...diagnosed, summary: [...diagnosed.summary, ...notes] };
}

async function scan(flags: ScanFlags): Promise<void> {
  if (flags.allContexts) {
    const scanOne = async (client: KubeClient): Promise<Report> =>
      withClockNote(reportOn(await examine(client, flags), flags), flags, client);
    return emitReport(await scanFleet(flags, scanOne), flags);
  }
  const { snapshot, client } = await takeSnapshot(flags);
  emitReport(reportOn(snapshot, flags), flags, client);
  if (flags.save) await saveSnapshot(flags.save, snapshot.data);
}

export function define(command: Command): void {
  command
    .option('-n, --namespace <name>', 'keep to backends in this namespace', filled)
    .option('--no-probe', 'only read; make no dry runs')
    .option('--save <file>', 'write what was seen to a file, without secrets', filled)
    .addOption(
      new Option('-f, --filename <file>', 'scan a saved snapshot or a dump from kubectl get, offline (repeatable)')
        .argParser(collect)
        .conflicts('context'),
    )
    .addOption(
      new Option('--all-contexts', "scan each of the kubeconfig's contexts").conflicts(['context', 'filename', 'save']),
    );
  addClusterFlags(addBaselineFlag(addReportFlags(command)))
    .addOption(argocdOption().conflicts('filename'))
    .action(scan);
}
