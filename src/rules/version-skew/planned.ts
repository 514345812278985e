import { applyDefinitions, withPlainDefaults } from '../../analysis/delivery/definitions.ts';
import { applyOver, differingFields } from '../../analysis/delivery/merge.ts';
import { modelOf } from '../../analysis/delivery/models.ts';
import { startsHookTask, type Transition } from '../../analysis/delivery/transition.ts';
import type { CustomResourceDefinition } from '../../model/kinds.ts';
import { formatObject, type KubeObject, keyOf, refKey } from '../../model/objects.ts';
import { listSome } from '../../model/phrases.ts';
import type { Diagnosis, RuleContext } from '../rule.ts';

/** Labels and descriptions change nothing that a controller depends on. */
function schemaChanges(old: KubeObject, next: KubeObject): string[] {
  return differingFields(withPlainDefaults(old), withPlainDefaults(next))
    .filter((path) => !/^metadata\.|(?<!\.properties)\.description$/.test(path))
    .map((path) => path.replace(/\.schema\.openAPIV3Schema|\.properties(?=\.)/g, ''));
}

/** An object of the upgrade in a version that only the new definition serves. */
function firstUnserved(
  { before, writes }: Transition,
  wanted: CustomResourceDefinition,
  kept?: CustomResourceDefinition,
): KubeObject | undefined {
  const serves = (definition: CustomResourceDefinition | undefined, { apiVersion }: KubeObject): boolean =>
    (definition?.spec?.versions ?? []).some(
      ({ name, served }) => served && apiVersion === `${wanted.spec?.group}/${name}`,
    );
  // What exists already is served, if only by a CRD that is delivered apart.
  const hasLike = ({ apiVersion, kind }: KubeObject): boolean =>
    [...before.values()].some((other) => other.apiVersion === apiVersion && other.kind === kind);
  // Helm looks up the kinds of all ordinary objects before any hook, so a hook's Job can help only later hooks.
  const firstTask = writes.findIndex(startsHookTask);
  return writes
    .filter(({ stage }, index) => !stage || firstTask < 0 || index < firstTask)
    .find(
      ({ verb, object }) =>
        verb !== 'DELETE' &&
        object.kind === wanted.spec?.names?.kind &&
        serves(wanted, object) &&
        !serves(kept, object) &&
        !hasLike(object),
    )?.object;
}

/** The CRDs in `crds/` that are new or changed, and that a planned upgrade passes over. */
export function staleDefinitions({ delivery, callouts, causeOf }: RuleContext): Diagnosis<'stale-definition'>[] {
  if (delivery?.plan?.transition.operation !== 'upgrade') return [];
  const { tool, render, plan } = delivery;
  const model = modelOf(tool);
  const passedOver = new Map(plan.transition.changes.map((change) => [refKey(change.object), change]));
  const remedy = applyDefinitions(model, 'before the upgrade');
  return render.manifests.flatMap((manifest): Diagnosis<'stale-definition'>[] => {
    const { object, location } = manifest;
    const change = passedOver.get(keyOf(object));
    if (model.roleOf(manifest).type !== 'crd' || (change && change.reason !== 'crds-folder')) return [];
    if (callouts.some((callout) => causeOf(callout) === 'version-skew' && keyOf(callout.source) === keyOf(object)))
      return [];
    const kept = plan.transition.after.get(keyOf(object));
    const old = plan.previous.manifests.find((other) => keyOf(other.object) === keyOf(object))?.object;
    const fields = kept ? schemaChanges(kept, applyOver(kept, old, object)) : [];
    if (kept && fields.length === 0) return [];
    const unserved = firstUnserved(plan.transition, object, kept);
    const outcome = unserved
      ? `the upgrade fails on ${formatObject(unserved)}, as nothing serves ${unserved.apiVersion}`
      : `the new version will run ${kept ? 'against the old definition' : 'without this CRD'}`;
    return [
      {
        object,
        location,
        severity: unserved ? 'error' : 'warning',
        active: false,
        cause: 'stale-definition',
        message: `${model.title} does not upgrade what is in crds/, so ${outcome}.`,
        evidence: [kept ? `the new chart changes ${listSome(fields)}` : 'the new chart adds it'],
        remedy,
      },
    ];
  });
}
