import { type Backend, backendOf, formatService, readyEndpoints } from '../../analysis/backends/backend.ts';
import { type CallFailure, failedAt } from '../../analysis/backends/call-failure.ts';
import { servingSpecsOf } from '../../analysis/backends/running.ts';
import {
  hasFailingRelay,
  isAnswering,
  isNeverCalled,
  observedFailure,
  observedOutage,
  probeEvidence,
} from '../../analysis/backends/symptoms.ts';
import { platformOf } from '../../analysis/ownership/managed.ts';
import { type Callout, probeOf } from '../../model/callout.ts';
import { formatObject, refOf } from '../../model/objects.ts';
import { count, listSome } from '../../model/phrases.ts';
import { kubectlOn, parts, type Remedy } from '../../model/remedy.ts';
import type { Snapshot } from '../../model/snapshot.ts';
import { withOldPods } from '../old-pods.ts';
import { type CalloutDiagnosis, defineCauseRule, type Rule } from '../rule.ts';
import { docs } from './docs.ts';
import { admittingPolicy, dialledPort, hasPluginPolicy, type Isolation, isolationOf, platformStep } from './network.ts';
import { pluginVerdictOn } from './plugins.ts';
import { stoppedTunnel } from './tunnel.ts';

type Cause = CallFailure | 'network-policy';

const OBSTACLES: Partial<Record<CallFailure, string>> = {
  tunnel:
    "the control plane's tunnel cannot connect to it. This is the network, not the certificate: TLS never started",
  'address-not-allowed': 'the control plane may not dial its address, as happens with an overlay network',
  'http-proxy': 'it sends the call to an HTTP proxy, which does not pass it on',
  'service-type': 'it cannot call a Service of this type',
  refused: 'the connection is refused: nothing listens there, or a firewall rejects it',
  'no-route': 'the network has no route to it',
  'dial-timeout': 'the connection times out: a firewall drops it',
  timeout: 'no answer comes in time: the network drops the call, or the backend hangs',
  reset: 'the connection is cut before an answer comes',
  dns: 'its name does not resolve for the API server, which does not use cluster DNS',
  'not-tls': 'what listens there does not speak TLS',
  'tls-refused': 'the backend ends the TLS handshake: it has no certificate loaded, or wants one from the client',
};

// The call never sets out for the pod, so no firewall on that way is to blame.
const DETOURS: Partial<Record<CallFailure, string>> = {
  'http-proxy':
    "Add the backend to NO_PROXY in the API server's environment: .svc and the Service and pod ranges, or a URL's host.",
  'service-type': 'Point it at a Service with a cluster IP: neither headless nor an ExternalName.',
};

function describeIsolation({ policies, open }: Isolation, port: string): string {
  const openings = {
    'to-none': 'to nobody',
    'to-pods': 'only to certain pods',
    'to-addresses': 'only to certain addresses',
  };
  return `under ${listSome(policies.map(formatObject))}, port ${port} is open ${openings[open]}`;
}

function suspicionOf(isolation: Isolation | undefined): string {
  if (!isolation || isolation.open === 'to-addresses') return '';
  const policies = listSome(isolation.policies.map(formatObject));
  return isolation.open === 'to-none'
    ? ` ${policies} does not admit the control plane.`
    : ` ${policies} admits only pods, which shuts out the control plane unless its tunnel ends in one of them.`;
}

function listenerHints(snapshot: Snapshot, backend: Backend, port: string): { evidence: string[]; step: Remedy } {
  const declared = new Set(
    servingSpecsOf(snapshot, backend)
      .flatMap((spec) => spec.containers ?? [])
      .flatMap(({ ports }) => (ports ?? []).map(({ containerPort }) => `${containerPort}`)),
  );
  const [workload] = backend.workloads;
  return {
    evidence:
      declared.size > 0 && !declared.has(port)
        ? [`the pods declare port ${[...declared].join(', ')}, not ${port}`]
        : [],
    step: parts`Check that the backend serves HTTPS on port ${port}, on every address and not on localhost alone, and that it keeps up.${workload ? kubectlOn('logs', refOf(workload), '--tail=50') : []}`,
  };
}

/** The pods that the calls are meant for, and their nodes, since often only one node is cut off. */
function describeEndpoints(backend: Backend): string[] {
  const named = readyEndpoints(backend).map(({ address, port, pod, node }) => {
    const host = node ?? backend.pods.find(({ metadata }) => metadata.name === pod)?.spec?.nodeName;
    const where = [pod && `pod ${pod}`, host && `on node ${host}`].filter(Boolean).join(' ');
    return `${address}:${port}${where && ` (${where})`}`;
  });
  return named.length > 0 ? [`${count(named.length, 'ready endpoint')}: ${listSome(named)}`] : [];
}

