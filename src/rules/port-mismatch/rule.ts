import { type Backend, backendOf, formatService, podPort } from '../../analysis/backends/backend.ts';
import { servingSpecsOf } from '../../analysis/backends/running.ts';
import {
  isAnswering,
  ON_OLD_CONNECTION,
  outage,
  probeEvidence,
  provenFailure,
} from '../../analysis/backends/symptoms.ts';
import type { Service } from '../../model/kinds.ts';
import { refOf } from '../../model/objects.ts';
import { kubectlOn } from '../../model/remedy.ts';
import type { Snapshot } from '../../model/snapshot.ts';
import { withOldPods } from '../old-pods.ts';
import { type CalloutDiagnosis, defineCauseRule, type Rule } from '../rule.ts';
import { docs } from './docs.ts';

type Cause = 'no-service-port' | 'unresolved-target-port';

type Mismatch = Pick<CalloutDiagnosis<Cause>, 'cause' | 'message' | 'evidence' | 'remedy'>;

function missingPort({ target }: Backend, service: Service | undefined): Mismatch {
  const offered = (service?.spec?.ports ?? []).map(
    ({ port, targetPort, protocol = 'TCP' }) => `${port}/${protocol} (to pod port ${targetPort ?? port})`,
  );
  return {
    cause: 'no-service-port',
    message: `It calls port ${target.port}, which ${formatService(target)} does not have.`,
    evidence: service ? [`the Service offers ${offered.join(', ') || 'no ports'}`] : [],
    remedy: `Name one of the Service's own ports (not a pod's) as service.port, or add ${target.port} to the Service.`,
  };
}

function unresolvedName(snapshot: Snapshot, backend: Backend, service: Service): Mismatch | undefined {
  const { port, target } = backend;
  const specs = servingSpecsOf(snapshot, backend);
  if (!port || specs.length === 0 || specs.some((spec) => podPort(port, spec) !== undefined)) return undefined;
  const declared = specs
    .flatMap((spec) => spec.containers ?? [])
    .flatMap((container) => container.ports ?? [])
    .map(({ name, containerPort }) => (name ? `"${name}" (${containerPort})` : `${containerPort}`));
  return {
    cause: 'unresolved-target-port',
    message: `${formatService(target)} sends port ${port.port} to a pod port named "${port.targetPort}", and its pods have none of that name.`,
    evidence: [`the pods declare ${[...new Set(declared)].join(', ') || 'no ports'}`],
    remedy: ["Make the Service's targetPort and the container's port name agree.", kubectlOn('edit', refOf(service))],
  };
}

export const portMismatch: Rule<'port-mismatch', Cause> = defineCauseRule({
  id: 'port-mismatch',
  culprit: 'port',
  docs,
  order: 3,
  link: 'Service',
  suspectFor: { 1: ['no-port', 'not-tls'], 5: ['no-endpoints', 'discovery'], 7: ['refused'] },
  ruledOutBy: ['has-port'],
  examine(callout, snapshot) {
    const backend = backendOf(snapshot, callout);
    const answers = isAnswering(snapshot, callout);
    if (!backend || (answers && backend.port)) return undefined;
    const service = backend.service.state === 'found' ? backend.service.object : undefined;
    if (service?.spec?.type === 'ExternalName') return undefined;
    const lacksPort = service ? !backend.port : provenFailure(snapshot, callout) === 'no-port';
    const fault = lacksPort
      ? missingPort(backend, service)
      : service && withOldPods(snapshot, callout, unresolvedName(snapshot, backend, service));
    return (
      fault && {
        ...fault,
        ...(answers ? ON_OLD_CONNECTION.impact : outage(snapshot, callout)),
        evidence: [...fault.evidence, ...(answers ? [ON_OLD_CONNECTION.evidence] : probeEvidence(snapshot, callout))],
      }
    );
  },
});
