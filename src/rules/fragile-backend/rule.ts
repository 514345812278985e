import { type Backend, backendOf, formatService } from '../../analysis/backends/backend.ts';
import { stopsLastPod } from '../../analysis/backends/rollout.ts';
import { isNeverCalled } from '../../analysis/backends/symptoms.ts';
import type { KubeObject } from '../../model/objects.ts';
import { selects } from '../../model/selectors.ts';
import type { Snapshot } from '../../model/snapshot.ts';
import { desiredPods, isPodReady, templateOf } from '../../model/workloads.ts';
import { defineCauseRule, type Rule } from '../rule.ts';
import { docs } from './docs.ts';

type Cause = 'fragile';

interface Autoscaler extends KubeObject {
  spec?: { scaleTargetRef?: { name?: string } };
}

/** Each weakness, with its cure. */
function weaknessesOf(snapshot: Snapshot, { workloads, pods, target }: Backend): [string, string][] {
  const templates = workloads.map(templateOf);
  const onEveryNode = workloads.some(({ kind }) => kind === 'DaemonSet');
  // A manifest without `replicas` often leaves the number to an autoscaler.
  const autoscalers: readonly Autoscaler[] = snapshot.ofKind(
    'autoscaling',
    'HorizontalPodAutoscaler',
    target.namespace,
  );
  const autoscaled = workloads.some(
    ({ metadata, spec }) =>
      spec?.replicas === undefined && autoscalers.some((each) => each.spec?.scaleTargetRef?.name === metadata.name),
  );
  const replicas = workloads.reduce((sum, workload) => sum + (desiredPods(workload) ?? 0), 0);
  const nodes = pods.filter(isPodReady).map((pod) => pod.spec?.nodeName);
  const budgetsKnown =
    !snapshot.isLive || !snapshot.whyUnread({ kind: 'PodDisruptionBudget', namespace: target.namespace });
  const budgeted = snapshot
    .all('PodDisruptionBudget', target.namespace)
    .some(({ spec }) => spec?.selector && templates.some(({ metadata }) => selects(spec.selector, metadata?.labels)));
  const checks: [boolean, string, string][] = [
    [replicas === 1 && !onEveryNode && !autoscaled, 'it has one replica', 'run two replicas or more'],
    [
      replicas > 1 && workloads.every((workload) => stopsLastPod(workload)),
      'a rollout may stop all its pods at once',
      'roll it with maxUnavailable below its replicas',
    ],
    [
      nodes.length > 1 && new Set(nodes).size === 1,
      `all its pods are on node ${nodes[0]}`,
      'spread the pods over nodes',
    ],
    [
      templates.some(({ spec }) => !spec?.containers?.some(({ readinessProbe }) => readinessProbe)),
      'it has no readiness probe',
      'add a readiness probe',
    ],
    [budgetsKnown && !budgeted && !onEveryNode, 'it has no PodDisruptionBudget', 'add a PodDisruptionBudget'],
  ];
  return checks.flatMap(([applies, weakness, cure]) => (applies ? [[weakness, cure] satisfies [string, string]] : []));
}

export const fragileBackend: Rule<'fragile-backend', Cause> = defineCauseRule({
  id: 'fragile-backend',
  docs,
  order: 21,
  reads: [{ group: 'policy', kind: 'PodDisruptionBudget', scope: 'backend-namespaces' }],
  examine(callout, snapshot) {
    const backend = backendOf(snapshot, callout);
    if (!callout.failsClosed || !backend?.workloads.length || isNeverCalled(snapshot, callout)) return undefined;
    const weaknesses = weaknessesOf(snapshot, backend);
    if (weaknesses.length === 0) return undefined;
    return {
      severity: 'info',
      active: false,
      onlyRisk: true,
      cause: 'fragile',
      message: `It fails closed, and routine maintenance can leave ${formatService(backend.target)} without a pod that answers.`,
      evidence: weaknesses.map(([weakness]) => weakness),
      remedy: `To ride out a drain or a rollout: ${weaknesses.map(([, cure]) => cure).join('; ')}.`,
    };
  },
});
