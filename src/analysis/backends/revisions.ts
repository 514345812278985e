// Revisions of one backend that run side by side in a namespace, each behind a Service of its own, as in a canary upgrade.

import { isDeepStrictEqual } from 'node:util';
import { type Callout, calloutsOf, serverNameOf } from '../../model/callout.ts';
import type { Service } from '../../model/kinds.ts';
import { formatRef, type KubeObject, type Labels } from '../../model/objects.ts';
import { coversAny, requirementsOf, selects } from '../../model/selectors.ts';
import type { Snapshot } from '../../model/snapshot.ts';
import { servingSecretOf } from '../certificates/serving-secret.ts';
import { decodeCertificates, isSameCertificate, namesOf } from '../certificates/x509.ts';
import { standingOf } from '../ownership/owners.ts';

const REVISION_LABEL = /(^|[/.-])(rev|revision|version|track)$/;

function revisionsIn(labels: Labels | undefined): string[] {
  return Object.entries(labels ?? {}).flatMap(([key, value]) => (REVISION_LABEL.test(key) ? asSuffix(value) : []));
}

function asSuffix(value: string): string {
  return `-${value}`.replaceAll('.', '-');
}

/** The name that its revisions share: its own, without the revision that it is labelled with. */
function baseNameOf({ metadata: { name, labels }, spec }: Service): string | undefined {
  const revisions = [...revisionsIn(labels), ...revisionsIn(spec?.selector)];
  const suffix = revisions.find((each) => name.endsWith(each));
  if (suffix) return name.slice(0, -suffix.length);
  return revisions.includes('-default') ? name : undefined;
}

/** The registrations that send the same kind of request to the same path of another Service. */
function twinsAt(snapshot: Snapshot, callout: Callout, name: string): Callout[] {
  const sharesRule = ({ webhook }: Callout): boolean =>
    (webhook?.rules ?? []).some((theirs) =>
      callout.webhook?.rules.some(
        ({ apiGroups = [], resources = [] }) =>
          coversAny(theirs.apiGroups, ...apiGroups) && coversAny(theirs.resources, ...resources),
      ),
    );
  return calloutsOf(snapshot).filter(
    (other) =>
      other.type === callout.type &&
      other.service?.name === name &&
      other.service.namespace === callout.service?.namespace &&
      other.service.path === callout.service.path &&
      sharesRule(other),
  );
}

function selectionOf({ webhook }: Callout): unknown[] {
  return [
    requirementsOf(webhook?.namespaceSelector),
    requirementsOf(webhook?.objectSelector),
    webhook?.matchConditions,
  ];
}

/** One that asks for the lost revision by label, or that a twin has replaced, went out of use with its Service. */
function isShared(snapshot: Snapshot, callout: Callout, sibling: string, lost: string): boolean {
  const { webhook } = callout;
  const asked = [...requirementsOf(webhook?.namespaceSelector), ...requirementsOf(webhook?.objectSelector)]
    .filter(({ operator }) => operator === 'In')
    .flatMap(({ values = [] }) => values.map(asSuffix));
  const isReplaced = twinsAt(snapshot, callout, sibling).some((twin) =>
    isDeepStrictEqual(selectionOf(twin), selectionOf(callout)),
  );
  return !asked.includes(lost) && !isReplaced;
}

/** The Services of other revisions, for a callout whose own is missing and that is not meant for that one alone. */
export function siblingsOf(snapshot: Snapshot, callout: Callout): Service[] {
  if (!callout.service || !snapshot.isLive) return [];
  const { name, namespace } = callout.service;
  if (snapshot.lookup('Service', name, namespace).state !== 'absent') return [];
  if (['dropped', 'abandoned'].includes(standingOf(snapshot, callout.source).state)) return [];
  return snapshot.all('Service', namespace).filter((service) => {
    const base = baseNameOf(service);
    if (base === undefined || !`${name}-`.startsWith(`${base}-`)) return false;
    return isShared(snapshot, callout, service.metadata.name, name.slice(base.length));
  });
}

/** What shows, beyond its name, that a sibling does the callout's work. `moved` is the callout with that target. */
export function tieToSibling(snapshot: Snapshot, callout: Callout, moved: Callout): string | undefined {
  const bundle = decodeCertificates(callout.caBundle);
  const twin = twinsAt(snapshot, callout, moved.service?.name ?? '').find(({ caBundle }) =>
    decodeCertificates(caBundle).some((theirs) => bundle.some((own) => isSameCertificate(own, theirs))),
  );
  if (twin) return `${formatRef(twin.object)} calls it for the same resources, at the same path and with the same CA`;
  const leaf = servingSecretOf(snapshot, moved)?.chain[0];
  const expected = serverNameOf(callout) ?? '';
  return leaf && namesOf(leaf).includes(expected) ? `its certificate is also for ${expected}` : undefined;
}

/** Whether a workload whose pods have these labels is behind a Service that remains, and shows no sign of the lost revision. */
export function servesAnother(
  snapshot: Snapshot,
  callout: Callout,
  { metadata }: KubeObject,
  labels?: Labels,
): boolean {
  const siblings = siblingsOf(snapshot, callout);
  const base = siblings[0] && baseNameOf(siblings[0]);
  const lost = callout.service?.name ?? '';
  if (base === undefined || metadata.name === lost || revisionsIn(labels).includes(lost.slice(base.length)))
    return false;
  const services = metadata.name.startsWith(base) ? siblings : snapshot.all('Service', metadata.namespace);
  return services.some(({ spec }) => spec?.selector && selects({ matchLabels: spec.selector }, labels));
}
