import { describe, expect, it } from 'vitest';
import { workloadObject } from '../../../test/support/cluster/fixtures.ts';
import {
  ANSWERED,
  failed,
  findingsOf,
  lintFindingsOf,
  liveWebhook,
  runningPod,
} from '../../../test/support/snapshots.ts';

function withNeighbour(hook, neighbour = workloadObject({ name: 'dashboard', namespace: 'hook' })) {
  neighbour.spec.template.metadata.labels = { app: 'hook' };
  return [...hook.objects, neighbour, runningPod(neighbour, 1)];
}

function onPort(port, podSpec = {}) {
  const hook = liveWebhook({ podSpec, container: { ports: [{ containerPort: port }] } });
  hook.service.spec.ports[0].targetPort = port;
  return hook.objects;
}

describe('wrong-backend', () => {
  it('names the unrelated workload, in place of the refused connection that it causes', () => {
    const objects = withNeighbour(liveWebhook());
    const findings = findingsOf(objects, { probe: failed('dial tcp 10.244.0.3:8443: connect: connection refused') });
    expect(findings).toMatchObject([
      { rule: 'wrong-backend', cause: 'loose-selector', severity: 'error', active: true },
    ]);
    expect(findings[0].remedy).toContain('Deployment hook/dashboard');
    expect(lintFindingsOf(objects)).toMatchObject([{ rule: 'wrong-backend', severity: 'warning' }]);
  });

  it('is silent on a canary, and where a named port keeps the others out', () => {
    const hook = liveWebhook();
    const canary = structuredClone(hook.workload);
    canary.metadata.name = 'canary';
    expect(findingsOf(withNeighbour(hook, canary), { probe: ANSWERED })).toEqual([]);
    hook.service.spec.ports[0].targetPort = 'https';
    expect(findingsOf(withNeighbour(hook))).toEqual([]);
  });

  it("fires on the kubelet's port only on the host network", () => {
    expect(lintFindingsOf(onPort(10250, { hostNetwork: true }))).toMatchObject([
      { cause: 'kubelet-port', severity: 'error' },
    ]);
    expect(lintFindingsOf(onPort(10250))).toEqual([]);
    expect(lintFindingsOf(onPort(10260, { hostNetwork: true }))).toEqual([]);
  });

  it("recognises a node's certificate where each pod is a node", () => {
    const probe = failed('x509: certificate is valid for ip-10-244-0-2.ec2.internal, not hook.hook.svc');
    expect(findingsOf(onPort(10250), { probe })).toMatchObject([{ cause: 'kubelet-port' }]);
  });

  it('only warns of a webhook that is never called', () => {
    expect(findingsOf(withNeighbour(liveWebhook({ rules: [] })))).toMatchObject([
      { cause: 'loose-selector', severity: 'warning', active: false },
    ]);
  });

  it('only warns while every call is answered', () => {
    expect(findingsOf(withNeighbour(liveWebhook()), { probe: ANSWERED })).toMatchObject([
      { cause: 'loose-selector', severity: 'warning', active: false },
    ]);
  });
});
