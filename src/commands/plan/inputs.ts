import { type DeliveryTool, toolOf } from '../../analysis/delivery/tool.ts';
import { isHook } from '../../analysis/ownership/metadata.ts';
import { type ArgocdFlag, connectArgocd } from '../../cli/argocd-flag.ts';
import type { ClusterFlags } from '../../cli/cluster-flags.ts';
import { type InputFlags, inputOptions } from '../../cli/input-flags.ts';
import type { ReportFlags } from '../../cli/output.ts';
import { progress } from '../../cli/terminal.ts';
import { loadLiveObjects, loadRelease, type NamedTool } from '../../io/cluster/owners/by-name.ts';
import { readCluster } from '../../io/cluster/read.ts';
import type { KubeClient } from '../../io/kube/client.ts';
import { connect } from '../../io/kube/connect.ts';
import { valueArguments } from '../../io/manifests/chart.ts';
import { type Input, readManifests } from '../../io/manifests/inputs.ts';
import { UserError } from '../../model/errors.ts';
import type { Unknown } from '../../model/finding.ts';
import { formatObject, refOf } from '../../model/objects.ts';
import { formatRelease, inventoryOf, type Release } from '../../model/release.ts';
import { type Start, startFromRelease } from './start.ts';

export interface PlanFlags extends InputFlags, ReportFlags, ClusterFlags, ArgocdFlag {
  from?: string;
  release?: string;
  to?: string;
  uninstall?: boolean;
  via?: DeliveryTool;
  prune?: boolean;
  fromValues?: string[];
  fromSet?: string[];
}

export interface PlanInputs {
  /** What the change starts from, in words. */
  origin: string;
  start: Start;
  next?: Input;
  unknown: Unknown[];
  /** The cluster that it was read from. */
  client?: KubeClient;
}

function releaseToolOf(via: DeliveryTool | undefined): NamedTool | undefined {
  if (via === 'kubectl') throw new UserError('kubectl keeps no record of a release; give what you applied with --from');
  return via === 'helm3' || via === 'helm4' ? 'helm' : via;
}

/** Helm records it. For the others it is where their objects are. */
function targetNamespaceOf({ tool, namespace, current }: Release): string | undefined {
  if (tool === 'helm') return namespace;
  const all = (current?.members ?? []).flatMap(({ object }) => object.namespace ?? []);
  const share = (name: string): number => all.filter((other) => other === name).length;
  return [...new Set(all)].sort((a, b) => share(b) - share(a))[0];
}

function doubtsAbout(release: Release): Unknown[] {
  if (release.state !== 'changing') return [];
  return [
    {
      what: 'whether the change can start',
      why: `${formatRelease(release)} is ${release.detail}, and no other change starts before that ends`,
    },
  ];
}

function unlistedHooks(release: Release): Unknown[] {
  const why = 'the Application does not list them; to see them, give its chart with --from in place of --release';
  return release.hasDeleteHooks ? [{ what: `what the delete hooks of ${formatRelease(release)} do`, why }] : [];
}

function unreadValues(release: Release): Unknown {
  const why = "they are not read, so the chart's defaults stand in; give them with --values or --set";
  return { what: `the effect of the values of ${formatRelease(release)}`, why };
}

export async function readFromRelease(name: string, flags: PlanFlags): Promise<PlanInputs> {
  const wanted = releaseToolOf(flags.via);
  const client = connect(flags);
  const argocd = connectArgocd(flags);
  const record = await loadRelease(client, name, { namespace: flags.namespace, tool: wanted, argocd });
  const { release } = record;
  const stored = flags.uninstall ? record.latest : record.manifests;
  const manifests = stored && [...(record.crds?.() ?? []), ...stored];
  const hasValues = valueArguments(flags).length > 0;
  if (release.state === 'uninstalled')
    throw new UserError(`${formatRelease(release)} is uninstalled; lint tells what installing it does`);
  const read = await readCluster(client, { progress, argocd });
  const cluster = { ...read, kubeVersion: flags.kubeVersion ?? read.kubeVersion };
  const tool = flags.via ?? toolOf(release);
  const options = {
    ...inputOptions({ ...flags, via: tool }),
    namespace:
      (release.tool === 'helm' || release.tool === 'argocd' ? flags.namespace : undefined) ??
      record.rendering?.namespace ??
      targetNamespaceOf(release),
    releaseName: flags.releaseName ?? record.rendering?.releaseName ?? release.storage?.name ?? name,
    kubeVersion: cluster.kubeVersion,
    resources: cluster.resources,
    storedValues: hasValues ? undefined : record.values,
    isUpgrade: true,
    isCompared: true,
    renderTwice: true,
  };
  const next = flags.to === undefined ? undefined : await readManifests([flags.to], options);
  const rendered = [...(manifests ?? []), ...(next?.manifests ?? [])].map(({ object }) => refOf(object));
  const { objects, unknown } = await loadLiveObjects(client, [...inventoryOf(release), ...rendered]);
  // What may not be read is taken to be as the release left it.
  const unread = new Set(unknown.map(({ what }) => what));
  const assumed = (manifests ?? [])
    .map(({ object }) => object)
    .filter((object) => unread.has(formatObject(object)) && !isHook(object));
  return {
    origin: formatRelease(release),
    start: startFromRelease(
      tool,
      { release, manifests, objects: [...assumed, ...objects], cluster },
      flags.prune ?? false,
    ),
    next,
    client,
    unknown: [
      ...(next ? doubtsAbout(release) : unlistedHooks(release)),
      ...(next?.charts.length && !hasValues && !record.values ? [unreadValues(release)] : []),
      ...unknown,
    ],
  };
}
