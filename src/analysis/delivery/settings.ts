// Which pods read which ConfigMaps and Secrets, and whether a change reaches them.

import { isDeepStrictEqual } from 'node:util';
import { calloutsIn } from '../../model/callout.ts';
import { cached, uniqueBy } from '../../model/groups.ts';
import type { Workload } from '../../model/kinds.ts';
import {
  groupOf,
  isRecord,
  type KubeObject,
  keyOf,
  type Manifest,
  type ObjectRef,
  refKey,
  refOf,
} from '../../model/objects.ts';
import type { Container, Volume } from '../../model/pod-spec.ts';
import type { StrandedSettings } from '../../model/release.ts';
import { containersOf, templateOf } from '../../model/workloads.ts';
import { isDeletedOnSuccess, type Role, runsOn } from './hooks.ts';

const RELOADER = /reloader\.|update-on-config-change/;
const ROLLING_KINDS = ['Deployment', 'StatefulSet', 'DaemonSet'];

export interface SettingsUse {
  settings: ObjectRef;
  /** Without it, every key. */
  key?: string;
  reads: 'at-start' | 'mounted';
}

type Source = [kind: 'ConfigMap' | 'Secret', name: string | undefined, key?: string];

function variablesOf({ env = [], envFrom = [] }: Container): Source[] {
  return [
    ...env.flatMap(({ valueFrom: from }): Source[] => [
      ['ConfigMap', from?.configMapKeyRef?.name, from?.configMapKeyRef?.key],
      ['Secret', from?.secretKeyRef?.name, from?.secretKeyRef?.key],
    ]),
    ...envFrom.flatMap(({ configMapRef, secretRef }): Source[] => [
      ['ConfigMap', configMapRef?.name],
      ['Secret', secretRef?.name],
    ]),
  ];
}

function contentsOf({ configMap, secret, projected }: Volume): Source[] {
  return [{ configMap, secret: { name: secret?.secretName } }, ...(projected?.sources ?? [])].flatMap(
    (source): Source[] => [
      ['ConfigMap', source.configMap?.name],
      ['Secret', source.secret?.name],
    ],
  );
}

/** The ConfigMaps and Secrets that a workload's pods read. */
export function settingsUsedBy(workload: Workload): SettingsUse[] {
  const { spec } = templateOf(workload);
  const volumes = spec?.volumes ?? [];
  const { namespace } = workload.metadata;
  const uses = (sources: Source[], reads: SettingsUse['reads']): SettingsUse[] =>
    sources.flatMap(([kind, name, key]) =>
      name ? [{ settings: { group: '', kind, name, namespace }, key, reads }] : [],
    );
  return containersOf(spec).flatMap((container) => [
    ...uses(variablesOf(container), 'at-start'),
    ...(container.volumeMounts ?? []).flatMap(({ name, subPath }) =>
      uses(volumes.filter((volume) => volume.name === name).flatMap(contentsOf), subPath ? 'at-start' : 'mounted'),
    ),
  ]);
}

/** Whether a controller is asked to roll the workload when its settings change. */
export function hasReloader(workload: Workload): boolean {
  const annotations = { ...templateOf(workload).metadata?.annotations, ...workload.metadata.annotations };
  return Object.entries(annotations).some(([key, value]) => RELOADER.test(key) && value !== 'false');
}

/** The annotations and labels of its pod template that seem to hold a checksum. */
export function checksumKeysOf(workload: Workload): string[] {
  const { annotations, labels } = templateOf(workload).metadata ?? {};
  return Object.keys({ ...annotations, ...labels }).filter((key) => /checksum|hash|sha\d/i.test(key));
}

/** kustomize gives a generated name a suffix that changes with the contents. */
export function isHashedName(name: string): boolean {
  return /-[245-9bcdfghkmt]{10}$/.test(name);
}

export function isRolling({ apiVersion, kind }: KubeObject): boolean {
  return groupOf(apiVersion) === 'apps' && ROLLING_KINDS.includes(kind);
}

export function runsOnlyOnInstall(role: Role): boolean {
  return role.type === 'hook' && runsOn(role, 'install') && !runsOn(role, 'upgrade');
}

/** A ConfigMap's or Secret's entries, decoded. */
export function entriesOf({ kind, data, stringData, binaryData }: KubeObject): Map<string, string> {
  const listed = (entries: unknown, encoded: boolean): [string, string][] =>
    Object.entries(isRecord(entries) ? entries : {}).map(([key, value]) => [
      key,
      encoded ? Buffer.from(String(value), 'base64').toString('latin1') : String(value),
    ]);
  return new Map([...listed(data, kind === 'Secret'), ...listed(binaryData, true), ...listed(stringData, false)]);
}

/** Certificates are left out: servers reload them, and other rules tell when one does not. */
function changedKeys(before: KubeObject | undefined, after: KubeObject | undefined): string[] {
  if (!before || !after) return [];
  const [old, fresh] = [entriesOf(before), entriesOf(after)];
  return [...new Set([...old.keys(), ...fresh.keys()])].filter(
    (key) => old.get(key) !== fresh.get(key) && !fresh.get(key)?.trimStart().startsWith('-----BEGIN'),
  );
}

