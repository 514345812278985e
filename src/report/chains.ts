import { type Backend, backendOf } from '../analysis/backends/backend.ts';
import { trustOf } from '../analysis/certificates/trust.ts';
import { expiryOf } from '../analysis/certificates/x509.ts';
import { type Callout, callsApiServer, probeOf } from '../model/callout.ts';
import type { Finding } from '../model/finding.ts';
import { formatObject } from '../model/objects.ts';
import { count, formatTime, listSome } from '../model/phrases.ts';
import type { Snapshot } from '../model/snapshot.ts';
import type { Chain, ChainLink } from '../model/topology.ts';
import { ruleOf } from '../rules/index.ts';

function link(step: ChainLink['step'], text: string, sound: boolean): ChainLink {
  return { step, text, state: sound ? 'sound' : 'unknown' };
}

function backendLinks(snapshot: Snapshot, backend: Backend): ChainLink[] {
  const { target, service, workloads, port } = backend;
  const ready = backend.endpoints.filter((endpoint) => endpoint.ready).length;
  const pods = [
    listSome(workloads.map(formatObject)),
    snapshot.isLive && !backend.endpointsUnread && count(ready, 'ready endpoint'),
  ];
  const name = `${target.namespace}/${target.name}:${target.port}`;
  return [
    link(
      'Service',
      { found: name, absent: `${name} is missing`, unknown: `${name} was not seen` }[service.state],
      port !== undefined,
    ),
    link('Pods', pods.filter(Boolean).join(', ') || 'not seen', snapshot.isLive ? ready > 0 : workloads.length > 0),
  ];
}

function certificateLink(snapshot: Snapshot, callout: Callout, answers: boolean): ChainLink {
  if (callsApiServer(callout)) return link('Certificate', "the API server's own", true);
  if (!callout.verifiesCertificate) return link('Certificate', 'not verified, by choice', false);
  const { served, stored } = trustOf(snapshot, callout);
  const seen = served[0] ?? stored;
  const text = seen ? `valid to ${formatTime(expiryOf(seen.leaf)).slice(0, 10)}` : answers ? 'accepted' : 'not seen';
  return link('Certificate', text, answers || seen?.verification.problem === 'none');
}

/** The links behind a callout. Only the one that its cause lies in is marked broken. */
export function chainOf(snapshot: Snapshot, callout: Callout, cause: Finding | undefined): Chain {
  const backend = backendOf(snapshot, callout);
  const state = probeOf(snapshot, callout)?.state;
  const answers = state === 'answering';
  const links = [
    link('Configuration', `${callout.object.kind} ${callout.object.name}`, true),
    ...(backend
      ? backendLinks(snapshot, backend)
      : [link('Service', callout.url ?? 'none', answers), link('Pods', 'behind the URL', answers)]),
    certificateLink(snapshot, callout, answers),
    link('Call', answers ? 'answered' : state === 'failing' ? 'fails' : 'not proven', answers),
  ];
  const { link: declared = 'Call' } = cause ? ruleOf(cause.rule) : {};
  const broken =
    cause && links.find(({ step }) => step === (typeof declared === 'string' ? declared : declared(backend)));
  if (broken) Object.assign(broken, { state: 'broken', text: `${broken.text} (${cause?.rule})` });
  return { name: callout.name, object: callout.object, links };
}
