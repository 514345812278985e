import { expect, it } from 'vitest';
import { podObject, rule } from '../../test/support/cluster/fixtures.ts';
import { liveWebhook, snapshotOf } from '../../test/support/snapshots.ts';
import { matchWebhook } from '../analysis/admission/match.ts';
import { requestFor } from '../analysis/admission/request.ts';
import { webhooksOf } from '../model/callout.ts';
import { temporaryCondition, temporaryExemptionForRollout } from './temporary-exemption.ts';

it.each([4, 47, 52, 57, 58, 63])('lets through the new pods of a workload whose name has %i characters', (length) => {
  const name = 'a'.repeat(length);
  const hook = liveWebhook({ rules: [rule(['pods'])] });
  hook.workload.metadata.name = name;
  const snapshot = snapshotOf(hook.objects);
  const matchConditions = [temporaryCondition(snapshot, [temporaryExemptionForRollout(snapshot, hook.workload, [])])];
  const user = { username: 'system:serviceaccount:kube-system:replicaset-controller', groups: [] };
  const verdictOn = (deployment) => {
    const pod = podObject(`${`${deployment}-5d8f7b9c64-`.slice(0, 58)}x7k2p`, 'hook');
    const request = requestFor(pod, 'CREATE', snapshot, { user });
    return matchWebhook({ ...webhooksOf(snapshot)[0].webhook, matchConditions }, request, snapshot).verdict;
  };
  expect(verdictOn(name)).toBe('skipped');
  expect(verdictOn(`${name.slice(0, 50)}-other`)).toBe('called');
});
