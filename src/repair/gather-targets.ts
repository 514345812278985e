import type { KubeClient } from '../kube/client.ts';
import { authoritiesFor, chainsToTrust } from '../model/authorities.ts';
import { type Backend, backendOf, readyEndpoints } from '../model/backend.ts';
import { type Callout, isAdmission, type ServiceTarget } from '../model/callout.ts';
import { encodeCertificates, trustPaths } from '../model/certificates.ts';
import { Snapshot } from '../model/snapshot.ts';
import { trustOf } from '../model/trust.ts';
import { reviewedObject } from '../probe/admission-probe.ts';
import { attemptSources } from '../probe/attempts.ts';
import { ServedChains } from '../probe/served-chains.ts';
import { reviewThroughProxy } from '../probe/service-proxy.ts';
import type { Candidate } from '../repairs/planners/planner.ts';
import { readPodInputs, readService } from '../sources/cluster-backends.ts';
import { Collector } from '../sources/cluster-collector.ts';

const MOST_CANDIDATES = 20;

/** The Service's other ports, or else the Services of its name in other namespaces. */
async function targetsLike(client: KubeClient, { service }: Backend, target: ServiceTarget): Promise<ServiceTarget[]> {
  const services =
    service.state === 'found'
      ? [service.object]
      : await client.list('Service', { fieldSelector: `metadata.name=${target.name}` });
  return services.flatMap(({ metadata: { namespace = '' }, spec }) => {
    const ports = (spec?.ports ?? []).filter(({ protocol = 'TCP' }) => protocol === 'TCP').map(({ port }) => port);
    return (ports.includes(target.port) ? [target.port] : ports).map((port) => ({ ...target, namespace, port }));
  });
}

async function withBackend(client: KubeClient, { data }: Snapshot, service: ServiceTarget): Promise<Snapshot> {
  const collector = new Collector(client);
  const soFar = (): Snapshot => {
    const { objects, coverage } = collector.collected;
    return new Snapshot({
      ...data,
      objects: [...data.objects, ...objects],
      coverage: [...data.coverage, ...coverage],
      probes: undefined,
    });
  };
  await readService(collector, service);
  const backend = backendOf(soFar(), { service });
  if (backend) await readPodInputs(collector, backend);
  return soFar();
}

async function whyNoReview(client: KubeClient, snapshot: Snapshot, callout: Callout): Promise<string | undefined> {
  if (!isAdmission(callout)) return undefined;
  const sources = attemptSources(client, snapshot);
  const object = await reviewedObject(callout, sources);
  if (!object) return undefined;
  const result = await reviewThroughProxy(client, snapshot, callout, object, new AbortController().signal);
  return result.state === 'failed' ? `does not answer a review: ${result.error}` : undefined;
}

async function tryTarget(
  client: KubeClient,
  base: Snapshot,
  original: Callout,
  service: ServiceTarget,
): Promise<Candidate> {
  const callout = { ...original, service };
  const read = await withBackend(client, base, service);
  const served = await new ServedChains(client, read).of(callout);
  const snapshot = new Snapshot({ ...read.data, probes: { [callout.id]: { state: 'unknown', detail: '', served } } });
  const backend = backendOf(snapshot, callout);
  const { bundle } = trustOf(snapshot, callout);
  const chains = chainsToTrust(snapshot, callout);
  const isTrusted = chains.some(({ chain }) => trustPaths(chain, bundle).length > 0);
  const turnDown = (objection: string): Candidate => ({ callout, objection, isTrusted });
  if (!backend || readyEndpoints(backend).length === 0) return turnDown('has no ready pod');
  if (chains.length === 0) return turnDown('shows no certificate');
  const mayTakeAuthority = bundle.length === 0 && callout.verifiesCertificate;
  const authorities = mayTakeAuthority ? authoritiesFor(snapshot, callout, chains) : [];
  if (authorities.length === 0 && !chains.every(({ verification }) => verification.problem === 'none')) {
    return turnDown('has a certificate that the caBundle does not verify');
  }
  const objection = await whyNoReview(client, snapshot, callout);
  if (objection) return turnDown(objection);
  return {
    callout,
    isTrusted,
    authority: authorities.length > 0 ? encodeCertificates(authorities) : undefined,
    servesTls: served.length > 0,
  };
}

/** What a callout to a missing Service or port may have meant, each tried as far as it can be without a change. */
export async function findCandidates(
  client: KubeClient,
  snapshot: Snapshot,
  callout: Callout,
): Promise<Candidate[] | string> {
  const backend = backendOf(snapshot, callout);
  if (!backend || !callout.service) return [];
  const targets = await targetsLike(client, backend, callout.service);
  if (targets.length > MOST_CANDIDATES) return `${targets.length} targets have that name`;
  const tried = await Promise.all(targets.map((target) => tryTarget(client, snapshot, callout, target)));
  // Where one port of a pod showed its certificate, the silent ones, such as that for metrics, speak no TLS.
  const speaksTls = (namespace?: string): boolean =>
    tried.some((other) => other.servesTls && other.callout.service?.namespace === namespace);
  return tried.map((candidate) =>
    candidate.objection || candidate.servesTls || !speaksTls(candidate.callout.service?.namespace)
      ? candidate
      : { ...candidate, objection: 'speaks no TLS' },
  );
}
