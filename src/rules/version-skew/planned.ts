import { applyOver, differingFields } from '../../analysis/delivery/merge.ts';
import { modelOf } from '../../analysis/delivery/models.ts';
import { type KubeObject, keyOf, refKey } from '../../model/objects.ts';
import { listSome } from '../../model/phrases.ts';
import { commandLine, parts } from '../../model/remedy.ts';
import type { Diagnosis, RuleContext } from '../rule.ts';

/** Labels and descriptions change nothing that a controller depends on. */
function schemaChanges(old: KubeObject, next: KubeObject): string[] {
  return differingFields(old, next)
    .filter((path) => !/^metadata\.|(?<!\.properties)\.description$/.test(path))
    .map((path) => path.replace(/\.schema\.openAPIV3Schema|\.properties(?=\.)/g, ''));
}

/** The CRDs in `crds/` that are new or changed, and that a planned upgrade passes over. */
export function staleDefinitions({ delivery }: RuleContext): Diagnosis<'stale-definition'>[] {
  if (delivery?.plan?.transition.operation !== 'upgrade') return [];
  const { tool, render, plan } = delivery;
  const model = modelOf(tool);
  const passedOver = new Map(plan.transition.changes.map((change) => [refKey(change.object), change]));
  const remedy =
    model.advice.staleCrds ??
    parts`Apply the new chart's crds/ folder before the upgrade: ${commandLine('kubectl', 'apply', '--server-side', '--force-conflicts', '-f', 'CHART/crds/')}`;
  return render.manifests.flatMap((manifest): Diagnosis<'stale-definition'>[] => {
    const { object, location } = manifest;
    const change = passedOver.get(keyOf(object));
    if (model.roleOf(manifest).type !== 'crd' || (change && change.reason !== 'crds-folder')) return [];
    const kept = plan.transition.after.get(keyOf(object));
    const old = plan.previous.manifests.find((other) => keyOf(other.object) === keyOf(object))?.object;
    const fields = kept ? schemaChanges(kept, applyOver(kept, old, object)) : [];
    if (kept && fields.length === 0) return [];
    return [
      {
        object,
        location,
        severity: 'warning',
        active: false,
        cause: 'stale-definition',
        message: `${model.title} does not upgrade what is in crds/, so the new version will run ${kept ? 'against the old definition' : 'without this CRD'}.`,
        evidence: [kept ? `the new chart changes ${listSome(fields)}` : 'the new chart adds it'],
        remedy,
      },
    ];
  });
}
