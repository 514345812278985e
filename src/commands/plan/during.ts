import { describeIntercepts } from '../../analysis/admission/intercepts.ts';
import { outagesDuring, type Trouble } from '../../analysis/delivery/outages.ts';
import { startsHookTask, type Transition } from '../../analysis/delivery/transition.ts';
import { formatObject, keyOf } from '../../model/objects.ts';
import { listSome } from '../../model/phrases.ts';
import type { Snapshot } from '../../model/snapshot.ts';

const SPANS: Record<Trouble, string> = {
  unborn: 'until its backend is applied and ready',
  starting: 'until its new pods are ready',
  outdated: 'until the old pods, which may lack its path, are replaced',
  removed: 'from when its backend is deleted until it is deleted too',
};

/** What other clients of the cluster will find failing for a while. */
export function interruptionsDuring(transition: Transition, snapshot: Snapshot): string[] {
  const temporary = outagesDuring(transition, snapshot).filter(
    // What stays broken is a finding.
    ({ callout, trouble }) => trouble !== 'removed' || !transition.after.has(keyOf(callout.source)),
  );
  const lines = new Map<string, { lead: string; requests: Set<string> }>();
  for (const { callout, trouble, stopping } of temporary) {
    const why = stopping[0] ? `, as the rollout of ${formatObject(stopping[0])} may stop its last pod` : '';
    const lead = `Meanwhile ${formatObject(callout.source)} fails, ${SPANS[trouble]}${why}`;
    const line = lines.get(keyOf(callout.source)) ?? { lead, requests: new Set() };
    for (const request of describeIntercepts(callout)) line.requests.add(request);
    lines.set(keyOf(callout.source), line);
  }
  return [...lines.values()].flatMap(({ lead, requests }) => {
    const [first] = requests;
    return first ? [`${lead}: ${first}${requests.size > 1 ? `, and ${requests.size - 1} more` : ''}.`] : [];
  });
}

/** A hook that is deleted after its run is no change, so this is where it shows. */
export function hooksRunDuring({ writes }: Transition): string[] {
  const tasks = writes.filter((write) => startsHookTask(write) && write.verb === 'CREATE');
  const names = tasks.map(({ object, stage = '' }) => `${formatObject(object)} (${stage.replace(/ hook$/, '')})`);
  return names.length > 0 ? [`Hooks that run, and are taken to succeed: ${listSome(names, 5)}.`] : [];
}
