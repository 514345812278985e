import { backendOf, formatService, readyEndpoints } from '../../analysis/backends/backend.ts';
import type { CallFailure } from '../../analysis/backends/call-failure.ts';
import { provenFailure } from '../../analysis/backends/symptoms.ts';
import { standingOf } from '../../analysis/ownership/owners.ts';
import type { Callout } from '../../model/callout.ts';
import type { RuleId } from '../../model/finding.ts';
import { count } from '../../model/phrases.ts';
import { formatRelease } from '../../model/release.ts';
import type { Symptom } from '../../model/report.ts';
import type { Snapshot } from '../../model/snapshot.ts';
import { LISTED_RULES } from '../../rules/index.ts';
import type { Observation } from '../../rules/rule.ts';

const NO_CONNECTION: CallFailure[] = [
  'no-service',
  'no-port',
  'no-endpoints',
  'tunnel',
  'address-not-allowed',
  'http-proxy',
  'service-type',
  'dns',
  'refused',
  'no-route',
  'dial-timeout',
];
const IN_TLS: CallFailure[] = [
  'not-tls',
  'tls-refused',
  'unknown-authority',
  'wrong-name',
  'expired',
  'bad-certificate',
];
const AFTER_TLS: CallFailure[] = ['not-found', 'rejected', 'not-a-review'];

/** The rules that something seen speaks against. A rule that merely did not fire is not among them. */
export function ruledOutFor(snapshot: Snapshot, callout: Callout, cause?: RuleId): Symptom['ruledOut'] {
  const backend = backendOf(snapshot, callout);
  const ready = backend ? readyEndpoints(backend).length : 0;
  const failure = provenFailure(snapshot, callout) ?? 'other';
  const { state, release } = standingOf(snapshot, callout.source);
  // Most releases check an aggregated API's availability without verifying its certificate.
  const showsTrust = callout.type !== 'apiservice';
  const noHandshake = NO_CONNECTION.includes(failure) && 'the call fails before TLS starts';
  const seen: Record<Observation, string | false | undefined> = {
    held: state === 'held' && `${formatRelease(release)} still holds it`,
    ready: backend && ready > 0 && `${formatService(backend.target)} has ${count(ready, 'ready endpoint')}`,
    'has-port':
      backend?.port &&
      !['refused', 'not-tls', 'no-endpoints'].includes(failure) &&
      `its Service has port ${backend.port.port}`,
    'no-handshake': noHandshake,
    connects: (IN_TLS.includes(failure) || AFTER_TLS.includes(failure)) && 'the API server connects',
    'no-request': noHandshake || (IN_TLS.includes(failure) && 'the call fails before the path is sent'),
    trusted: AFTER_TLS.includes(failure) && showsTrust && 'the API server accepts the certificate',
  };
  return Object.entries(seen).flatMap(([observation, why]) =>
    LISTED_RULES.flatMap(({ id, ruledOutBy }) =>
      why && id !== cause && ruledOutBy?.some((one) => one === observation) ? { rule: id, why } : [],
    ),
  );
}
