// What goes wrong with a delivery, and is no rule's to report.

import { REGISTERING_KINDS } from '../../model/callout.ts';
import type { Unknown } from '../../model/finding.ts';
import { uniqueBy } from '../../model/groups.ts';
import { minorOf } from '../../model/kube-version.ts';
import { formatObject, formatRef, type KubeObject } from '../../model/objects.ts';
import { listSome } from '../../model/phrases.ts';
import type { Delivery } from './delivery.ts';
import { EVENTS_OF, helmEventsOf, runsOn } from './hooks.ts';
import type { DeliveryModel, Settings } from './model.ts';
import { modelOf } from './models.ts';
import type { Transition } from './transition.ts';

/** A tool that knows no hooks runs a chart's clean-up Job on install. */
function untimelyHooks({ tool, render }: Delivery): string[] {
  const model = modelOf(tool);
  const untimely = render.manifests.filter((manifest) => {
    const events = helmEventsOf(manifest.object);
    const cleansUp = events.length > 0 && events.every((event) => EVENTS_OF.uninstall.includes(event));
    return cleansUp && manifest.object.kind === 'Job' && model.roleOf(manifest).type === 'ordinary';
  });
  const names = listSome(untimely.map(({ object }) => formatObject(object)));
  return names
    ? [`${model.title} knows no Helm hooks, so it runs at once what is meant for an uninstall: ${names}.`]
    : [];
}

function lingeringGrants({ tool, render }: Delivery): string[] {
  const { title, mayLeaveHooks, roleOf } = modelOf(tool);
  if (!mayLeaveHooks) return [];
  const bindings = render.manifests.filter((manifest) => {
    const role = roleOf(manifest);
    return role.type === 'hook' && runsOn(role, 'uninstall') && manifest.object.kind.endsWith('RoleBinding');
  });
  const names = listSome(bindings.map(({ object }) => formatObject(object)));
  return names ? [`${title} may leave a delete hook behind, and with it the permissions of ${names}.`] : [];
}

const LAST_MINOR_WITH_BETA = 21;

function unservedVersions({ render }: Delivery, kubeVersion: string): string[] {
  if ((minorOf(kubeVersion) ?? 0) <= LAST_MINOR_WITH_BETA) return [];
  const outdated = render.manifests
    .map(({ object }) => object)
    .filter(
      ({ apiVersion, kind }) => REGISTERING_KINDS.some((each) => each === kind) && apiVersion.endsWith('/v1beta1'),
    );
  const names = listSome(outdated.map(formatObject));
  return names ? [`Kubernetes ${kubeVersion} no longer serves v1beta1, and refuses ${names}.`] : [];
}

/** Closing lines for a report. */
export function caveatsOn(delivery: Delivery, kubeVersion: string): string[] {
  return [...untimelyHooks(delivery), ...lingeringGrants(delivery), ...unservedVersions(delivery, kubeVersion)];
}

/** The settings that are in use, and that the prediction leaves out. */
export function unmodelledSettings(
  model: DeliveryModel,
  settings: Settings,
  objects: readonly KubeObject[],
): Unknown[] {
  const names = [
    ...(settings.unmodelled ?? []),
    ...objects.flatMap((object) => model.unmodelledFor?.(object, settings) ?? []),
  ];
  return [...new Set(names)].map((name) => ({
    what: `the effect of ${name}`,
    why: `it is not modelled, so this report says what ${model.title} does without it`,
  }));
}

/** The objects that the tool refuses for want of a name. */
export function namelessObjects(transitions: readonly Transition[]): Unknown[] {
  const refused = transitions.flatMap(({ changes }) => changes).filter(({ reason }) => reason === 'nameless');
  return uniqueBy(refused, ({ object }) => formatRef(object)).map(({ object, manifest, why }) => ({
    what: `how ${formatRef(object)} (${manifest.location.file}:${manifest.location.line}) is to be delivered`,
    why,
  }));
}
