import { describe, expect, it } from 'vitest';
import { liveWebhook, runningPod, snapshotOf } from '../../../test/support/snapshots.ts';
import { runRules } from '../run.ts';

const weaknesses = (objects, options = {}) =>
  runRules(snapshotOf(objects, options)).findings.flatMap(({ evidence }) => evidence);

const budget = {
  apiVersion: 'policy/v1',
  kind: 'PodDisruptionBudget',
  metadata: { name: 'hook', namespace: 'hook' },
  spec: { selector: { matchLabels: { app: 'hook' } } },
};

describe('fragile-backend', () => {
  it('is advice, and lists each weakness', () => {
    expect(runRules(snapshotOf(liveWebhook().objects)).findings).toMatchObject([
      {
        rule: 'fragile-backend',
        severity: 'info',
        evidence: ['it has one replica', 'it has no readiness probe', 'it has no PodDisruptionBudget'],
      },
    ]);
  });

  it('minds a rollout that stops all of several pods', () => {
    const hook = liveWebhook({ replicas: 2, container: { readinessProbe: {} } });
    hook.workload.spec.strategy = { rollingUpdate: { maxUnavailable: 2 } };
    expect(weaknesses([...hook.objects, budget])).toEqual(['a rollout may stop all its pods at once']);
  });

  it('minds two replicas on one node, and not on two', () => {
    const hook = liveWebhook({ replicas: 2, container: { readinessProbe: {} } });
    const second = runningPod(hook.workload, 1);
    expect(weaknesses([...hook.objects, second, budget])).toEqual(['all its pods are on node node-1']);
    second.spec.nodeName = 'node-2';
    expect(weaknesses([...hook.objects, second, budget])).toEqual([]);
  });

  it('leaves the number of replicas only to its own autoscaler', () => {
    const hook = liveWebhook();
    delete hook.workload.spec.replicas;
    const scaling = (name) => ({
      apiVersion: 'autoscaling/v2',
      kind: 'HorizontalPodAutoscaler',
      metadata: { name, namespace: 'hook' },
      spec: { scaleTargetRef: { kind: 'Deployment', name } },
    });
    expect(weaknesses([...hook.objects, scaling('hook')])).not.toContain('it has one replica');
    expect(weaknesses([...hook.objects, scaling('other')])).toContain('it has one replica');
  });

  it('is silent on a webhook that fails open, and on budgets that could not be read', () => {
    expect(weaknesses(liveWebhook({ webhook: { failurePolicy: 'Ignore' } }).objects)).toEqual([]);
    expect(weaknesses(liveWebhook().objects, { forbidden: ['PodDisruptionBudget'] })).not.toContain(
      'it has no PodDisruptionBudget',
    );
  });
});
