import { CONFIGURATION_KINDS } from '../../model/callout.ts';
import { type HelmFlavour, helmRetains, helmRoleOf, helmSchedule, UNINSTALL_KINDS } from './helm.ts';
import type { DeliveryModel } from './model.ts';
import { INSTALL_KINDS } from './order.ts';

export const HELM4_FLAVOUR: HelmFlavour = {
  installKinds: [...INSTALL_KINDS, ...CONFIGURATION_KINDS],
  uninstallKinds: [...CONFIGURATION_KINDS.toReversed(), ...UNINSTALL_KINDS],
  waits: false,
  updatesCrdsOnInstall: true,
  crdsOnUpgrade: 'skipped',
};

export const helm4: DeliveryModel = {
  tool: 'helm4',
  title: 'Helm 4',
  isHelm: true,
  checksOwnership: true,
  reconciles: false,
  onRefusal: 'fails',
  roleOf: helmRoleOf,
  schedule: (assignment) => helmSchedule(HELM4_FLAVOUR, assignment),
  retains: helmRetains,
  merging: ({ clientSide }, operation) => (clientSide && operation !== 'uninstall' ? 'client-side' : 'server-side'),
  createsHooks: ({ clientSide = false }, operation) => clientSide && operation !== 'uninstall',
};
