import { RESOURCE_POLICY } from '../../analysis/delivery/helm.ts';
import { ruleKeeperOf } from '../../analysis/ownership/reverters.ts';
import { isDeliveryManager } from '../../analysis/ownership/writers.ts';
import type { Callout } from '../../model/callout.ts';
import { LAST_APPLIED } from '../../model/last-applied.ts';
import { isRecord, type KubeObject, type ManagedFieldsEntry } from '../../model/objects.ts';
import { mayBeAfter, membersNamed, type Release } from '../../model/release.ts';

const RELEASE_MANAGER = /^(helm|argocd|kustomize-controller)/;
const NOT_A_PERSON = /^(before-first-apply|webhook-doctor)/;

function keptBy({ source, object }: Callout, release: Release | undefined): string | undefined {
  const marks = { ...source.metadata.labels, ...source.metadata.annotations };
  const isKept = membersNamed(release?.earlier ?? release?.current, object).some(({ keep }) => keep);
  if (isKept || marks[RESOURCE_POLICY]?.trim().toLowerCase() === 'keep') return `${RESOURCE_POLICY}: keep`;
  if (marks['kustomize.toolkit.fluxcd.io/prune'] === 'disabled') return 'kustomize.toolkit.fluxcd.io/prune: disabled';
  const spares = release?.state === 'absent' ? 'Delete=false' : 'Prune=false';
  const options = marks['argocd.argoproj.io/sync-options']?.split(',') ?? [];
  return options.some((option) => option.trim() === spares) ? spares : undefined;
}

/** Whether it applied a manifest or edited the registration, and did not merely set a label or fill the bundle. */
function isDeliberate({ manager = '', operation, subresource, fieldsV1 = {} }: ManagedFieldsEntry): boolean {
  if (subresource || !isDeliveryManager(manager) || RELEASE_MANAGER.test(manager) || NOT_A_PERSON.test(manager))
    return false;
  const setsMoreThanBundle = (fields: unknown): boolean =>
    isRecord(fields) &&
    Object.entries(fields).some(
      ([key, inner]) => key !== 'f:caBundle' && (Object.keys(inner ?? {}).length === 0 || setsMoreThanBundle(inner)),
    );
  return (
    operation === 'Apply' ||
    JSON.stringify(fieldsV1['f:metadata'] ?? {}).includes(LAST_APPLIED) ||
    setsMoreThanBundle(fieldsV1['f:webhooks'] ?? fieldsV1['f:spec'])
  );
}

function lastWrite({ metadata }: KubeObject, counts: (entry: ManagedFieldsEntry) => boolean): string {
  const times = (metadata.managedFields ?? []).filter(counts).map(({ time = '' }) => time);
  return times.sort().at(-1) ?? '';
}

/** The API server stamps each write, so no client's clock decides this. */
function appliedSince(
  callout: Callout,
  release: Release | undefined,
  backend: readonly KubeObject[],
): string | undefined {
  const { source } = callout;
  const delivered = lastWrite(source, ({ manager = '' }) => RELEASE_MANAGER.test(manager));
  const upgraded = backend.map((workload) => lastWrite(workload, ({ subresource }) => !subresource));
  // Without a release, whoever created it has only shown that it was wanted then.
  const isLater = (time: string): boolean =>
    release
      ? time >= delivered
      : time > (source.metadata.creationTimestamp ?? '') && upgraded.every((upgrade) => time >= upgrade);
  return source.metadata.managedFields?.find((entry) => isDeliberate(entry) && isLater(entry.time ?? ''))?.manager;
}

/** A chart may hand a configuration over to its controller, which then goes on writing it. */
export function isAdopted(callout: Callout, { current }: Release): boolean {
  const keeper = ruleKeeperOf(callout);
  return (callout.source.metadata.managedFields ?? []).some(
    ({ manager, time }) => manager === keeper && mayBeAfter(time, current),
  );
}

/** The signs that someone wants a registration although its release does not hold it. */
export function signsOfWant(
  callout: Callout,
  release: Release | undefined,
  backend: readonly KubeObject[] = [],
): { kept?: string; applied?: string } {
  const mark = keptBy(callout, release);
  const manager = appliedSince(callout, release, backend);
  return {
    kept: mark && `someone has asked to keep it, with ${mark}`,
    applied: manager && `someone has applied it since, with ${manager}`,
  };
}
