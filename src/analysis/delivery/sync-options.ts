// Argo CD's sync options, of an Application and of one object.
import type { KubeObject, Manifest } from '../../model/objects.ts';
import { listedIn } from './hooks.ts';
import type { Replacement, Settings } from './model.ts';
import type { Operation } from './transition.ts';

export const SYNC_OPTIONS = 'argocd.argoproj.io/sync-options';

const MODELLED =
  /^(Prune=(true|false|confirm)|(Delete|PruneLast|Replace|Force|ServerSideApply|RespectIgnoreDifferences)=(true|false))$/;
// They spell out a default, or concern only Argo CD's own dry run and a namespace that is taken to exist.
const WITHOUT_EFFECT =
  /^((Validate|SkipDryRunOnMissingResource|CreateNamespace)=(true|false)|(ApplyOutOfSyncOnly|FailOnSharedResource)=false|PrunePropagationPolicy=foreground|ClientSideApplyMigration=true|)$/;
// To delete one would take its contents with it.
const NEVER_RECREATED = ['CustomResourceDefinition', 'Namespace'];

/** An object's own sync option, or else the Application's. */
export function optionOf(object: KubeObject, { syncOptions = [] }: Settings, name: string): string | undefined {
  return [...listedIn(object, SYNC_OPTIONS), ...syncOptions].find((option) => option.startsWith(`${name}=`));
}

function isAnnotated(option: string, ...copies: (KubeObject | undefined)[]): boolean {
  return copies.some((copy) => copy && listedIn(copy, SYNC_OPTIONS).includes(option));
}

export function isServerSide(object: KubeObject | undefined, { syncOptions = [] }: Settings): boolean {
  if (isAnnotated('ServerSideApply=false', object)) return false;
  return syncOptions.includes('ServerSideApply=true') || isAnnotated('ServerSideApply=true', object);
}

/** Among an Application's own options, `Force=true` does nothing. */
export function isForced(object: KubeObject): boolean {
  return isAnnotated('Force=true', object);
}

/** No object can opt out of the Application's `Replace=true`, and an annotation counts until it has left the live object too. */
export function replacement(
  manifest: KubeObject,
  { syncOptions = [] }: Settings,
  live?: KubeObject,
): Replacement | undefined {
  const isGeneral = syncOptions.includes('Replace=true');
  if (!isGeneral && !isAnnotated('Replace=true', manifest, live)) return undefined;
  const place = isGeneral ? "the Application's syncOptions" : `its annotation ${SYNC_OPTIONS}`;
  return {
    setting: `the sync option Replace=true in ${place}`,
    occasion: 'sync',
    instead: `Take Replace=true out of ${place}. For an object that is too large to apply, ServerSideApply=true will do.`,
    recreates: isAnnotated('Force=true', manifest, live) && !NEVER_RECREATED.includes(manifest.kind),
  };
}

export function rejects(
  { object: manifest }: Manifest,
  settings: Settings,
  _operation: Operation,
  live?: KubeObject,
): string | undefined {
  const isApplied = isServerSide(manifest, settings) && !replacement(manifest, settings, live);
  return isApplied && isAnnotated('Force=true', manifest, live)
    ? 'the sync option Force=true cannot be used with ServerSideApply=true; drop one, or add Replace=true'
    : undefined;
}

export function unmodelledFor(object: KubeObject, { syncOptions = [] }: Settings): string[] {
  return [...syncOptions, ...listedIn(object, SYNC_OPTIONS)]
    .filter((option) => !MODELLED.test(option) && !WITHOUT_EFFECT.test(option))
    .map((option) => `the sync option ${option}`);
}
