import { describe, expect, it } from 'vitest';
import { rule } from '../../../test/support/cluster/fixtures.ts';
import { ANSWERED, findingsOf, liveWebhook, snapshotOf } from '../../../test/support/snapshots.ts';
import { runRules } from '../run.ts';

function slow(name, type, webhook = {}) {
  return liveWebhook({
    name,
    type,
    rules: [rule(['configmaps'])],
    webhook: { failurePolicy: 'Ignore', timeoutSeconds: 20, ...webhook },
  }).objects;
}

const verdicts = (...hooks) =>
  runRules(snapshotOf(hooks.flat()))
    .findings.filter(({ rule }) => rule === 'slow-admission')
    .map(({ severity }) => severity);

describe('slow-admission', () => {
  it('warns once when fail-open timeouts pass the deadline', () => {
    expect(findingsOf([...slow('a', 'mutating'), ...slow('b', 'mutating')])).toMatchObject([
      { rule: 'slow-admission', message: expect.stringContaining('40 s') },
    ]);
    expect(verdicts(slow('a', 'mutating'), slow('b', 'validating'))).toEqual(['warning']);
  });

  it('only advises where a timeout would end the request anyway', () => {
    expect(verdicts(slow('a', 'mutating', { failurePolicy: 'Fail' }), slow('b', 'validating'))).toEqual(['info']);
  });

  it('is silent on one legal timeout, on validating webhooks side by side, and on those that never meet', () => {
    const only = (team) => ({ objectSelector: { matchLabels: { team } } });
    expect(verdicts(slow('a', 'mutating', { timeoutSeconds: 30 }))).toEqual([]);
    expect(verdicts(slow('a', 'validating'), slow('b', 'validating'))).toEqual([]);
    expect(verdicts(slow('a', 'mutating'), slow('b', 'mutating', { rules: [rule(['secrets'])] }))).toEqual([]);
    expect(verdicts(slow('a', 'mutating', only('red')), slow('b', 'mutating', only('blue')))).toEqual([]);
  });

  it('warns on a measured call near the timeout', () => {
    const { objects } = liveWebhook({ webhook: { timeoutSeconds: 5 } });
    expect(findingsOf(objects, { probe: { ...ANSWERED, latencyMs: 4000 } })).toMatchObject([
      { cause: 'latency', severity: 'warning' },
    ]);
    expect(findingsOf(objects, { probe: { ...ANSWERED, latencyMs: 1000 } })).toEqual([]);
  });
});
