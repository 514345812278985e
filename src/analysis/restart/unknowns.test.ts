import { expect, it } from 'vitest';
import { rule } from '../../../test/support/cluster/fixtures.ts';
import { liveWebhook, snapshotOf } from '../../../test/support/snapshots.ts';
import { whyInfrastructureUnread } from './unknowns.ts';

it.each([
  [rule(['pods']), true],
  [rule(['pods/binding']), true],
  [rule(['serviceaccounts/*']), true],
  [rule(['pods'], ['DELETE']), false],
  [rule(['*'], ['*'], ['example.com']), false],
])('says whether unread DaemonSets matter to a webhook on %j', (covered, matters) => {
  const snapshot = snapshotOf(liveWebhook({ rules: [covered] }).objects, { forbidden: ['DaemonSet'] });
  expect(whyInfrastructureUnread(snapshot)).toBe(matters ? 'no permission to read DaemonSet' : undefined);
});
