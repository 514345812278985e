import { backendOf, formatService, readyEndpoints } from '../../analysis/backends/backend.ts';
import { failedAt } from '../../analysis/backends/call-failure.ts';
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

/** The rules that something seen speaks against. A rule that merely did not fire is not among them. */
export function ruledOutFor(snapshot: Snapshot, callout: Callout, cause?: RuleId): Symptom['ruledOut'] {
  const backend = backendOf(snapshot, callout);
  const ready = backend ? readyEndpoints(backend).length : 0;
  const failure = provenFailure(snapshot, callout) ?? 'other';
  const { state, release } = standingOf(snapshot, callout.source);
  // Most releases check an aggregated API's availability without verifying its certificate.
  const showsTrust = callout.type !== 'apiservice';
  const noHandshake = failedAt(failure, 'service', 'route', 'dial') && 'the call fails before TLS starts';
  const seen: Record<Observation, string | false | undefined> = {
    held: state === 'held' && `${formatRelease(release)} still holds it`,
    ready: backend && ready > 0 && `${formatService(backend.target)} has ${count(ready, 'ready endpoint')}`,
    'has-port':
      backend?.port &&
      !['refused', 'not-tls', 'no-endpoints'].includes(failure) &&
      `its Service has port ${backend.port.port}`,
    'no-handshake': noHandshake,
    connects: failedAt(failure, 'handshake', 'certificate', 'path') && 'the API server connects',
    'no-request':
      noHandshake || (failedAt(failure, 'handshake', 'certificate') && 'the call fails before the path is sent'),
    trusted: failedAt(failure, 'path') && showsTrust && 'the API server accepts the certificate',
  };
  return Object.entries(seen).flatMap(([observation, why]) =>
    LISTED_RULES.flatMap(({ id, ruledOutBy }) =>
      why && id !== cause && ruledOutBy?.some((one) => one === observation) ? { rule: id, why } : [],
    ),
  );
}
