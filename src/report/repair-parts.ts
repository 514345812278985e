import { uniqueBy } from '../model/groups.ts';
import type { RepairStatus } from '../model/report.ts';
import { traitsOf } from '../repairs/actions.ts';
import { type Block, remedyBlocks } from './finding-parts.ts';

/** A repair that changes several objects is told once. */
export function distinctRepairs(repairs: readonly RepairStatus[] = []): RepairStatus[] {
  return uniqueBy(repairs, (repair) => JSON.stringify({ ...repair, object: undefined }));
}

export function patchAdvice(repair: RepairStatus): string {
  return traitsOf(repair).failsOpen
    ? 'Failing open is for the outage only. Commit this just if a delivery tool keeps reverting it, and take it out with the undo:'
    : 'Commit this patch, or its equivalent in the chart:';
}

/** All about a repair but its state and summary, for the formats that have blocks. */
export function repairBlocks(repair: RepairStatus): Block[] {
  const { causes, diff, notes, why, patch } = repair;
  const part = (type: Block['type'], text?: string): Block[] => (text ? [{ type, text }] : []);
  return [
    ...causes.flatMap((cause) => part('prose', cause)),
    ...part('diff', diff.join('\n')),
    ...notes.flatMap((note) => part('prose', note)),
    ...remedyBlocks(why ?? []),
    ...part('prose', patch && patchAdvice(repair)),
    ...part('manifest', patch),
  ];
}
