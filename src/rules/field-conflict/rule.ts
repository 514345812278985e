import type { ContestedField } from '../../analysis/delivery/contested.ts';
import { transitionsOf } from '../../analysis/delivery/lifecycle.ts';
import type { DeliveryModel } from '../../analysis/delivery/model.ts';
import { modelOf } from '../../analysis/delivery/models.ts';
import type { Change } from '../../analysis/delivery/transition.ts';
import { isHook } from '../../analysis/ownership/metadata.ts';
import { isDeliveryManager } from '../../analysis/ownership/writers.ts';
import { calloutsIn } from '../../model/callout.ts';
import type { Severity } from '../../model/finding.ts';
import type { KubeObject } from '../../model/objects.ts';
import { firstLines, listSome } from '../../model/phrases.ts';
import type { Diagnosis, Rule } from '../rule.ts';
import { docs } from './docs.ts';
import { contestedInCluster, unexplainedDrift } from './live.ts';

type Cause = 'upgrade-fails' | 'overwritten' | 'immutable';

const MAX_LISTED = 6;

function isBundle({ path }: ContestedField): boolean {
  return path.endsWith('.caBundle');
}

function diagnosisOf(
  object: KubeObject,
  model: DeliveryModel,
  fields: ContestedField[],
  severity: Severity,
): Diagnosis<Cause> {
  const names = listSome([...new Set(fields.map(({ path }) => path.slice(path.lastIndexOf('.') + 1)))]);
  const hasBundle = fields.some(isBundle);
  const harm = hasBundle && !model.withoutConflicts ? ' Calls fail until the bundle is filled in again.' : '';
  const hardening = hasBundle ? ', as webhook-doctor harden does for a placeholder' : ', or give it the live value';
  const isOverlooked = fields.every(({ ignored }) => ignored);
  const effect = isOverlooked
    ? 'every sync still overwrites it, although Argo CD ignores the difference'
    : model.advice.contested;
  const workaround = isOverlooked ? ' Or set the sync option RespectIgnoreDifferences=true.' : model.advice.workaround;
  const evidence = fields.map(
    ({ path, writer, certain }) =>
      `${path} is set in the manifest, and ${certain ? 'written' : 'left to be filled'} by ${writer}`,
  );
  return {
    object,
    severity,
    active: false,
    cause: model.withoutConflicts ? 'upgrade-fails' : 'overwritten',
    message: `Both its manifest and another writer set ${names}, so ${effect}.${harm}`,
    evidence: firstLines(evidence, MAX_LISTED),
    remedy: `Leave ${names} out of the manifest${hardening}.${workaround ?? ''}`,
  };
}

/** A controller soon writes its other fields again, and nothing fails meanwhile. */
function severityOfOverwrite(model: DeliveryModel, fields: ContestedField[]): Severity {
  return model.withoutConflicts || model.reconciles || fields.some(isBundle) ? 'warning' : 'info';
}

function immutable({ manifest: { object, location }, why }: Change): Diagnosis<Cause> {
  return {
    object,
    location,
    variant: 'immutable',
    severity: 'error',
    active: false,
    cause: 'immutable',
    culprit: 'object',
    message: 'The new version changes a field that cannot change, so the upgrade fails here.',
    evidence: [why],
    remedy: 'Keep the old value, or give the object a new name, so that it is replaced.',
  };
}

function examine(model: DeliveryModel, change: Change, isPlanned: boolean): Diagnosis<Cause>[] {
  const { manifest, reason, contested } = change;
  const { object, location } = manifest;
  if (reason === 'immutable') return isHook(object) ? [] : [immutable(change)];
  if (reason === 'field-owned') {
    const severity = isPlanned || contested.some(({ certain }) => certain) ? 'error' : 'warning';
    return [{ ...diagnosisOf(object, model, contested, severity), location }];
  }
  // To undo a person's edit is what a delivery is for.
  const fields = contested.filter(({ manager }) => manager === undefined || !isDeliveryManager(manager));
  if (fields.length === 0 || calloutsIn(object).length === 0) return [];
  const merger = model.withoutConflicts ?? model;
  return [{ ...diagnosisOf(object, merger, fields, severityOfOverwrite(merger, fields)), location }];
}

export const fieldConflict: Rule<'field-conflict', Cause> = {
  id: 'field-conflict',
  culprit: 'release',
  docs,
  order: 19,
  suspectFor: { 1: ['conflict'], 2: ['bad-bundle'], 4: ['unknown-authority'] },
  judgesChange: true,
  *check({ delivery, snapshot, callouts }) {
    if (delivery) {
      const changes = transitionsOf(delivery, snapshot).flatMap((transition) => transition.changes);
      yield* changes.flatMap((change) => examine(modelOf(delivery.tool), change, delivery.plan !== undefined));
      return;
    }
    for (const live of new Set(snapshot.isLive ? callouts.map(({ source }) => source) : [])) {
      const { model, fields: contested } = contestedInCluster(snapshot, live);
      const fields = contested.filter(({ ignored }) => ignored !== 'always');
      const verdict =
        fields.length > 0
          ? diagnosisOf(live, model, fields, severityOfOverwrite(model, fields))
          : unexplainedDrift(snapshot, live);
      if (verdict) yield verdict;
    }
  },
};
