import { CONFIGURATION_KINDS } from '../../model/callout.ts';
import { HELM_CLI, type HelmFlavour, helmSchedule, UNINSTALL_KINDS } from './helm.ts';
import { HELM3_FLAVOUR, helm3 } from './helm3.ts';
import type { DeliveryModel } from './model.ts';
import { INSTALL_KINDS } from './order.ts';

export const HELM4_FLAVOUR: HelmFlavour = {
  ...HELM3_FLAVOUR,
  installKinds: [...INSTALL_KINDS, ...CONFIGURATION_KINDS],
  uninstallKinds: [...CONFIGURATION_KINDS.toReversed(), ...UNINSTALL_KINDS],
  updatesCrdsOnInstall: true,
};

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
  merging: ({ clientSide }, operation) => (clientSide && operation !== 'uninstall' ? 'client-side' : 'server-side'),
  createsHooks: ({ clientSide = false }, operation) => clientSide && operation !== 'uninstall',
};
