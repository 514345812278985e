import { formatObject } from '../../model/objects.ts';
import { commandLine, kubectlOn } from '../../model/remedy.ts';
import { factsOf } from '../../rules/causes.ts';
import { type Proposal, refuse, repairOf } from '../repair.ts';
import { deleting } from '../step.ts';
import type { Planner } from './planner.ts';

const LOSSES: Record<string, string[]> = {
  Job: ['Its pods and their logs go with it.'],
  ServiceAccount: ['Its tokens stop working, and undo cannot revive them.'],
};

export const planHooks: Planner = (faults, { snapshot }) =>
  faults.flatMap((fault): Proposal[] => {
    const facts = factsOf(fault.finding, 'hook-leftover');
    const object = snapshot.find(fault.finding.object);
    if (!facts || !object) return [];
    const { isDeletable, objections } = facts;
    if (!isDeletable)
      return refuse(
        [fault],
        `A ${object.kind} is never deleted for you, since it may hold data or be in use. Once you are sure that nothing needs it:`,
        kubectlOn('delete', fault.finding.object),
      );
    if (objections.length > 0 && !fault.named)
      return refuse(
        [fault],
        ...objections,
        'So it is deleted only by name, best just before Helm runs again:',
        commandLine('webhook-doctor', 'fix', `${object.kind}/${object.metadata.name}`),
      );
    return [
      repairOf([fault], {
        action: 'delete-hook',
        summary: `Delete the leftover hook ${formatObject(object)}`,
        notes: [
          ...objections,
          ...(LOSSES[object.kind] ?? []),
          'To keep it from coming back, add before-hook-creation to its helm.sh/hook-delete-policy in the chart.',
        ],
        steps: [deleting(object)],
      }),
    ];
  });
