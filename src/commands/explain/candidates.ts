// What a message means, and which rules can cause it, without a cluster.
import type { CallFailure } from '../../analysis/backends/call-failure.ts';
import type { Clue, Sighting } from '../../analysis/messages/clue.ts';
import type { RuleId } from '../../model/finding.ts';
import { formatRef } from '../../model/objects.ts';
import type { Symptom } from '../../model/report.ts';
import { commandLine } from '../../model/shell.ts';

type Reading = [meaning: string, ...candidates: RuleId[]];

const BEFORE_TLS = 'TLS had not started, so certificates play no part.';
const NO_BACKEND: RuleId[] = ['backend-unavailable', 'restart-deadlock', 'startup-race', 'orphaned-webhook'];
const NO_DISCOVERY: RuleId[] = [
  'backend-unavailable',
  'orphaned-webhook',
  'backend-unreachable',
  'certificate-mismatch',
  'port-mismatch',
];

const FAILURES: Record<CallFailure, Reading> = {
  'no-service': ['Its Service does not exist.', 'orphaned-webhook', 'backend-unavailable', 'startup-race'],
  'no-port': ['Its Service has no such port.', 'port-mismatch', 'orphaned-webhook'],
  'no-endpoints': ['Its Service has no ready pod.', ...NO_BACKEND, 'port-mismatch'],
  'bad-bundle': [
    'Its caBundle holds no certificate.',
    'ca-bundle-invalid',
    'field-conflict',
    'startup-race',
    'orphaned-webhook',
  ],
  tunnel: [
    `The control plane's tunnel into the cluster could not open a connection. ${BEFORE_TLS}`,
    'backend-unreachable',
    'restart-deadlock',
  ],
  'address-not-allowed': [
    `The control plane may not dial the pod's address, as with an overlay network on EKS. ${BEFORE_TLS}`,
    'backend-unreachable',
  ],
  'http-proxy': [
    `The API server sent the call to an HTTP proxy, which did not pass it on. Its NO_PROXY usually lacks .svc. ${BEFORE_TLS}`,
    'backend-unreachable',
  ],
  'service-type': ['The API server cannot call a Service of this type.', 'backend-unreachable'],
  dns: ['Its host name does not resolve.', 'backend-unreachable', 'orphaned-webhook'],
  refused: [
    'The connection was refused: no pod is ready, or nothing listens on that port.',
    ...NO_BACKEND,
    'backend-unreachable',
    'wrong-backend',
    'port-mismatch',
  ],
  'no-route': [`There is no route to its address. ${BEFORE_TLS}`, 'backend-unreachable', ...NO_BACKEND],
  'dial-timeout': [
    `The connection got no reply, as behind a firewall or a NetworkPolicy. ${BEFORE_TLS}`,
    'backend-unreachable',
    'backend-unavailable',
    'restart-deadlock',
  ],
  timeout: [
    'No answer came in time: the packets are dropped, or the backend is slow.',
    'backend-unreachable',
    'slow-admission',
    'backend-unavailable',
    'restart-deadlock',
  ],
  reset: [
    'The connection was closed without an answer.',
    'backend-unreachable',
    'wrong-backend',
    'backend-unavailable',
    'startup-race',
  ],
  'not-tls': ['The port does not speak TLS.', 'port-mismatch', 'wrong-backend'],
  'tls-refused': ['The backend ended the TLS handshake.', 'certificate-mismatch', 'wrong-backend', 'startup-race'],
  'unknown-authority': [
    'Its caBundle does not sign the certificate that was served.',
    'certificate-mismatch',
    'ca-bundle-invalid',
    'unstable-certificate',
    'field-conflict',
    'wrong-backend',
    'orphaned-webhook',
    'startup-race',
  ],
  'wrong-name': [
    'The served certificate lacks the name that was called.',
    'certificate-mismatch',
    'wrong-backend',
    'orphaned-webhook',
  ],
  expired: ['A certificate has expired, or is not valid yet.', 'certificate-expiry'],
  'bad-certificate': ['The served certificate was not accepted.', 'certificate-mismatch', 'ca-bundle-invalid'],
  'not-found': [
    'TLS works, but the backend does not serve the path.',
    'path-not-served',
    'orphaned-webhook',
    'version-skew',
    'wrong-backend',
  ],
  rejected: [
    'TLS works, but the backend refused the call itself, as for a path that it no longer handles.',
    'orphaned-webhook',
    'path-not-served',
    'version-skew',
    'wrong-backend',
  ],
  'server-error': [
    'TLS works, but the backend, or a proxy in its pod, answered with an error.',
    'path-not-served',
    'backend-unreachable',
    'version-skew',
  ],
  'not-a-review': [
    'TLS works, but the answer is no review of the expected version.',
    'path-not-served',
    'version-skew',
    'wrong-backend',
    'orphaned-webhook',
  ],
  other: ['The reason is missing, or is not one that this program knows.'],
};

