import { createHash } from 'node:crypto';
import { backendOf } from '../../analysis/backends/backend.ts';
import { runsOn } from '../../analysis/delivery/hooks.ts';
import { modelOf } from '../../analysis/delivery/models.ts';
import {
  checksumKeysOf,
  entriesOf,
  hasReloader,
  isHashedName,
  isRolling,
  type SettingsUse,
  settingsUsedBy,
} from '../../analysis/delivery/settings.ts';
import { calloutsOf } from '../../model/callout.ts';
import type { Workload } from '../../model/kinds.ts';
import { formatRef, type KubeObject, keyOf, refKey } from '../../model/objects.ts';
import { listSome } from '../../model/phrases.ts';
import { templateOf } from '../../model/workloads.ts';
import type { Draft } from './draft.ts';

const ANNOTATION = 'webhook-doctor/checksum';

const UUID_OR_HASH = /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$|\$2[aby]\$\d\d\$/;

/** One render cannot show what is random, so this goes by what Helm's generators write. */
function looksGenerated(value: string): boolean {
  const classes = [/[a-z]/, /[A-Z]/, /\d/].filter((pattern) => pattern.test(value));
  return UUID_OR_HASH.test(value) || (/^[A-Za-z\d+/]{8,}={0,2}$/.test(value) && classes.length > 1);
}

/** A checksum of what each render makes anew would roll the pods on every upgrade, and never be in sync. */
function isRandom(settings: KubeObject, again: KubeObject | undefined): boolean {
  const entries = entriesOf(settings);
  if (settings.kind === 'Secret' && [...entries.values()].some(looksGenerated)) return true;
  const repeated = again && entriesOf(again);
  return repeated !== undefined && [...entries].some(([key, value]) => !isPem(value) && repeated.get(key) !== value);
}

function isPem(value: string): boolean {
  return value.trimStart().startsWith('-----BEGIN');
}

/** Certificates are left out: many charts make new ones in each render, and servers reload them. */
function entriesRead({ key }: SettingsUse, settings: KubeObject | undefined, again?: KubeObject): [string, string][] {
  if (!settings || settings.type === 'kubernetes.io/tls' || isHashedName(settings.metadata.name)) return [];
  if (isRandom(settings, again)) return [];
  const entries = [...entriesOf(settings)].filter(([name]) => (key ?? name) === name);
  const plain = entries.filter(([, value]) => !isPem(value));
  return settings.kind === 'Secret' && plain.length < entries.length ? [] : plain;
}

function rollsByItself(workload: Workload): boolean {
  return hasReloader(workload) || checksumKeysOf(workload).some((key) => key !== ANNOTATION);
}

/** Puts a checksum of its settings into each pod template that would otherwise keep its pods when they change. */
export function addChecksums(draft: Draft): void {
  const snapshot = draft.installed();
  const model = modelOf(draft.options.tool);
  const backends = new Set(
    calloutsOf(snapshot)
      .flatMap((callout) => backendOf(snapshot, callout)?.workloads ?? [])
      .map(keyOf),
  );
  const again = new Map(draft.again.map(({ object }) => [keyOf(object), object]));
  // What an upgrade does not write may still be rendered anew, and would roll the pods for nothing.
  const upgraded = new Set(
    draft.manifests.filter((manifest) => runsOn(model.roleOf(manifest), 'upgrade')).map(({ object }) => keyOf(object)),
  );
  for (const manifest of draft.manifests) {
    const { object } = manifest;
    if (!isRolling(object) || model.roleOf(manifest).type !== 'ordinary') continue;
    if (rollsByItself(object) || draft.isIgnored('stale-after-upgrade', object)) continue;
    // Many programs reload a mounted file. Only a webhook's backend is restarted on the chance that it does not.
    const read = settingsUsedBy(object)
      .filter(({ settings }) => upgraded.has(refKey(settings)))
      .filter(({ reads }) => reads === 'at-start' || backends.has(keyOf(object)))
      .map((use) => ({
        settings: use.settings,
        entries: entriesRead(use, snapshot.find(use.settings), again.get(refKey(use.settings))),
      }))
      .filter(({ entries }) => entries.length > 0);
    // Without the namespace, which an input need not name.
    const lines = read.flatMap(({ settings, entries }) =>
      entries.map((entry) => JSON.stringify([refKey({ ...settings, namespace: undefined }), ...entry])),
    );
    const checksum = createHash('sha256')
      .update([...new Set(lines)].sort().join('\n'))
      .digest('hex');
    if (read.length === 0 || templateOf(object).metadata?.annotations?.[ANNOTATION] === checksum) continue;
    const names = listSome([...new Set(read.map(({ settings }) => formatRef({ ...settings, namespace: undefined })))]);
    const annotate = (copy: KubeObject): void => {
      const template = templateOf(copy);
      const annotations = { ...template.metadata?.annotations, [ANNOTATION]: checksum };
      template.metadata = { ...template.metadata, annotations };
    };
    const text = `added a checksum of ${names}, so that a change rolls its pods`;
    draft.change(manifest, 'stale-after-upgrade', text, annotate, 'checksum');
  }
}
