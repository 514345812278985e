import { isWide } from '../../analysis/restart/exemption.ts';
import { commandLine } from '../../model/remedy.ts';
import { factsOf } from '../../rules/causes.ts';
import { traitsOf } from '../actions.ts';
import { type Proposal, refuse, repairOf } from '../repair.ts';
import { exempting, WIDE_NOTE } from './deadlock.ts';
import type { Planner } from './planner.ts';

export const planControlPlane: Planner = (faults, { snapshot, planned }) => {
  const cured = new Set(planned.filter((one) => traitsOf(one).isInstant).flatMap(({ callouts }) => callouts));
  return faults.flatMap((fault): Proposal[] => {
    const { finding, named } = fault;
    const { exemption, needsRules } = factsOf(finding, 'blocks-control-plane') ?? {};
    // One that is not blocking now is an error only if its backend could never come back.
    const isDue = finding.active || (named && finding.severity === 'error');
    if (!exemption || !isDue || cured.has(exemption.callout)) return [];
    const effect = `It exempts ${exemption.covers}. ${exemption.openTo}`;
    if (isWide(exemption) && !named)
      return refuse(
        [fault],
        `The repair is a lasting exemption. ${effect} So it is added only by name:`,
        commandLine('webhook-doctor', 'fix', exemption.configuration.name),
      );
    return [
      repairOf([fault], {
        action: 'exclude-control-plane',
        summary: `Take the control plane out of the way of ${exemption.webhook}`,
        notes: [
          effect,
          ...(isWide(exemption) ? [WIDE_NOTE] : []),
          ...(needsRules ? ['Before Kubernetes 1.28, only a change to its rules can leave out Nodes.'] : []),
        ],
        // The webhook itself stays down.
        callouts: [],
        steps: exempting(snapshot, [exemption]),
      }),
    ];
  });
};
