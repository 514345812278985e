import { backendOf } from '../analysis/backends/backend.ts';
import { describeOldPods, describeRollout, type Rollout, rolloutOf } from '../analysis/backends/running.ts';
import type { Callout } from '../model/callout.ts';
import type { Finding } from '../model/finding.ts';
import { refOf } from '../model/objects.ts';
import { kubectlOn, type Remedy } from '../model/remedy.ts';
import type { Snapshot } from '../model/snapshot.ts';

export function rolloutRemedy({ workload, next, obstacle }: Rollout): Remedy {
  return obstacle
    ? [
        'Get the rollout moving, or roll the whole release back. This shows what holds it:',
        kubectlOn('describe', refOf(next ?? workload)),
      ]
    : ['Let the rollout finish:', kubectlOn('rollout status', refOf(workload))];
}

/** Adds to a fault in the pods that they are not those of the template, in which it may be cured already. */
export function withOldPods<T extends Pick<Finding, 'message' | 'evidence' | 'remedy'>>(
  snapshot: Snapshot,
  callout: Callout,
  found: T | undefined,
): T | undefined {
  const backend = found && backendOf(snapshot, callout);
  const rollout = backend && rolloutOf(snapshot, backend);
  if (!found || !rollout) return found;
  return {
    ...found,
    message: `${found.message} Calls still go to the old pods, as a rollout ${rollout.obstacle ? 'is stuck' : 'has not finished'}.`,
    evidence: [...found.evidence, describeOldPods(rollout), describeRollout(rollout)],
    remedy: [rolloutRemedy(rollout), 'If the new pods have the same fault:', found.remedy],
  };
}
