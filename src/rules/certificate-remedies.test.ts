import { describe, expect, it } from 'vitest';
import { plan } from '../../test/support/planning.ts';
import { findingsOf, liveWebhook } from '../../test/support/snapshots.ts';

function backend(options = {}) {
  const hook = liveWebhook(options);
  for (const { spec } of [hook.pod, hook.workload.spec.template]) spec.containers[0].image = 'example.com/rotor:v1';
  return hook;
}

describe('a backend that renews its own certificate', () => {
  it.each([
    ['rotor', true],
    ['operator', false],
  ])('is told by the writer of its Secret: %s', (manager, isOwn) => {
    const { objects, secret } = backend({ certificate: 'expired' });
    secret.metadata.managedFields = [{ manager, fieldsV1: { 'f:data': {} } }];
    const { actions, remedies } = plan(objects, {}, ['hook']);
    expect(actions).toEqual([]);
    for (const text of [remedies, findingsOf(objects)[0].remedy])
      expect(/kubectl logs.*rollout restart/s.test(text)).toBe(isOwn);
  });

  it('keeps the bundle that it writes, even in a configuration that it created', () => {
    const { objects, configuration, webhook } = backend();
    webhook.clientConfig.caBundle = liveWebhook().caBundle;
    expect(plan(objects).actions).toEqual(['set-ca-bundle']);
    const entry = { [`k:${JSON.stringify({ name: webhook.name })}`]: { 'f:clientConfig': { 'f:caBundle': {} } } };
    configuration.metadata.managedFields = [{ manager: 'rotor', fieldsV1: { 'f:webhooks': entry } }];
    expect(plan(objects).actions).toEqual([]);
    expect(findingsOf(objects)[0].remedy).toContain('renews its own certificate');
  });
});
