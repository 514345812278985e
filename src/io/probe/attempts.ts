import { webhooksSelecting } from '../../analysis/admission/candidates.ts';
import { type Match, matchWebhook } from '../../analysis/admission/match.ts';
import { type AdmissionRequest, requestFor } from '../../analysis/admission/request.ts';
import type { AdmissionCallout, Callout } from '../../model/callout.ts';
import { groupOf, type KubeObject, versionOf } from '../../model/objects.ts';
import { formatSelector } from '../../model/selectors.ts';
import type { Snapshot } from '../../model/snapshot.ts';
import type { KubeClient } from '../kube/client.ts';
import { copyOf, holdsSecrets, Samples } from './samples.ts';
import { formatWrite, labelsFor, quietestTargetsFor, selectorsOn, type Target, whyNoTarget } from './targets.ts';
import { definitionName, storageVersionOf, writableVersions } from './writable.ts';

/** One dry run. An UPDATE is an empty patch of its object. */
export interface Attempt {
  target: Target;
  object: KubeObject;
  /** A `made` object may lack what a webhook takes for granted. */
  origin: 'made' | 'existing' | 'given';
  /** The webhooks that it may reach, in the order in which they are called. */
  interceptors: Map<AdmissionCallout, Match['verdict']>;
}

export interface AttemptSources {
  snapshot: Snapshot;
  samples: Samples;
  /** The namespace to favour. */
  home: string;
  /** The user's own objects, which go first. */
  given: readonly KubeObject[];
  /** The writes, as `formatWrite` gives them, that this user turned out not to be allowed. */
  forbidden: Set<string>;
}

export function attemptSources(
  client: KubeClient,
  snapshot: Snapshot,
  { home = client.namespace, given = [] }: Partial<Pick<AttemptSources, 'home' | 'given'>> = {},
): AttemptSources {
  return { snapshot, home, given, samples: new Samples(client, snapshot), forbidden: new Set() };
}

export function requestOf(
  { operation, subresource }: Target,
  object: KubeObject,
  snapshot: Snapshot,
): AdmissionRequest {
  return requestFor(object, operation, snapshot, { subresource, oldObject: object, dryRun: true });
}

function attemptOf(snapshot: Snapshot, target: Target, object: KubeObject, origin: Attempt['origin']): Attempt {
  const request = requestOf(target, object, snapshot);
  const isPartial = origin === 'existing' && holdsSecrets(target.resource);
  const interceptors = webhooksSelecting(snapshot, request).flatMap(
    (callout): [AdmissionCallout, Match['verdict']][] => {
      const { webhook } = callout;
      // Conditions may read the contents, which were not fetched.
      const isBlind = isPartial && webhook.matchConditions.length > 0;
      const { verdict } = matchWebhook(isBlind ? { ...webhook, matchConditions: [] } : webhook, request, snapshot);
      return verdict === 'skipped' ? [] : [[callout, isBlind ? 'unknown' : verdict]];
    },
  );
  return { target, object, origin, interceptors: new Map(interceptors) };
}

/** The dry-run CREATE of one of the user's objects. Undefined if its kind is not served, or not by the API server itself. */
function targetOfGiven(snapshot: Snapshot, object: KubeObject, home: string): Target | undefined {
  const resource = snapshot.resources.ofKind(groupOf(object.apiVersion), object.kind);
  const version = versionOf(object.apiVersion);
  if (!resource || !writableVersions(snapshot, resource).includes(version)) return undefined;
  const namespace = resource.namespaced ? object.metadata.namespace || home : undefined;
  return { operation: 'CREATE', resource, version, namespace };
}

/** The same, if it would reach this callout. */
export function givenTargetFor(
  snapshot: Snapshot,
  callout: Callout,
  object: KubeObject,
  home: string,
): Target | undefined {
  const target = targetOfGiven(snapshot, object, home);
  if (!target || callout.type === 'apiservice') return undefined;
  if (callout.type === 'conversion') {
    const isConverted =
      definitionName(target.resource) === callout.name && target.version !== storageVersionOf(callout.source);
    return isConverted ? target : undefined;
  }
  const { verdict } = matchWebhook(callout.webhook, requestOf(target, object, snapshot), snapshot);
  return verdict === 'called' || verdict === 'unknown' ? target : undefined;
}

export async function* givenAttempts({ snapshot, samples, home, given }: AttemptSources): AsyncGenerator<Attempt> {
  for (const object of given) {
    const target = targetOfGiven(snapshot, object, home);
    if (!target || !(await samples.isLocal(target.resource))) continue;
    const metadata = { ...object.metadata, namespace: target.namespace, resourceVersion: undefined };
    yield attemptOf(snapshot, target, { ...object, metadata }, 'given');
  }
}

async function* attemptsOn(
  target: Target,
  { webhook }: AdmissionCallout,
  { snapshot, samples, forbidden }: AttemptSources,
  note: (why: string) => void,
): AsyncGenerator<Attempt> {
  const { operation, resource } = target;
  const write = formatWrite(target);
  if (!(await samples.isLocal(resource))) {
    note(`no permission to check that ${resource.group} is no aggregated API, which may ignore a dry run`);
    return;
  }
  const made = operation === 'CREATE' ? await samples.made(target, labelsFor(target, webhook)) : [];
  for (const object of made) yield attemptOf(snapshot, target, object, 'made');
  if (forbidden.has(write) || (operation === 'CREATE' && holdsSecrets(resource))) return;
  const selector = selectorsOn(target, webhook).map(formatSelector).filter(Boolean).join(',');
  const existing = await samples.existing(target, selector);
  if (typeof existing === 'string' || existing.length === 0) {
    if (made.length === 0) note(`${write}: ${typeof existing === 'string' ? existing : 'no matching object exists'}`);
    return;
  }
  for (const object of existing) {
    yield attemptOf(snapshot, target, operation === 'CREATE' ? copyOf(object) : object, 'existing');
  }
}

/** The dry runs that should reach a webhook, the most promising first. `note` is told why others are left out. */
export async function* attemptsFor(
  callout: AdmissionCallout,
  sources: AttemptSources,
  note: (why: string) => void,
): AsyncGenerator<Attempt> {
  const { snapshot, home } = sources;
  const reaches = ({ interceptors }: Attempt): boolean => (interceptors.get(callout) ?? 'rejected') !== 'rejected';
  for await (const attempt of givenAttempts(sources)) if (reaches(attempt)) yield attempt;
  const targets = quietestTargetsFor(snapshot, callout, home);
  if (targets.length === 0) note(whyNoTarget(snapshot, callout));
  for (const target of targets) {
    for await (const attempt of attemptsOn(target, callout, sources, note)) {
      if (!reaches(attempt)) {
        const { why } = matchWebhook(callout.webhook, requestOf(target, attempt.object, snapshot), snapshot);
        note(`${formatWrite(target)} would not reach it: ${why}`);
        continue;
      }
      yield attempt;
      if (attempt.origin === 'existing') break;
    }
  }
}
