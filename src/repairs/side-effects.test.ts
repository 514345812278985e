import { describe, expect, it } from 'vitest';
import { rule } from '../../test/support/cluster/fixtures.ts';
import { liveWebhook, snapshotOf } from '../../test/support/snapshots.ts';
import { remedyText } from '../model/remedy.ts';
import { runRules } from '../rules/run.ts';
import { faultsIn } from './faults.ts';
import { harmfulAmong } from './foresight.ts';
import { planRepairs, withoutHarmful } from './plan.ts';
import { repairOf } from './repair.ts';
import { withoutSideEffects } from './side-effects.ts';
import { deleting, updating } from './step.ts';

describe('the search for harmful edits', () => {
  const ref = (name: string) => ({ group: '', kind: 'ConfigMap', name });
  function search(size: number, faultOf: (edit: string) => string | undefined) {
    let trials = 0;
    const all = Array.from({ length: size }, (_, index) => String(index));
    const { result, withheld } = withoutSideEffects((allows) => {
      trials++;
      const made = all.filter(allows);
      const faults = made.flatMap((edit) => faultOf(edit) ?? []).map((id): any => ({ id, object: ref(id) }));
      return { edits: new Map(made.map((edit) => [edit, ref(edit)])), faults };
    });
    expect(result.faults).toEqual([]);
    return { trials, withheld: [...withheld.keys()] };
  }

  it('takes one trial where there is none', () => {
    expect(search(1000, () => undefined)).toEqual({ trials: 1, withheld: [] });
  });

  it('finds any number whose fault is on their own object at once', () => {
    const { trials, withheld } = search(1000, (edit) => (Number(edit) % 2 ? edit : undefined));
    expect([trials, withheld.length]).toEqual([3, 500]);
  });

  it('finds one whose fault is on an innocent object', () => {
    expect(search(1000, (edit) => (edit === '617' ? '3' : undefined)).withheld).toEqual(['617']);
  });

  it('gives up on all of them before it takes long', () => {
    expect(search(1000, (edit) => `other than ${edit}`).trials).toBeLessThan(70);
  });
});

describe('a repair that brings a finding', () => {
  it('is refused with that finding, and the others are kept', () => {
    const [healthy, blocked] = [liveWebhook({ name: 'a' }), liveWebhook({ name: 'b', rules: [rule(['pods'])] })];
    healthy.webhook.namespaceSelector = { matchLabels: { checked: 'true' } };
    const snapshot = snapshotOf([...healthy.objects, ...blocked.objects]);
    const faults = faultsIn(snapshot, runRules(snapshot), ['b']);
    const { repairs } = planRepairs(snapshot, faults, (): any => undefined);
    expect(repairs.map(({ action }) => action)).toEqual(['exempt-pods']);

    const harmful = repairOf(faults, {
      action: 'delete-orphan',
      summary: 'Delete',
      steps: [deleting(healthy.service)],
    });
    const harms = harmfulAmong(snapshot, [...repairs, harmful]);
    const plan = withoutHarmful({ repairs: [...repairs, harmful], refusals: [] }, faults, (each) => harms.get(each));
    expect(plan.repairs).toEqual(repairs);
    expect(remedyText(plan.refusals[0]!.remedy)).toMatch(/would cause [a-z-]+ on a\.example\.com/);
  });

  it('is not one that only uncovers the next fault of a failing webhook', () => {
    const { objects, configuration, webhook } = liveWebhook();
    webhook.clientConfig.caBundle = 'Cg==';
    const right = structuredClone(configuration);
    webhook.clientConfig.service.port = 444;
    const repair = repairOf([], { action: 'repoint', summary: 'Repoint', steps: [updating(configuration, right)] });
    expect(harmfulAmong(snapshotOf(objects), [repair]).size).toBe(0);
  });
});
