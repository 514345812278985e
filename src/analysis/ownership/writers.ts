import type { Callout } from '../../model/callout.ts';
import { formatObject, isRecord, type KubeObject } from '../../model/objects.ts';
import { perSnapshot, type Snapshot } from '../../model/snapshot.ts';
import { programsOf, workloadsOf } from '../../model/workloads.ts';
import { isManagerWith } from '../delivery/models.ts';
import { injectionRequestOf } from './injection.ts';
import { rolesThatMayUpdate } from './roles.ts';

// Those that keep no record of a release, or have no delivery model.
const OTHER_DELIVERY_MANAGER = /^(kubectl|before-first-apply|terraform|pulumi|webhook-doctor)/i;
// Only Helm keeps a record of a Job that has been deleted. Elsewhere, the name of its program is all that is left.
const CERTIFICATE_GENERATOR = /cert-?gen$/;

/** Helm itself, or a program that embeds it. */
export function isHelmManager(manager: string = ''): boolean {
  return /helm/i.test(manager);
}

/** Whether a field manager applies manifests for a person, as opposed to a controller with a mind of its own. */
export function isDeliveryManager(manager: string): boolean {
  return isManagerWith('record', manager.toLowerCase()) || OTHER_DELIVERY_MANAGER.test(manager);
}

const programs = perSnapshot((snapshot) => {
  const members = (snapshot.data.releases ?? []).flatMap(({ current }) => current?.members ?? []);
  return {
    ofJobs: new Set([...snapshot.all('Job').flatMap(programsOf), ...members.flatMap((one) => one.programs ?? [])]),
    lasting: new Set(workloadsOf(snapshot).flatMap(programsOf)),
  };
});

/** Whether a field manager may write again by itself, unlike a delivery tool or a Job that runs once. */
export function isController(snapshot: Snapshot, manager: string): boolean {
  if (isDeliveryManager(manager)) return false;
  const { ofJobs, lasting } = programs(snapshot);
  return lasting.has(manager) || !(ofJobs.has(manager) || CERTIFICATE_GENERATOR.test(manager));
}

function holds(fields: unknown, path: readonly string[]): boolean {
  const [step, ...rest] = path;
  if (step === undefined) return fields !== undefined;
  return isRecord(fields) && holds(fields[step], rest);
}

/** The managers of a field, given as a `managedFields` path such as `'f:spec', 'f:caBundle'`. */
export function managersOf(object: KubeObject, ...path: string[]): string[] {
  return (object.metadata.managedFields ?? []).flatMap(({ manager, fieldsV1 }) =>
    manager && holds(fieldsV1, path) ? [manager] : [],
  );
}

/** The `managedFields` path of one webhook's entry. */
export function entryPathOf(name: string): string[] {
  return ['f:webhooks', `k:${JSON.stringify({ name })}`];
}

export function bundlePathOf({ type, name }: Callout): string[] {
  if (type === 'apiservice') return ['f:spec', 'f:caBundle'];
  const entry = type === 'conversion' ? ['f:spec', 'f:conversion', 'f:webhook'] : entryPathOf(name);
  return [...entry, 'f:clientConfig', 'f:caBundle'];
}

export function bundleManagersOf(callout: Callout): string[] {
  return managersOf(callout.source, ...bundlePathOf(callout));
}

export interface BundleFiller {
  /** `annotation`: it is asked for. `manager`: it was seen to write. `permission`: it is merely allowed to. */
  sign: 'annotation' | 'manager' | 'permission';
  description: string;
}

/** What writes the callout's `caBundle` at run time, if anything is known to. */
export function bundleFillerOf(snapshot: Snapshot, callout: Callout): BundleFiller | undefined {
  const { source } = callout;
  const request = injectionRequestOf(snapshot, source);
  if (request && !request.fault)
    return { sign: 'annotation', description: `the injector that reads ${request.key}: ${request.value}` };
  const [creator] = (source.metadata.managedFields ?? []).toSorted((a, b) =>
    (a.time ?? '').localeCompare(b.time ?? ''),
  );
  const manager = bundleManagersOf(callout).find((name) => isController(snapshot, name) && name !== creator?.manager);
  if (manager) return { sign: 'manager', description: `the controller that writes as "${manager}"` };
  const role = snapshot.isLive ? undefined : (rolesThatMayUpdate(snapshot, source)[0] ?? adminBindingIn(snapshot));
  return role && { sign: 'permission', description: `whatever holds ${formatObject(role)}` };
}

function adminBindingIn(snapshot: Snapshot): KubeObject | undefined {
  return snapshot.all('ClusterRoleBinding').find(({ roleRef }) => roleRef?.name === 'cluster-admin');
}
