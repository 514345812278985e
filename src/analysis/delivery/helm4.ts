import { CONFIGURATION_KINDS } from '../../model/callout.ts';
import type { KubeObject, Manifest } from '../../model/objects.ts';
import { forcedReplacement, HELM_CLI, type HelmFlavour, helmRoleOf, helmSchedule, UNINSTALL_KINDS } from './helm.ts';
import { HELM3_FLAVOUR, helm3 } from './helm3.ts';
import { helmEventsOf } from './hooks.ts';
import type { DeliveryModel, Merging, Settings } from './model.ts';
import { INSTALL_KINDS } from './order.ts';
import type { Operation } from './transition.ts';

export const HELM4_FLAVOUR: HelmFlavour = {
  ...HELM3_FLAVOUR,
  installKinds: [...INSTALL_KINDS, ...CONFIGURATION_KINDS],
  uninstallKinds: [...CONFIGURATION_KINDS.toReversed(), ...UNINSTALL_KINDS],
  updatesCrdsOnInstall: true,
};

/** Helm never forces the conflicts of a hook. */
export function forcedUnlessHook(object: KubeObject | undefined): Merging {
  return object && helmEventsOf(object).length > 0 ? 'server-side' : 'forced';
}

function merging({ clientSide, forcesConflicts }: Settings, operation: Operation, object?: KubeObject): Merging {
  if (operation === 'uninstall') return 'server-side';
  if (clientSide) return 'client-side';
  return forcesConflicts ? forcedUnlessHook(object) : 'server-side';
}

function rejection({ clientSide, forces, forcesConflicts }: Settings): string | undefined {
  if (forces && forcesConflicts) return '--force-replace cannot be used with --force-conflicts; drop one';
  if (forces && !clientSide)
    return '--force-replace cannot be used with server-side apply; add --server-side=false, or drop it';
  return forcesConflicts && clientSide
    ? '--force-conflicts needs server-side apply, and this release is on client-side apply; add --server-side=true, or drop it'
    : undefined;
}

/** An install checks the flags only where it adopts an object, and that for conflicts on crds/ too. */
function rejects(manifest: Manifest, settings: Settings, operation: Operation, live?: KubeObject): string | undefined {
  const { type } = helmRoleOf(manifest);
  if (operation === 'upgrade' || (type === 'ordinary' && live)) return rejection(settings);
  return type === 'crd' ? rejection({ ...settings, forces: false }) : undefined;
}

export const helm4: DeliveryModel = {
  ...HELM_CLI,
  title: 'Helm 4',
  onDuplicate: 'race',
  withoutConflicts: helm3,
  advice: {
    ...HELM_CLI.advice,
    contested: "Helm 4's server-side apply fails the upgrade with a conflict",
    workaround: ' --force-conflicts lets one upgrade pass, by overwriting the value.',
  },
  schedule: (assignment) => helmSchedule(HELM4_FLAVOUR, assignment),
  merging,
  flags: ['takeOwnership', 'force', 'forceReplace', 'forceConflicts', 'serverSide'],
  replacement: (_manifest, { forces, clientSide }) =>
    forces && clientSide ? forcedReplacement('--force-replace') : undefined,
  rejects,
  createsHooks: ({ clientSide = false }, operation) => clientSide && operation !== 'uninstall',
};
