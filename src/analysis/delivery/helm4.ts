import { CONFIGURATION_KINDS } from '../../model/callout.ts';
import { forcedReplacement, HELM_CLI, type HelmFlavour, helmSchedule, UNINSTALL_KINDS } from './helm.ts';
import { HELM3_FLAVOUR, helm3 } from './helm3.ts';
import type { DeliveryModel, Merging, Settings } from './model.ts';
import { INSTALL_KINDS } from './order.ts';
import type { Operation } from './transition.ts';

export const HELM4_FLAVOUR: HelmFlavour = {
  ...HELM3_FLAVOUR,
  installKinds: [...INSTALL_KINDS, ...CONFIGURATION_KINDS],
  uninstallKinds: [...CONFIGURATION_KINDS.toReversed(), ...UNINSTALL_KINDS],
  updatesCrdsOnInstall: true,
};

function merging({ clientSide, forcesConflicts }: Settings, operation: Operation): Merging {
  if (operation === 'uninstall') return 'server-side';
  if (clientSide) return 'client-side';
  return forcesConflicts ? 'forced' : 'server-side';
}

function rejection({ clientSide, forces, forcesConflicts }: Settings): string | undefined {
  if (forces && !clientSide)
    return '--force-replace cannot be used with server-side apply; add --server-side=false, or drop it';
  return forcesConflicts && clientSide
    ? '--force-conflicts needs server-side apply, and this upgrade is client-side; add --server-side=true, or drop it'
    : undefined;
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
  rejects: (_manifest, settings, operation) => (operation === 'upgrade' ? rejection(settings) : undefined),
  createsHooks: ({ clientSide = false }, operation) => clientSide && operation !== 'uninstall',
};