function behindService(
  snapshot: Snapshot,
  backend: Backend,
  failure: CallFailure,
): Pick<CalloutDiagnosis<Cause>, 'message' | 'evidence' | 'remedy'> {
  const port = `${dialledPort(backend) ?? "the Service's targetPort"}`;
  // Once the connection is made, nothing on the way is to blame.
  const network = !failedAt(failure, 'handshake');
  const plugins = network ? pluginVerdictOn(snapshot, backend) : undefined;
  const culprit = failure === 'address-not-allowed' ? undefined : plugins?.culprit;
  const isolation = network && !plugins?.isAllowed ? isolationOf(snapshot, backend) : undefined;
  const listener = listenerHints(snapshot, backend, port);
  const platform = platformOf(snapshot);
  const steps = [
    isolation && [`Admit the control plane to pod port ${port}:`, admittingPolicy(backend)],
    failure !== 'address-not-allowed' && failure !== 'no-route' && failure !== 'dial-timeout' && listener.step,
    failure === 'address-not-allowed' &&
      'Run the backend with hostNetwork: true on a free port (not 10250), or give its pods addresses that the control plane can route to.',
    network &&
      failure !== 'address-not-allowed' &&
      (platform !== undefined || failure !== 'refused') && [
        `Open pod port ${port} to the control plane.`,
        platformStep(platform, port),
      ],
  ].filter((step) => step !== false && step !== undefined);
  const ordered = failure === 'tunnel' && !isolation ? steps.toReversed() : steps;
  const unread = network && snapshot.whyUnread({ kind: 'NetworkPolicy', namespace: backend.target.namespace });
  // Both plugins drop a call without a word, so a policy does not explain one that was answered with a reset.
  const isExplained = culprit?.isSure && failure !== 'refused' && failure !== 'reset';
  return {
    message: `The API server cannot reach ${formatService(backend.target)} on pod port ${port}: ${OBSTACLES[failure] ?? 'the call fails'}.${culprit ? ` ${culprit.sentence}` : suspicionOf(isolation)}`,
    evidence: [
      ...describeEndpoints(backend),
      ...(isolation ? [describeIsolation(isolation, port)] : []),
      ...(unread ? [`whether a NetworkPolicy is in the way is not known: ${unread}`] : []),
      ...(plugins?.evidence ?? []),
      ...listener.evidence,
    ],
    remedy: [culprit?.remedy ?? [], isExplained ? [] : ordered],
  };
}

/** Without a call to go by, only a port that is open to nobody is worth a warning. */
function closedByPolicy(snapshot: Snapshot, callout: Callout, backend: Backend): CalloutDiagnosis<Cause> | undefined {
  // A failure through the proxy would have been observed, so this one is an answer.
  const wasReached = isAnswering(snapshot, callout) || probeOf(snapshot, callout)?.method === 'service-proxy';
  const isolation = wasReached || isNeverCalled(snapshot, callout) ? undefined : isolationOf(snapshot, backend);
  if (isolation?.open !== 'to-none' || hasPluginPolicy(snapshot, backend)) return undefined;
  const port = `${dialledPort(backend)}`;
  return {
    severity: 'warning',
    active: false,
    onlyRisk: true,
    cause: 'network-policy',
    message: `Where NetworkPolicies are enforced, the API server cannot reach ${formatService(backend.target)} on pod port ${port}.`,
    evidence: [describeIsolation(isolation, port)],
    remedy: [`Admit the control plane to pod port ${port}:`, admittingPolicy(backend)],
  };
}

export const backendUnreachable: Rule<'backend-unreachable', Cause> = defineCauseRule({
  id: 'backend-unreachable',
  culprit: 'port',
  docs,
  order: 5,
  suspectFor: {
    1: [
      'tunnel',
      'address-not-allowed',
      'http-proxy',
      'service-type',
      'dns',
      'no-route',
      'dial-timeout',
      'timeout',
      'reset',
    ],
    2: ['server-error', 'deadline'],
    3: ['discovery'],
    5: ['refused'],
  },
  ruledOutBy: ['connects'],
  reads: [{ group: 'networking.k8s.io', kind: 'NetworkPolicy', scope: 'backend-namespaces' }],
  examine(callout, snapshot) {
    const backend = backendOf(snapshot, callout);
    const failure = observedFailure(snapshot, callout);
    if (!failure) return backend && closedByPolicy(snapshot, callout, backend);
    if (hasFailingRelay(snapshot, callout)) return undefined;
    const { message, evidence, remedy } =
      backend && !DETOURS[failure]
        ? ((failure === 'tunnel' ? stoppedTunnel(snapshot) : undefined) ?? behindService(snapshot, backend, failure))
        : {
            message: `The API server cannot reach ${backend ? formatService(backend.target) : callout.url}: ${OBSTACLES[failure] ?? 'the call fails'}.`,
            evidence: [],
            remedy:
              DETOURS[failure] ??
              'Check that the server at that URL is up, and that the control plane may connect to it.',
          };
    const impact = observedOutage(snapshot, callout);
    const doubt = impact.active
      ? []
      : ["only the service proxy was tried, and the API server's own calls may take another route"];
    const found = {
      ...impact,
      cause: failure,
      message,
      evidence: [...probeEvidence(snapshot, callout), ...doubt, ...evidence],
      remedy,
    };
    // New pods may listen where the old ones do not, but they cure no fault in the network.
    const isInPods = failure === 'refused' || failedAt(failure, 'handshake');
    return isInPods ? withOldPods(snapshot, callout, found) : found;
  },
});