function instructionsOf(task: Workload): unknown {
  return templateOf(task).spec?.containers?.map(({ command, args, env }) => ({ command, args, env }));
}

function workOf(task: Workload): unknown {
  return [templateOf(task).spec?.containers?.map(({ image }) => image), instructionsOf(task)];
}

function registrationsOf(object: KubeObject): unknown {
  return calloutsIn(object).map(({ webhook, service, url }) => ({ ...webhook, clientConfig: undefined, service, url }));
}

export interface Upgrade {
  previous: readonly Manifest[];
  next: readonly Manifest[];
  /** `next` rendered again. What differs there is random, and no change of settings. */
  again?: readonly Manifest[];
  roleOf: (manifest: Manifest) => Role;
}

/** Gives a test of whether an upgrade runs this object, or a Job that does the same work. */
export function upgradeTwinsIn(
  manifests: readonly Manifest[],
  roleOf: Upgrade['roleOf'],
): (task: KubeObject) => boolean {
  const upgraded = manifests.filter((manifest) => runsOn(roleOf(manifest), 'upgrade'));
  const keys = new Set(upgraded.map(({ object }) => keyOf(object)));
  // An ordinary Job does not run again.
  const jobs = upgraded
    .filter((manifest) => manifest.object.kind === 'Job' && roleOf(manifest).type === 'hook')
    .map(({ object }) => object);
  const read = new Set(jobs.flatMap(settingsKeysOf));
  return (task) =>
    keys.has(keyOf(task)) ||
    (task.kind === 'Job' &&
      (settingsKeysOf(task).some((key) => read.has(key)) ||
        jobs.some((job) => isDeepStrictEqual(workOf(job), workOf(task)))));
}

function settingsKeysOf(workload: Workload): string[] {
  return settingsUsedBy(workload).map(({ settings }) => refKey(settings));
}

/** The settings that an upgrade changes without their reader taking them in. */
export function strandedSettings({ previous, next, again = [], roleOf }: Upgrade): StrandedSettings[] {
  const index = (manifests: readonly Manifest[]): Map<string, KubeObject> =>
    new Map(
      manifests.filter((manifest) => runsOn(roleOf(manifest), 'install')).map(({ object }) => [keyOf(object), object]),
    );
  const [before, after, repeated] = [index(previous), index(next), index(again)];
  const changes = new Map<string, Set<string>>();
  const isChanged = ({ settings, key }: Omit<SettingsUse, 'reads'>): boolean => {
    const id = refKey(settings);
    const changed = cached(changes, id, () => {
      const random = new Set(changedKeys(after.get(id), repeated.get(id)));
      return new Set(changedKeys(before.get(id), after.get(id)).filter((each) => !random.has(each)));
    });
    return key === undefined || key === null ? changed.size > 0 : changed.has(key);
  };
  const upgraded = new Set(
    next.filter((manifest) => runsOn(roleOf(manifest), 'upgrade')).map(({ object }) => keyOf(object)),
  );
  const read = new Set(next.flatMap(({ object }) => (isRolling(object) ? settingsKeysOf(object) : [])));
  const hasUpgradeTwin = upgradeTwinsIn(next, roleOf);
  const distinct = (uses: SettingsUse[]): ObjectRef[] =>
    uniqueBy(
      uses.map(({ settings }) => settings),
      refKey,
    );

  return next.flatMap((manifest): StrandedSettings[] => {
    const { object } = manifest;
    const old = before.get(keyOf(object));
    const role = roleOf(manifest);
    const reader = refOf(object);
    if (!old) return [];
    if (role.type === 'ordinary' && isRolling(object)) {
      if (hasReloader(object) || !isDeepStrictEqual(templateOf(old), templateOf(object))) return [];
      const uses = settingsUsedBy(object).filter((use) => upgraded.has(refKey(use.settings)) && isChanged(use));
      const atStart = uses.filter(({ reads }) => reads === 'at-start');
      if (atStart.length > 0) return [{ reader, reads: 'at-start', settings: distinct(atStart) }];
      return uses.length > 0 ? [{ reader, reads: 'mounted', settings: distinct(uses) }] : [];
    }
    if (role.type !== 'hook' || !runsOnlyOnInstall(role) || hasUpgradeTwin(object)) return [];
    // A Secret is made such a hook on purpose, to generate a password once.
    if (object.kind === 'ConfigMap')
      return isChanged({ settings: reader }) && read.has(refKey(reader))
        ? [{ reader, reads: 'hook', settings: [reader] }]
        : [];
    const isEdited =
      object.kind === 'Job'
        ? !isDeepStrictEqual(instructionsOf(old), instructionsOf(object))
        : !isDeletedOnSuccess(role) && !isDeepStrictEqual(registrationsOf(old), registrationsOf(object));
    const settings = [
      ...(object.kind === 'Job' ? distinct(settingsUsedBy(object).filter(isChanged)) : []),
      ...(isEdited ? [reader] : []),
    ];
    return settings.length > 0 ? [{ reader, reads: 'hook', settings }] : [];
  });
}
