import { forcedReplacement, HELM_CLI, type HelmFlavour, helmSchedule, UNINSTALL_KINDS } from './helm.ts';
import type { DeliveryModel } from './model.ts';
import { INSTALL_KINDS } from './order.ts';

// Webhook configurations are in neither list, so they come late both ways: among the custom resources, and after their backend.
export const HELM3_FLAVOUR: HelmFlavour = {
  installKinds: INSTALL_KINDS,
  uninstallKinds: UNINSTALL_KINDS,
  waits: false,
  updatesCrdsOnInstall: false,
  crdsOnUpgrade: 'skipped',
};

export const helm3: DeliveryModel = {
  ...HELM_CLI,
  title: 'Helm 3',
  onDuplicate: 'install-fails',
  schedule: (assignment) => helmSchedule(HELM3_FLAVOUR, assignment),
  merging: () => 'client-side',
  flags: ['takeOwnership', 'force', 'forceReplace'],
  replacement: (_manifest, { forces }) => (forces ? forcedReplacement('--force') : undefined),
  createsHooks: () => true,
};
