// An Application's inventory speaks only of the cluster that it delivers to.

import { INSTANCE_LABEL, namesOwner } from '../../../analysis/ownership/metadata.ts';
import { CONFIGURATION_KINDS } from '../../../model/callout.ts';
import { maskAddress } from '../../../model/mask.ts';
import type { KubeObject, ObjectRef } from '../../../model/objects.ts';
import type { ReleaseRef } from '../../../model/release.ts';
import { type OwnerAccess, type OwnerSource, orNothing } from './record.ts';

const OWN_NAME = 'in-cluster';
const OWN_SERVER = /^https:\/\/kubernetes\.default(\.svc(\.cluster\.local)?)?$/;
const CLUSTER_SECRETS = 'argocd.argoproj.io/secret-type=cluster';
// The read-only role may get these.
const SAMPLED_KINDS: string[] = ['Deployment', 'StatefulSet', 'DaemonSet', 'Service', ...CONFIGURATION_KINDS];
const MAX_SAMPLED = 4;

export interface Destination {
  server?: string;
  name?: string;
}

export interface Delivering {
  release: ReleaseRef;
  destination: Destination;
  /** Where Argo CD keeps its settings. */
  controllerNamespace?: string;
  /** The objects that Argo CD has seen at the destination. */
  synced: ObjectRef[];
}

/** `likely`: nothing speaks against this cluster, but no address confirms it. */
export type Place = { is: 'here' | 'likely' } | { is: 'elsewhere'; context?: string };

function normalised(server: string): string {
  const url = URL.canParse(server) ? new URL(server) : undefined;
  return (url ? url.origin + url.pathname : server).replace(/\/+$/, '');
}

export function formatDestination({ server, name }: Destination): string {
  return server ? maskAddress(server) : `the cluster named ${name ?? OWN_NAME}`;
}

/** Argo CD keeps each cluster's name and address in a Secret. Nothing else of it is looked at. */
async function serverOf(
  hub: OwnerSource,
  { destination: { server, name = OWN_NAME }, controllerNamespace: namespace }: Delivering,
): Promise<string | undefined> {
  if (server) return normalised(server);
  if (name === OWN_NAME) return 'https://kubernetes.default.svc';
  const secrets = await orNothing(hub.list('Secret', { namespace, labelSelector: CLUSTER_SECRETS }));
  const decoded = (value: string = ''): string => Buffer.from(value, 'base64').toString();
  const named = secrets?.find(({ data }) => decoded(data?.name) === name);
  return named && normalised(decoded(named.data?.server));
}

/** Whether Argo CD runs in the cluster under examination. Undefined where that cannot be told. */
async function isOwnHub({ client, argocd }: OwnerAccess): Promise<boolean | undefined> {
  if (!argocd || argocd.servers.get(argocd.cluster) === client.servers?.get(client.cluster)) return true;
  const [own, hub] = await Promise.all(
    [client, argocd].map(async (source) => (await orNothing(source.get('Namespace', 'kube-system')))?.metadata.uid),
  );
  return own && hub ? own === hub : undefined;
}

/** Undefined where the Application has delivered nothing to look for. */
async function hasObjectsHere(
  { client, resources }: OwnerAccess,
  { release, synced }: Delivering,
): Promise<boolean | undefined> {
  const sample = SAMPLED_KINDS.flatMap((kind) => synced.filter((ref) => ref.kind === kind)).slice(0, MAX_SAMPLED);
  const objects = await Promise.all(
    sample.flatMap(({ group, kind, name, namespace }) => {
      const resource = resources.ofKind(group, kind);
      return resource ? [orNothing(client.get(resource, name, namespace))] : [];
    }),
  );
  const isMarked = (object: KubeObject | undefined): boolean =>
    object !== undefined && (namesOwner(object, release) || object.metadata.labels?.[INSTANCE_LABEL] === release.name);
  return objects.length > 0 ? objects.some(isMarked) : undefined;
}

export async function placeOf(access: OwnerAccess, delivering: Delivering): Promise<Place> {
  const { client, argocd } = access;
  const [server, isHub] = await Promise.all([serverOf(argocd ?? client, delivering), isOwnHub(access)]);
  const contexts = [...(client.servers ?? [])].flatMap(([context, address]) =>
    (server ? normalised(address) === server : context === delivering.destination.name) ? [context] : [],
  );
  const isOurs = contexts.includes(client.cluster);
  if (server && OWN_SERVER.test(server)) {
    if (isHub !== undefined) return isHub ? { is: 'here' } : { is: 'elsewhere', context: argocd?.cluster };
  } else if (server) {
    if (isOurs) return { is: 'here' };
    if (isHub || contexts.length > 0) return { is: 'elsewhere', context: contexts[0] };
  }
  // One cluster has many names and addresses, so what is left is judged by the objects themselves.
  const hasObjects = await hasObjectsHere(access, delivering);
  if (hasObjects && isOurs) return { is: 'here' };
  return (hasObjects ?? (isOurs || !isHub))
    ? { is: 'likely' }
    : { is: 'elsewhere', context: isOurs ? undefined : contexts[0] };
}