function readingOf(clue: Clue): Reading {
  switch (clue.type) {
    case 'call': {
      const [meaning, ...rules] = FAILURES[clue.failure];
      const lead = clue.webhook
        ? 'The API server could not call this webhook.'
        : 'This names no webhook, and other calls can fail in the same words. If it is about one:';
      return [`${lead} ${meaning}`, ...rules];
    }
    case 'conversion': {
      const [meaning, ...rules] = FAILURES[clue.failure];
      return [`The conversion webhook of ${clue.kind} failed, which stops reads too. ${meaning}`, ...rules];
    }
    case 'discovery': {
      const lead = 'An aggregated API does not answer. That breaks discovery, and namespaces cannot finish deleting.';
      if (!clue.failure) return [lead, ...NO_DISCOVERY];
      const [meaning, ...rules] = FAILURES[clue.failure];
      return [`${lead} ${meaning}`, ...rules];
    }
    case 'deadline':
      return [
        'The whole request ran out of time. Slow or unreachable webhooks are one cause, even those that fail open.',
        'slow-admission',
        'backend-unreachable',
      ];
    case 'denial':
      return ['The webhook is doing its job: it was reached, and it denied the request.'];
    case 'missing':
      return [
        `Something expects ${formatRef(clue.configuration)}, which did not exist.`,
        'webhook-missing',
        'version-skew',
      ];
    case 'duplicate':
      return [
        `The Application renders ${formatRef(clue.object)} more than once, and Argo CD keeps only the last copy.`,
        'duplicate-resource',
      ];
    case 'exists':
      return [
        'The object was there already. Under Helm, it is a hook left from an earlier run, or it is rendered twice.',
        'hook-leftover',
        'duplicate-resource',
      ];
    case 'conflict':
      return [
        `The manifest sets ${clue.field || 'a field'}, which "${clue.manager}" has written too.`,
        'field-conflict',
      ];
  }
}

export function candidatesFor(clue: Clue): RuleId[] {
  const [, ...candidates] = readingOf(clue);
  return candidates;
}

function nextStep(clue: Clue): string {
  const doctor = (...words: string[]): string => commandLine('webhook-doctor', ...words);
  if (clue.type === 'denial') return 'Change the object as the message asks, or ask who keeps that policy.';
  if (clue.type === 'duplicate') return `To see both copies:\n${doctor('lint', '--via', 'argocd', 'CHART')}`;
  if (clue.type === 'exists')
    return `The first finds a leftover, the second a duplicate:\n${doctor('scan')}\n${doctor('lint', '--via', 'helm3', 'CHART')}`;
  const namespace = clue.type === 'call' ? clue.service?.namespace : undefined;
  return `To find the cause, run this against the cluster:\n${doctor('scan', ...(namespace ? ['-n', namespace] : []))}`;
}

export function symptomOf({ clue, text, count }: Sighting): Symptom {
  const [meaning, ...candidates] = readingOf(clue);
  const webhook = 'webhook' in clue ? clue.webhook : undefined;
  const state = clue.type === 'denial' ? 'denied' : 'unchecked';
  return { text, webhook, candidates, count, meaning, state, next: nextStep(clue) };
}
