import { needsOf } from '../../delivery/needs.ts';
import { findCondition, type Workload } from '../../model/kinds.ts';
import { formatObject, groupOf, type KubeObject, keyOf } from '../../model/objects.ts';
import { commandLine, kubectlOn } from '../../model/shell.ts';
import type { Snapshot } from '../../model/snapshot.ts';
import { desiredPods, workloadsOf } from '../../model/workloads.ts';
import { hasCause } from '../../rules/causes.ts';
import { type Proposal, refuse, repairOf } from '../repair.ts';
import { deleting } from '../step.ts';
import type { Planner } from './planner.ts';

const RBAC = 'rbac.authorization.k8s.io';
const HOLDS_NO_DATA = [
  '/ServiceAccount',
  '/ConfigMap',
  ...['Role', 'RoleBinding', 'ClusterRole', 'ClusterRoleBinding'].map((kind) => `${RBAC}/${kind}`),
];

function whyKept(object: KubeObject): string | undefined {
  const type = `${groupOf(object.apiVersion)}/${object.kind}`;
  if (type !== 'batch/Job')
    return HOLDS_NO_DATA.includes(type)
      ? undefined
      : `A ${object.kind} is never deleted for you, since it may hold data or be in use`;
  const { status }: Workload = object;
  const isFinished = ['Complete', 'Failed'].some((end) => findCondition(status?.conditions, end)?.status === 'True');
  return isFinished ? undefined : 'The Job has not finished';
}

function userOf(snapshot: Snapshot, object: KubeObject): Workload | undefined {
  const bindings = [...snapshot.all('RoleBinding'), ...snapshot.all('ClusterRoleBinding')];
  return workloadsOf(snapshot).find(
    (workload) => desiredPods(workload) !== 0 && needsOf(workload, bindings).has(keyOf(object)),
  );
}

const LOSSES: Record<string, string[]> = {
  Job: ['Its pods and their logs go with it.'],
  ServiceAccount: ['Its tokens stop working, and undo cannot revive them.'],
};

export const planHooks: Planner = (faults, { snapshot }) =>
  faults.flatMap((fault): Proposal[] => {
    const { finding } = fault;
    const object = hasCause(finding, 'hook-leftover', 'blocking-leftover') ? snapshot.find(finding.object) : undefined;
    if (!object) return [];
    const obstacle = whyKept(object);
    if (obstacle)
      return refuse(
        [fault],
        `${obstacle}. Once you are sure that nothing needs it:`,
        kubectlOn('delete', finding.object),
      );
    const user = userOf(snapshot, object);
    const inUse = user ? [`${formatObject(user)} uses it, and must do without it until Helm creates it again.`] : [];
    if (user && !fault.named)
      return refuse(
        [fault],
        ...inUse,
        'So it is deleted only by name, best just before the upgrade:',
        commandLine('webhook-doctor', 'fix', `${object.kind}/${object.metadata.name}`),
      );
    return [
      repairOf([fault], {
        action: 'delete-hook',
        summary: `Delete the leftover hook ${formatObject(object)}`,
        notes: [
          ...inUse,
          ...(LOSSES[object.kind] ?? []),
          'To keep it from coming back, add before-hook-creation to its helm.sh/hook-delete-policy in the chart.',
        ],
        steps: [deleting(object)],
      }),
    ];
  });
