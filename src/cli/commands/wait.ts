import { setTimeout as sleep } from 'node:timers/promises';
import type { Command } from 'commander';
import { awaitAnswers, type Holdup, type Round, unknownIfMasked } from '../../commands/wait/gate.ts';
import { waitJob } from '../../commands/wait/job.ts';
import { type Look, lookAt } from '../../commands/wait/look.ts';
import { reportOnWait } from '../../commands/wait/report.ts';
import { lastingRegistrations, selectNamed, type Wanted } from '../../commands/wait/selection.ts';
import { connect } from '../../io/kube/connect.ts';
import { readManifests } from '../../io/manifests/inputs.ts';
import { probeCallouts } from '../../io/probe/probe.ts';
import { UserError } from '../../model/errors.ts';
import { NEWEST_KUBE_VERSION } from '../../model/kube-version.ts';
import type { KubeObject } from '../../model/objects.ts';
import { listSome } from '../../model/phrases.ts';
import { Snapshot } from '../../model/snapshot.ts';
import { type ArgocdFlag, argocdOption, connectArgocd } from '../argocd-flag.ts';
import { addClusterFlags, type ClusterFlags } from '../cluster-flags.ts';
import { parseDuration } from '../duration.ts';
import { filled } from '../filled.ts';
import { addInputFlags, collect, type InputFlags, inputOptions } from '../input-flags.ts';
import { addReportFlags, emitReport, type ReportFlags } from '../output.ts';
import { print, progress, say } from '../terminal.ts';

interface WaitFlags extends ClusterFlags, ArgocdFlag, InputFlags, ReportFlags {
  release?: string;
  selector?: string;
  filename?: string[];
  sample?: string[];
  timeout?: number;
  printJob?: boolean;
  image?: string;
}

interface Request {
  wanted: Wanted;
  /** Everything in the files of `-f`. */
  objects: KubeObject[];
  samples: KubeObject[];
  /** Where dry runs go by preference, and where the Job runs. */
  namespace: string;
  timeoutMs: number;
}

const DEFAULT_TIMEOUT_MS = 120_000;
const HOLDUPS_SHOWN = 8;

function checkUsage(names: string[], { release, selector, filename, sample, printJob, image }: WaitFlags): void {
  if (names.length === 0 && !release && !selector && !filename) {
    throw new UserError('say what to wait for: a NAME, --release, -l or -f');
  }
  if (names.some((name) => name.trim() === '')) throw new UserError('a NAME cannot be empty');
  if (filename?.includes('-') && sample?.includes('-'))
    throw new UserError('-f and --sample cannot both read standard input');
  if (printJob && !image)
    throw new UserError('--print-job needs --image, the image of webhook-doctor that the Job runs');
  if (image && !printJob) throw new UserError('--image is for --print-job');
  if (printJob && filename && (release || selector)) {
    throw new UserError(
      '--print-job reads either the manifests of -f or the cluster, so it takes -f without --release or -l',
    );
  }
}

async function readRequest(names: string[], flags: WaitFlags, contextNamespace?: string): Promise<Request> {
  const options = { ...inputOptions(flags), namespace: flags.namespace ?? contextNamespace };
  const input = flags.filename && (await readManifests(flags.filename, options));
  const namespace = options.namespace ?? input?.namespace ?? 'default';
  const given = flags.sample && (await readManifests(flags.sample, { namespace, fetch: flags.fetch }));
  const objects = input?.manifests.map(({ object }) => object) ?? [];
  const declared = lastingRegistrations(objects);
  if (flags.filename && declared.length === 0) {
    throw new UserError(
      `there is no webhook configuration, conversion webhook or APIService in ${listSome(flags.filename)}`,
    );
  }
  return {
    wanted: { names, declared, release: flags.release, labelSelector: flags.selector, namespace: flags.namespace },
    objects,
    samples: given?.manifests.map(({ object }) => object) ?? [],
    namespace,
    timeoutMs: flags.timeout ?? DEFAULT_TIMEOUT_MS,
  };
}

