import { type AdmissionCallout, webhooksOf } from '../model/callout.ts';
import type { Labels } from '../model/objects.ts';
import { type LabelSelector, requirementsOf } from '../model/selectors.ts';
import { perSnapshot, type Snapshot } from '../model/snapshot.ts';
import { type AdmissionRequest, formatResource, isForNamespace, NAMESPACE_NAME_LABEL } from './request.ts';
import { type RuleRequest, rulesMatch } from './rules.ts';
import { matchNamespaceSelector, matchObjectSelector } from './selectors.ts';

/** The webhooks whose rules cover one kind of request, each filed by its place among them under a label that it needs. */
interface Covering {
  callouts: AdmissionCallout[];
  byObjectLabel: Map<string, number[]>;
  byNamespaceLabel: Map<string, number[]>;
  needingNoLabel: number[];
}

const coverings = perSnapshot(() => new Map<string, Covering>());

/** False if the selector needs no label with a given value. */
function file(shelf: Map<string, number[]>, selector: LabelSelector, place: number): boolean {
  const needed = requirementsOf(selector).find(({ operator, values }) => operator === 'In' && values?.length);
  for (const value of needed?.values ?? []) {
    const label = `${needed?.key}=${value}`;
    if (!shelf.get(label)?.push(place)) shelf.set(label, [place]);
  }
  return needed !== undefined;
}

function filedUnder(shelf: Map<string, number[]>, labels: Labels | undefined): number[] {
  return Object.entries(labels ?? {}).flatMap(([key, value]) => shelf.get(`${key}=${value}`) ?? []);
}

function coveringOf(snapshot: Snapshot, request: RuleRequest): Covering {
  const key = `${request.operation} ${formatResource(request)} ${request.version} ${Boolean(request.namespace)}`;
  const known = coverings(snapshot).get(key);
  if (known) return known;
  const callouts = webhooksOf(snapshot).filter(({ webhook }) => rulesMatch(webhook, request, snapshot));
  const covering: Covering = { callouts, byObjectLabel: new Map(), byNamespaceLabel: new Map(), needingNoLabel: [] };
  for (const [place, { webhook }] of callouts.entries()) {
    const isFiled =
      file(covering.byObjectLabel, webhook.objectSelector, place) ||
      file(covering.byNamespaceLabel, webhook.namespaceSelector, place);
    if (!isFiled) covering.needingNoLabel.push(place);
  }
  coverings(snapshot).set(key, covering);
  return covering;
}

/** The webhooks whose rules cover the request, in the order in which they are called. */
export function webhooksCovering(snapshot: Snapshot, request: RuleRequest): readonly AdmissionCallout[] {
  return coveringOf(snapshot, request).callouts;
}

/**
 * Those of them whose selectors may pick it too, so that only a match condition can still skip them.
 * The cost follows their number, and not that of all the webhooks.
 */
export function webhooksSelecting(snapshot: Snapshot, request: AdmissionRequest): AdmissionCallout[] {
  const { callouts, byObjectLabel, byNamespaceLabel, needingNoLabel } = coveringOf(snapshot, request);
  const name = isForNamespace(request) ? undefined : request.namespace;
  const namespace = name ? snapshot.get('Namespace', name)?.metadata : undefined;
  const places = new Set([
    ...needingNoLabel,
    ...filedUnder(byObjectLabel, request.object?.metadata.labels),
    ...filedUnder(byObjectLabel, request.oldObject?.metadata.labels),
    ...(namespace
      ? filedUnder(byNamespaceLabel, { ...namespace.labels, [NAMESPACE_NAME_LABEL]: namespace.name })
      : [...byNamespaceLabel.values()].flat()),
  ]);
  return [...places]
    .sort((a, b) => a - b)
    .flatMap((place) => callouts[place] ?? [])
    .filter(
      ({ webhook }) =>
        matchObjectSelector(webhook, request).verdict !== 'skipped' &&
        matchNamespaceSelector(webhook, request, snapshot).verdict !== 'skipped',
    );
}
