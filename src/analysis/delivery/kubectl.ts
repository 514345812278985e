import type { Assignment, DeliveryModel, Explanation, Removal, Task } from './model.ts';

const PRUNED_KINDS = new Set(
  `ConfigMap Endpoints PersistentVolumeClaim Pod ReplicationController Secret Service Job CronJob Ingress DaemonSet
  Deployment ReplicaSet StatefulSet Namespace PersistentVolume`.split(/\s+/),
);

function schedule({ operation, manifests, dropped }: Assignment): Task[] {
  return [
    ...(operation === 'uninstall' ? [] : manifests).map((manifest): Task => ({ action: 'apply', manifest })),
    ...dropped.map((manifest): Task => ({ action: 'remove', manifest })),
  ];
}

function retains({ live, operation, settings }: Removal): Explanation | undefined {
  if (operation === 'uninstall') return undefined;
  if (!settings.prune) return { reason: 'prune-off', why: 'kubectl apply deletes nothing without --prune' };
  if (PRUNED_KINDS.has(live.kind)) return undefined;
  return { reason: 'untracked', why: `${live.kind} is not on the default allowlist of kubectl apply --prune` };
}

/** Client-side `kubectl apply -f`, and `kubectl delete -f` to uninstall. */
export const kubectl: DeliveryModel = {
  title: 'kubectl',
  fieldManager: /^kubectl(-client-side-apply)?$/,
  isHelm: false,
  onRefusal: 'goes-on',
  onDuplicate: 'last-wins',
  keepsLastApplied: true,
  advice: { contested: 'every apply overwrites it', later: 'Apply them in a second step' },
  roleOf: () => ({ type: 'ordinary' }),
  schedule,
  retains,
  merging: () => 'client-side',
  flags: ['force', 'forceConflicts', 'serverSide'],
  isForced: (_object, { forces = false }) => forces,
  unmodelledFor: (_object, { clientSide, forcesConflicts }) => [
    ...(clientSide === false ? ['--server-side'] : []),
    ...(forcesConflicts ? ['--force-conflicts'] : []),
  ],
  createsHooks: () => false,
};
