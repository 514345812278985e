import { type Backend, backendOf, formatService, podPort, readyEndpoints } from '../../analysis/backends/backend.ts';
import { failedAt } from '../../analysis/backends/call-failure.ts';
import { servingSpecsOf } from '../../analysis/backends/running.ts';
import { isAnswering, outage, probeEvidence, provenFailure } from '../../analysis/backends/symptoms.ts';
import { servingSecretOf } from '../../analysis/certificates/serving-secret.ts';
import { type Callout, probeOf } from '../../model/callout.ts';
import { uniqueBy } from '../../model/groups.ts';
import type { ServicePort } from '../../model/kinds.ts';
import { formatObject } from '../../model/objects.ts';
import { listSome } from '../../model/phrases.ts';
import type { PodSpec } from '../../model/pod-spec.ts';
import { formatSelector } from '../../model/selectors.ts';
import type { Snapshot } from '../../model/snapshot.ts';
import { isPodReady, mountedSecretNames, templateOf, topControllerOf } from '../../model/workloads.ts';
import { withOldPods } from '../old-pods.ts';
import { type CalloutDiagnosis, defineCauseRule, type Rule } from '../rule.ts';
import { docs } from './docs.ts';

type Cause = 'loose-selector' | 'kubelet-port';

const KUBELET_PORT = 10_250;

/** Pods that receive calls, under the name of the workload that makes them. */
interface Member {
  name: string;
  spec: PodSpec;
}

function membersOf(snapshot: Snapshot, backend: Backend, port: ServicePort): Member[] {
  const members = snapshot.isLive
    ? backend.pods
        .filter(isPodReady)
        .map((pod) => ({ name: formatObject(topControllerOf(snapshot, pod)), spec: pod.spec ?? {} }))
    : backend.workloads.map((workload) => ({ name: formatObject(workload), spec: templateOf(workload).spec ?? {} }));
  // A pod without the named port never becomes an endpoint of it.
  return uniqueBy(members, ({ name }) => name).filter(({ spec }) => podPort(port, spec) !== undefined);
}

function looseSelector(
  snapshot: Snapshot,
  callout: Callout,
  backend: Backend,
  port: ServicePort,
): CalloutDiagnosis<Cause> | undefined {
  const members = membersOf(snapshot, backend, port);
  const secret = servingSecretOf(snapshot, callout)?.secret.metadata.name;
  const declaresPort = (spec: PodSpec): boolean =>
    (spec.containers ?? []).some(({ ports }) =>
      ports?.some(({ containerPort }) => containerPort === podPort(port, spec)),
    );
  const mountsCertificate = (spec: PodSpec): boolean =>
    secret !== undefined && mountedSecretNames(spec).includes(secret);
  const failure = provenFailure(snapshot, callout);
  // Either sign is enough to pass for the backend, until calls fail.
  const standing = ({ spec }: Member): number => {
    const signs = Number(declaresPort(spec)) + Number(mountsCertificate(spec));
    return failure ? signs : Math.min(signs, 1);
  };
  const best = Math.max(...members.map(standing));
  const strangers = members.filter((member) => standing(member) < best);
  const intermittent = probeOf(snapshot, callout)?.intermittent && members.length > 1;
  if (strangers.length === 0 && !intermittent) return undefined;
  const names = (strangers.length > 0 ? strangers : members).map(({ name }) => name);
  const lacks = ({ spec }: Member): string =>
    [
      !declaresPort(spec) && `declares no port ${podPort(port, spec)}`,
      secret && !mountsCertificate(spec) && `does not mount Secret ${secret}`,
    ]
      .filter(Boolean)
      .join(' and ');
  const mayFailNow = snapshot.isLive && !isAnswering(snapshot, callout);
  return {
    ...(mayFailNow ? outage(snapshot, callout) : { severity: 'warning', active: false }),
    // Failures that a stranger cannot cause have a cause of their own.
    onlyRisk: !snapshot.isLive || failedAt(failure, 'bundle', 'route'),
    cause: 'loose-selector',
    message: `The selector of ${formatService(backend.target)} also catches unrelated pods, so a share of the calls fails.`,
    evidence: [
      `${formatSelector({ matchLabels: backend.selector })} selects ${listSome(members.map(({ name }) => name))}`,
      ...strangers.map((member) => `${member.name} ${lacks(member)}`),
      ...probeEvidence(snapshot, callout),
    ],
    remedy: `Add a label to the Service's selector that only the webhook's own pods have, to leave out ${strangers.length > 0 ? '' : 'the wrong one of '}${listSome(names)}.`,
  };
}

function kubeletPort(
  snapshot: Snapshot,
  callout: Callout,
  backend: Backend,
  port: ServicePort,
): CalloutDiagnosis<Cause> | undefined {
  const onPort = servingSpecsOf(snapshot, backend).filter((spec) => podPort(port, spec) === KUBELET_PORT);
  if (onPort.length === 0 || isAnswering(snapshot, callout)) return undefined;
  const onHost = onPort.some((spec) => spec.hostNetwork);
  // Where each pod is a node of its own, as on Fargate, the node is named after the pod's address.
  const error = provenFailure(snapshot, callout) === 'wrong-name' ? (probeOf(snapshot, callout)?.error ?? '') : '';
  const nodeAnswered = readyEndpoints(backend).some(
    ({ address, node }) =>
      error.includes(`ip-${address.replaceAll('.', '-')}`) || (node && error.includes(`valid for ${node},`)),
  );
  if (!onHost && !nodeAnswered) return undefined;
  return {
    ...outage(snapshot, callout),
    cause: 'kubelet-port',
    message: `Its pods share their node's address, where port ${KUBELET_PORT} is the kubelet's, so the kubelet gets the calls.`,
    evidence: [
      `${formatService(backend.target)} leads to pod port ${KUBELET_PORT}`,
      onHost ? 'the pods have hostNetwork: true' : "the certificate that answered is a node's",
      ...probeEvidence(snapshot, callout),
    ],
    remedy:
      'Move the webhook to a free port, such as 10260, in the container and in the Service, and open that port to the control plane.',
  };
}

export const wrongBackend: Rule<'wrong-backend', Cause> = defineCauseRule({
  id: 'wrong-backend',
  culprit: 'port',
  docs,
  order: 4,
  link: 'Service',
  suspectFor: {
    2: ['reset', 'not-tls', 'tls-refused', 'wrong-name'],
    3: ['not-a-review'],
    4: ['not-found', 'rejected'],
    5: ['unknown-authority'],
    6: ['refused'],
  },
  examine(callout, snapshot) {
    const backend = backendOf(snapshot, callout);
    if (!backend?.port || !backend.selector) return undefined;
    return (
      withOldPods(snapshot, callout, kubeletPort(snapshot, callout, backend, backend.port)) ??
      looseSelector(snapshot, callout, backend, backend.port)
    );
  },
});
