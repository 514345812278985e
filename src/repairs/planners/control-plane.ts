import { isAdmission } from '../../model/callout.ts';
import { hasMatchConditions } from '../../model/kube-version.ts';
import { controlPlaneExemption } from '../../restart/exemption.ts';
import { type Repair, repairOf } from '../repair.ts';
import { exempting } from './deadlock.ts';
import type { Planner } from './planner.ts';

// These make the webhook answer again with one write, which needs no controller.
const INSTANT: Repair['action'][] = ['set-ca-bundle', 'repoint'];

export const planControlPlane: Planner = (faults, { snapshot, planned }) => {
  const cured = new Set(planned.filter(({ action }) => INSTANT.includes(action)).flatMap(({ callouts }) => callouts));
  return faults.flatMap((fault) => {
    const { finding, callout } = fault;
    // One that is not blocking now is an error only if its backend could never come back.
    const isDue = finding.active || (fault.named && finding.severity === 'error');
    if (finding.rule !== 'blocks-control-plane' || !isDue || !callout || !isAdmission(callout)) return [];
    const exemption = cured.has(callout.id) ? undefined : controlPlaneExemption(snapshot, callout);
    if (!exemption) return [];
    const partial = hasMatchConditions(snapshot.data.kubeVersion)
      ? []
      : ['Before Kubernetes 1.28, only a change to its rules can leave out Nodes.'];
    return repairOf([fault], {
      action: 'exclude-control-plane',
      summary: `Take the control plane out of the way of ${callout.name}`,
      notes: [`It exempts ${exemption.covers}. ${exemption.openTo}`, ...partial],
      // The webhook itself stays down.
      callouts: [],
      steps: exempting(snapshot, [exemption]),
    });
  });
};