/** Says each reason once, when it arises, so that a CI log stays short. */
function narrator(timeoutMs: number): (holdups: Holdup[]) => void {
  const deadline = performance.now() + timeoutMs;
  let said = new Set<string>();
  return (holdups) => {
    const news = holdups.filter(({ key }) => !said.has(key));
    for (const { what, why } of news.slice(0, HOLDUPS_SHOWN)) say(`Waiting for ${what}: ${why}`);
    if (news.length > HOLDUPS_SHOWN) say(`Waiting for ${news.length - HOLDUPS_SHOWN} more`);
    said = new Set(holdups.map(({ key }) => key));
    const left = Math.max(0, Math.ceil((deadline - performance.now()) / 1000));
    progress(`${left} s left for ${listSome(holdups.map(({ what }) => what))}`);
  };
}

async function wait(names: string[], flags: WaitFlags): Promise<void> {
  const client = connect(flags);
  const request = await readRequest(names, flags, client.namespace);
  const { wanted, samples, namespace, timeoutMs } = request;
  const argocd = connectArgocd(flags);
  const round = async (fresh: boolean): Promise<Round> => {
    const look = await lookAt(client, wanted, { fresh, argocd });
    const probes = await probeCallouts(client, look.snapshot, look.callouts, { samples, namespace, proofOnly: true });
    return {
      ...look,
      probes: Object.fromEntries(Object.entries(probes).map(([id, probe]) => [id, unknownIfMasked(probe)])),
    };
  };
  progress(`Probing ${client.cluster}`);
  const result = await awaitAnswers({
    timeoutMs,
    round,
    onWaiting: narrator(timeoutMs),
    now: () => performance.now(),
    sleep,
  });
  emitReport(await reportOnWait(client, result, { ...request, argocd, ignore: flags.ignore }), flags, client);
  // The gate alone decides, whatever --fail-on and --ignore say.
  process.exitCode = result.holdups.length > 0 ? 1 : 0;
}

async function lookForJob(names: string[], flags: WaitFlags): Promise<[Request, Look]> {
  if (!flags.filename) {
    const client = connect(flags);
    const request = await readRequest(names, flags, client.namespace);
    return [request, await lookAt(client, request.wanted, { fresh: false, argocd: connectArgocd(flags) })];
  }
  const request = await readRequest(names, flags);
  const snapshot = new Snapshot({
    origin: 'manifests',
    capturedAt: new Date().toISOString(),
    kubeVersion: flags.kubeVersion ?? NEWEST_KUBE_VERSION,
    objects: [...request.objects, ...request.wanted.declared],
    coverage: [],
    gaps: [],
  });
  return [request, { snapshot, ...selectNamed(snapshot, request.wanted) }];
}

async function printJob(names: string[], flags: WaitFlags, image: string): Promise<void> {
  const [request, { snapshot, callouts, missing }] = await lookForJob(names, flags);
  if (missing[0]) {
    const source = flags.filename ? 'a cluster where it is filled in' : 'its manifests, with -f';
    throw new UserError(
      `${missing[0].what}: ${missing[0].why}. The Job's permissions follow from the webhooks' rules, so print it from ${source}.`,
    );
  }
  const { yaml, notes } = waitJob(snapshot, callouts, { ...request, image });
  print(yaml);
  // On a terminal they were just shown, as comments.
  if (!process.stdout.isTTY) for (const note of notes) say(note);
}

export function define(command: Command): void {
  command
    .argument('[name...]', 'a webhook, a configuration, a CRD that converts or an APIService; or KIND/NAME')
    .option('--release <name>', 'wait for those of a Helm release, Argo CD Application or Flux object', filled)
    .option('-l, --selector <labels>', 'wait for those with these labels', filled)
    .option('-f, --filename <path>', 'wait for those in a file, folder, chart or - (repeatable)', collect)
    .option('--timeout <duration>', 'when to give up; 0 tries once (default: 2m)', parseDuration)
    .option('--sample <file>', 'your own objects for the dry runs (repeatable)', collect)
    .option('--print-job', 'print a Helm and Argo CD hook Job that waits, with its RBAC, and exit')
    .option('--image <image>', 'the image of webhook-doctor that the Job runs', filled)
    .addOption(argocdOption());
  addReportFlags(addClusterFlags(addInputFlags(command))).action(async (names: string[], flags: WaitFlags) => {
    checkUsage(names, flags);
    await (flags.image ? printJob(names, flags, flags.image) : wait(names, flags));
  });
}
