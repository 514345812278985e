import { type Callout, calloutsIn } from '../../model/callout.ts';
import type { KubeObject } from '../../model/objects.ts';
import { formatRelease, type Release } from '../../model/release.ts';
import type { Snapshot } from '../../model/snapshot.ts';
import { isPodReady } from '../../model/workloads.ts';
import { backendOf } from '../backends/backend.ts';
import { modelOfRelease } from '../delivery/models.ts';
import { isProviderManaged } from './managed.ts';
import { isHook, olmOwnerOf } from './metadata.ts';
import { keeperOf, standingOf } from './owners.ts';
import { bundleFillerOf, entryPathOf, isDeliveryManager, managersOf } from './writers.ts';

/** Something that would write an object back to how it was. */
export interface Reverter {
  by: 'release' | 'controller' | 'injector' | 'provider';
  /** `soon`: by itself, within minutes. `next-delivery`: at the next upgrade or sync. `unknown`: its policy could not be read. */
  when: 'soon' | 'next-delivery' | 'unknown';
  /** A whole sentence. */
  description: string;
  release?: Release;
}

function controllersWriting({ source, webhook }: Callout, field: string): string[] {
  const path = webhook ? [...entryPathOf(webhook.name), field] : ['f:spec', 'f:service'];
  const delivers = (manager: string): boolean =>
    isDeliveryManager(manager) || (manager === 'olm' && !!olmOwnerOf(source));
  return managersOf(source, ...path).filter((manager) => !delivers(manager));
}

/** The field manager that created a webhook's entry or an APIService, unless a delivery tool did. */
export function registrarOf(callout: Callout): string | undefined {
  return controllersWriting(callout, 'f:name')[0];
}

/** The field manager of a controller that keeps a webhook's rules, whoever created it. */
export function ruleKeeperOf(callout: Callout): string | undefined {
  return controllersWriting(callout, 'f:rules')[0];
}

/** Whether the object asks Flux to leave its drift alone. */
export function optsOut({ metadata }: KubeObject): boolean {
  const settings = { ...metadata.labels, ...metadata.annotations };
  return (
    settings['helm.toolkit.fluxcd.io/driftDetection'] === 'disabled' ||
    settings['kustomize.toolkit.fluxcd.io/reconcile'] === 'disabled' ||
    /^(ignore|ifnotpresent)$/i.test(settings['kustomize.toolkit.fluxcd.io/ssa'] ?? '')
  );
}

/** A sentence, after a space, to follow any advice to pause a release. Empty where a pause lasts. */
export function pauseCaveat({ parent }: Pick<Release, 'parent'> = {}): string {
  if (!parent) return '';
  const { kind, name, namespace } = parent;
  if (kind !== 'ApplicationSet')
    return ` ${formatRelease({ tool: kind, name, namespace })} delivers it, and may revert a pause: pause that first.`;
  return ` ApplicationSet ${namespace}/${name} generates it, and would revert a pause, unless its ignoreApplicationDifferences lists /spec/syncPolicy: add that first.`;
}

function soon(by: Reverter['by'], description: string): Reverter {
  return { by, when: 'soon', description };
}

function byRelease(snapshot: Snapshot, object: KubeObject): Reverter | undefined {
  const { state, release } = standingOf(snapshot, object);
  if (!release || state === 'dropped' || state === 'abandoned') return undefined;
  const name = formatRelease(release);
  if (release.tool === 'olm') return soon('controller', `The controller of ${name} owns it, and may write it back.`);
  const say = (when: Reverter['when'], text: string): Reverter => ({ by: 'release', when, description: text, release });
  const { isHelm, isHelmCli, inventoriesHooks, hasSyncStatus } = modelOfRelease(release);
  if (isHelmCli) return say('next-delivery', `The next upgrade of ${name} restores what its chart sets.`);
  const { policy } = release;
  if (!policy) return say('unknown', `${name} may revert it; its policy could not be read: ${release.detail}.`);
  if (policy.suspended) return say('next-delivery', `${name} is suspended, and reverts it once it is resumed.`);
  const isWatched = !optsOut(object) && (inventoriesHooks || !isHook(object));
  const heals = hasSyncStatus ? 'has self-heal on' : 'corrects drift';
  if (policy.selfHeal && isWatched) return say('soon', `${name} ${heals}, and restores what its manifests set.`);
  return say('next-delivery', `The next ${isHelm ? 'upgrade' : 'sync'} of ${name} restores what its manifests set.`);
}

function byController(snapshot: Snapshot, object: KubeObject): Reverter | undefined {
  const keeper = keeperOf(object);
  if (keeper)
    return soon('controller', `The controller of ${keeper.kind} ${keeper.name} owns it, and may write it back.`);
  const { state } = standingOf(snapshot, object);
  if (state === 'dropped' || state === 'abandoned') return undefined;
  for (const callout of calloutsIn(object)) {
    const manager = ruleKeeperOf(callout) ?? registrarOf(callout);
    const backend = backendOf(snapshot, callout);
    if (!manager || !backend || backend.workloads.length + backend.pods.length === 0) continue;
    const when = backend.pods.some(isPodReady) ? '' : ' once it runs again';
    return soon(
      'controller',
      `It is written by "${manager}". If that is the webhook's own controller, it writes it back${when}.`,
    );
  }
  return undefined;
}

function byInjector(snapshot: Snapshot, object: KubeObject): Reverter | undefined {
  const [filler] = calloutsIn(object).flatMap((callout) => bundleFillerOf(snapshot, callout) ?? []);
  return filler && soon('injector', `Its caBundle is rewritten by ${filler.description}.`);
}

/** Who would undo a change to a live object. An injector minds only a change to the `caBundle`. */
export function revertersOf(
  snapshot: Snapshot,
  object: KubeObject,
  { changesBundle = false }: { changesBundle?: boolean } = {},
): Reverter[] {
  if (isProviderManaged(object)) return [soon('provider', 'The cloud provider reconciles it.')];
  return [
    byRelease(snapshot, object),
    byController(snapshot, object),
    changesBundle ? byInjector(snapshot, object) : undefined,
  ].flatMap((reverter) => reverter ?? []);
}
