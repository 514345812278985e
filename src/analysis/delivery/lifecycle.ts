import { cached } from '../../model/groups.ts';
import { perSnapshot, type Snapshot } from '../../model/snapshot.ts';
import { contestedByManifests } from './contested.ts';
import type { Delivery } from './delivery.ts';
import { modelOf } from './models.ts';
import { type Scenario, simulate } from './simulate.ts';
import type { Transition } from './transition.ts';

function wholeLife({ tool, settings, render: { manifests } }: Delivery, snapshot: Snapshot): Transition[] {
  const model = modelOf(tool);
  const install = simulate({ model, operation: 'install', next: manifests, settings });
  const installed: Omit<Scenario, 'operation'> = {
    model,
    before: install.after,
    previous: manifests,
    settings: { ...settings, prune: true },
    contested: (update) => contestedByManifests(snapshot, update),
  };
  return [
    install,
    simulate({ ...installed, operation: 'upgrade', next: manifests }),
    simulate({ ...installed, operation: 'uninstall' }),
  ];
}

const simulated = perSnapshot(() => new WeakMap<Delivery, Transition[]>());

/** What the rules examine: the planned change, or else an install, an upgrade that changes nothing, and an uninstall. */
export function transitionsOf(delivery: Delivery, snapshot: Snapshot): Transition[] {
  if (delivery.plan) return [delivery.plan.transition];
  return cached(simulated(snapshot), delivery, () => wholeLife(delivery, snapshot));
}
