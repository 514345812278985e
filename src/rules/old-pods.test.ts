import { describe, expect, it } from 'vitest';
import { plan } from '../../test/support/planning.ts';
import { failed, findingsOf, liveWebhook, runningPod } from '../../test/support/snapshots.ts';

const NOT_FOUND = { probe: failed('the server could not find the requested resource') };

function rollingTo(change, scheduled = 'False') {
  const hook = liveWebhook();
  hook.pod.spec.containers[0].image = 'example.com/hook:v1.0.0';
  const { spec } = hook.workload.spec.template;
  spec.containers[0].image = 'example.com/hook:v1.0.0';
  change(spec.containers[0], hook);
  const next = runningPod(hook.workload, 1);
  next.metadata.labels['pod-template-hash'] = 'new';
  next.status = { phase: 'Pending', conditions: [{ type: 'PodScheduled', status: scheduled }] };
  return [...hook.objects, next];
}

const upgrade = (container) => Object.assign(container, { image: 'example.com/hook:v1.1.0' });

describe('a rollout that has replaced no pod', () => {
  it("gives the old pod's image, and what holds the new one", () => {
    const [{ evidence, remedy }] = findingsOf(rollingTo(upgrade), NOT_FOUND);
    expect(evidence.join('\n')).toMatch(
      /only ready pod, hook-5d4f-0, runs \S+v1.0.0\n.*v1.1.0 is stuck: .* unschedulable/,
    );
    expect(evidence.join()).not.toContain('it runs');
    expect(remedy).toContain('kubectl describe pod/hook-5d4f-1');
  });

  it('is not called stuck while the new pod starts', () => {
    expect(findingsOf(rollingTo(upgrade, 'True'), NOT_FOUND)[0].message).toContain('has not finished');
  });

  it('is not inferred from an image that admission moved to a mirror', () => {
    const { objects, pod, workload } = liveWebhook();
    workload.spec.template.spec.containers[0].image = 'example.com/hook:v1';
    pod.spec.containers[0].image = 'mirror.example.com/hook:v1@sha256:abc';
    const [{ message, evidence }] = findingsOf(objects, NOT_FOUND);
    expect(message).not.toContain('rollout');
    expect(evidence.join()).toContain('it runs mirror.example.com');
  });

  it('does not take a port of the template for one of the pods', () => {
    const objects = rollingTo((container, { service, slice }) => {
      container.ports = [{ name: 'renamed', containerPort: 9443 }];
      service.spec.ports[0].targetPort = 'renamed';
      slice.ports = [];
    });
    expect(findingsOf(objects)).toMatchObject([
      { rule: 'port-mismatch', message: expect.stringContaining('is stuck') },
    ]);
  });

  it("does not blame the template's version for what the old pods refuse", () => {
    const objects = rollingTo((container, { workload }) => {
      upgrade(container);
      workload.metadata.labels = { 'app.kubernetes.io/version': '1.2.0' };
    });
    expect(findingsOf(objects, NOT_FOUND)).toMatchObject([
      { rule: 'path-not-served' },
      { rule: 'version-skew', severity: 'warning', message: expect.stringContaining('is set to run v1.1.0') },
    ]);
  });

  it('is not restarted while its new pod cannot start', () => {
    const { actions, remedies } = plan(rollingTo(upgrade), {
      probe: failed('x509: certificate has expired or is not yet valid'),
    });
    expect(actions).toEqual([]);
    expect(remedies).toContain('A restart would replace no pod');
  });
});
