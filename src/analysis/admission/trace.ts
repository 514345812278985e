import { type AdmissionCallout, webhooksOf } from '../../model/callout.ts';
import type { Unknown } from '../../model/finding.ts';
import { formatRef, groupOf, type KubeObject, type ObjectRef, refOf } from '../../model/objects.ts';
import type { TracedCall } from '../../model/report.ts';
import { isBuiltInGroup } from '../../model/resources.ts';
import { selectsEverything } from '../../model/selectors.ts';
import type { Snapshot } from '../../model/snapshot.ts';
import { type Match, matchWebhook } from './match.ts';
import { type AdmissionRequest, isForNamespace, type Operation, type RequestOptions, requestFor } from './request.ts';

export interface TraceOptions extends RequestOptions {
  /** Why the stored object could not be read. */
  oldObjectUnread?: string;
}

// Beside status and scale, which many kinds have.
const OWN_SUBRESOURCES: Record<string, string[]> = {
  Pod: ['attach', 'binding', 'ephemeralcontainers', 'eviction', 'exec', 'portforward', 'proxy', 'resize'],
  Node: ['proxy'],
  Service: ['proxy'],
  Namespace: ['finalize'],
  ServiceAccount: ['token'],
  CertificateSigningRequest: ['approval'],
};

function withoutStoredLabels(
  { webhook }: AdmissionCallout,
  request: AdmissionRequest,
  snapshot: Snapshot,
  why: string,
): Match {
  const match = matchWebhook(webhook, request, snapshot);
  const emptied = matchWebhook({ ...webhook, objectSelector: {} }, request, snapshot);
  const matters =
    request.operation === 'DELETE' ? !selectsEverything(webhook.objectSelector) : emptied.verdict !== match.verdict;
  if (!matters || emptied.verdict === 'skipped') return match;
  return { verdict: 'unknown', why: `its objectSelector also reads the stored object: ${why}` };
}

/** Whether a change to the object could change the verdict. */
function readsObject({ webhook }: AdmissionCallout, request: AdmissionRequest, snapshot: Snapshot): boolean {
  const reads =
    !selectsEverything(webhook.objectSelector) ||
    webhook.matchConditions.some(({ expression }) => /\bobject\b/.test(expression));
  if (!reads || !request.object) return false;
  return matchWebhook({ ...webhook, objectSelector: {}, matchConditions: [] }, request, snapshot).verdict !== 'skipped';
}

function doubtsAbout(request: AdmissionRequest, object: KubeObject, snapshot: Snapshot): Unknown[] {
  const { group, version, resource } = request;
  const served = snapshot.resources.named(group, resource)?.versions;
  const what = `the resource of ${object.kind} in ${object.apiVersion}`;
  if (!served) {
    const lack = snapshot.isLive ? 'discovery does not list it' : 'its CRD is not in the input';
    return [
      {
        what,
        why: `${lack}, so it is taken to be "${resource}" and ${request.namespace ? 'namespaced' : 'cluster-scoped'}`,
      },
    ];
  }
  const isServed = !snapshot.data.resources || served.includes(version);
  return isServed ? [] : [{ what, why: 'that version is not served, so the request would fail before any webhook' }];
}

function lackedSubresource({ apiVersion, kind }: KubeObject, subresource?: string): Unknown[] {
  const own = isBuiltInGroup(groupOf(apiVersion)) ? (OWN_SUBRESOURCES[kind] ?? []) : [];
  if (!subresource || ['status', 'scale', ...own].includes(subresource)) return [];
  const why = `a ${kind} is not known to have it, and without it the request fails before any webhook`;
  return [{ what: `the subresource ${subresource}`, why }];
}

/** Every webhook's verdict on one object, in the API server's order. */
export function traceObject(
  object: KubeObject,
  operation: Operation,
  snapshot: Snapshot,
  options: TraceOptions = {},
): { calls: TracedCall[]; unknown: Unknown[] } {
  const request = requestFor(object, operation, snapshot, options);
  const { namespace: _written, ...identity } = refOf(object);
  const { namespace } = request;
  const ref: ObjectRef = namespace && !isForNamespace(request) ? { ...identity, namespace } : identity;
  const { oldObjectUnread } = options;
  let mutator: string | undefined;
  const calls = webhooksOf(snapshot).map((callout): TracedCall => {
    const { name, type } = callout;
    const { verdict, why } = oldObjectUnread
      ? withoutStoredLabels(callout, request, snapshot, oldObjectUnread)
      : matchWebhook(callout.webhook, request, snapshot);
    const caveat = mutator && readsObject(callout, request, snapshot) ? `; ${mutator} may change the object first` : '';
    if (type === 'mutating' && verdict === 'called') mutator = name;
    return { object: ref, configuration: callout.object.name, webhook: name, type, verdict, why: why + caveat };
  });

  // A rejection ends the request. Validating webhooks are all matched before any is called.
  const first = calls.findIndex(({ verdict }) => verdict === 'rejected');
  const rejecter = calls[first];
  for (const [index, call] of calls.entries()) {
    const isCutOff = rejecter && (index > first || call.type === 'validating');
    if (isCutOff && call.verdict === 'called') call.why += `; but ${rejecter.webhook} rejects the request first`;
  }
  const undecided = calls
    .filter(({ verdict }) => verdict === 'unknown')
    .map(({ webhook, why }) => ({ what: `whether ${formatRef(ref)} meets ${webhook}`, why }));
  return {
    calls,
    unknown: [
      ...doubtsAbout(request, object, snapshot),
      ...undecided,
      ...lackedSubresource(object, options.subresource),
    ],
  };
}
