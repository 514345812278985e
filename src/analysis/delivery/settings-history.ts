// A pod stays on old settings through any number of upgrades that leave its template alone.

import { isDeepStrictEqual } from 'node:util';
import { keyOf, type Manifest, refKey } from '../../model/objects.ts';
import type { RevisionTimes, StrandedSettings } from '../../model/release.ts';
import { templateOf } from '../../model/workloads.ts';
import { helmRoleOf } from './helm.ts';
import { checksumKeysOf, entriesOf, hasReloader, isRolling, settingsUsedBy, strandedSettings } from './settings.ts';

export interface PastRevision extends RevisionTimes {
  manifests: readonly Manifest[];
}

/** The keys of the workloads that read the release's own settings, and that this upgrade did not roll. */
function unrolled(previous: PastRevision, next: PastRevision): string[] {
  const before = new Map(previous.manifests.map(({ object }) => [keyOf(object), object]));
  const holdsSettings = (key: string): boolean => {
    const object = before.get(key);
    return object !== undefined && [...entriesOf(object).values()].some((value) => !value.includes('-----BEGIN'));
  };
  return next.manifests.flatMap(({ object }) => {
    const old = before.get(keyOf(object));
    if (!old || !isRolling(object) || hasReloader(object) || checksumKeysOf(object).length > 0) return [];
    const reads = settingsUsedBy(object).some(({ settings }) => holdsSettings(refKey(settings)));
    return reads && isDeepStrictEqual(templateOf(old), templateOf(object)) ? keyOf(object) : [];
  });
}

function strandedBetween(previous: PastRevision, next: PastRevision): StrandedSettings[] {
  return strandedSettings({ previous: previous.manifests, next: next.manifests, roleOf: helmRoleOf });
}

/** What upgrades before the last changed in vain. `older` is newest first, and is read only as far as is needed. */
export async function strandedEarlier(
  current: PastRevision,
  earlier: PastRevision,
  older: AsyncIterable<PastRevision>,
): Promise<StrandedSettings[]> {
  const readersOf = (all: StrandedSettings[]): Set<string> => new Set(all.map(({ reader }) => refKey(reader)));
  const known = readersOf(strandedBetween(earlier, current));
  let open = new Set(unrolled(earlier, current).filter((key) => !known.has(key)));
  if (open.size === 0) return [];
  const found = new Map<string, StrandedSettings>();
  let next = earlier;
  for await (const previous of older) {
    open = new Set(unrolled(previous, next).filter((key) => open.has(key)));
    // After a change that was taken back, the pods may never have left the present settings.
    const differing = readersOf(strandedBetween(previous, current));
    for (const key of open) if (!differing.has(key) && found.delete(key)) open.delete(key);
    for (const stranded of strandedBetween(previous, next)) {
      const key = refKey(stranded.reader);
      const since = { number: next.number, deployedAt: next.deployedAt, storedAt: next.storedAt };
      if (open.has(key) && !found.has(key)) found.set(key, { ...stranded, since });
    }
    if (open.size === 0) break;
    next = previous;
  }
  return [...found.values()];
}
