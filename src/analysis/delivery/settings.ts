// Which pods read which ConfigMaps and Secrets, and whether a change reaches them.

import { isDeepStrictEqual } from 'node:util';
import { calloutsIn } from '../../model/callout.ts';
import { uniqueBy } from '../../model/groups.ts';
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

/** Whether an upgrade runs a Job that does the same work as this one. */
export function hasUpgradeTwin(task: KubeObject, manifests: readonly Manifest[], roleOf: Upgrade['roleOf']): boolean {
  const own = settingsUsedBy(task).map(({ settings }) => refKey(settings));
  return manifests.some((manifest) => {
    const { object } = manifest;
    if (object.kind !== task.kind || !runsOn(roleOf(manifest), 'upgrade')) return false;
    if (keyOf(object) === keyOf(task)) return true;
    // An ordinary Job does not run again.
    if (task.kind !== 'Job' || roleOf(manifest).type !== 'hook') return false;
    return (
      isDeepStrictEqual(workOf(object), workOf(task)) ||
      settingsUsedBy(object).some(({ settings }) => own.includes(refKey(settings)))
    );
  });
}

/** The settings that an upgrade changes without their reader taking them in. */
export function strandedSettings({ previous, next, again = [], roleOf }: Upgrade): StrandedSettings[] {
  const index = (manifests: readonly Manifest[]): Map<string, KubeObject> =>
    new Map(
      manifests.filter((manifest) => runsOn(roleOf(manifest), 'install')).map(({ object }) => [keyOf(object), object]),
    );
  const [before, after, repeated] = [index(previous), index(next), index(again)];
  const isChanged = ({ settings, key }: Omit<SettingsUse, 'reads'>): boolean => {
    const id = refKey(settings);
    const random = changedKeys(after.get(id), repeated.get(id));
    return changedKeys(before.get(id), after.get(id)).some(
      (changed) => !random.includes(changed) && (key ?? changed) === changed,
    );
  };
  const upgraded = new Set(
    next.filter((manifest) => runsOn(roleOf(manifest), 'upgrade')).map(({ object }) => keyOf(object)),
  );
  const isRead = (settings: ObjectRef): boolean =>
    next.some(
      ({ object }) =>
        isRolling(object) && settingsUsedBy(object).some((use) => refKey(use.settings) === refKey(settings)),
    );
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
    if (role.type !== 'hook' || !runsOnlyOnInstall(role) || hasUpgradeTwin(object, next, roleOf)) return [];
    // A Secret is made such a hook on purpose, to generate a password once.
    if (object.kind === 'ConfigMap')
      return isChanged({ settings: reader }) && isRead(reader) ? [{ reader, reads: 'hook', settings: [reader] }] : [];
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
