import { uniqueBy } from '../model/groups.ts';
import { refKey } from '../model/objects.ts';
import type { RepairStatus } from '../model/report.ts';
import { diffOf } from './diff.ts';
import { isTemporary, type Repair } from './repair.ts';
import { type Change, isChange, isLasting, type Requeue } from './step.ts';

/** One entry for each object that changes for good, or else for a time. Each has the whole repair's diff. */
export function statusesOf(
  id: string,
  repair: Repair,
  steps: readonly (Change | Requeue)[] = repair.steps,
): RepairStatus[] {
  const changed = repair.steps.filter(isTemporary(repair) ? isChange : isLasting).map(({ object }) => object);
  const objects = uniqueBy(changed, refKey);
  const { action, state, summary, notes, patch, why } = repair;
  const causes = [...new Set(repair.faults.map(({ message }) => message))];
  const diff = steps.flatMap(diffOf);
  return objects.map((object) => ({ id, object, action, state, summary, causes, diff, notes, patch, why }));
}
