import fc from 'fast-check';
import { expect, it } from 'vitest';
import { base64, createCa } from '../../test/support/cluster/certificates.ts';
import { rule } from '../../test/support/cluster/fixtures.ts';
import { advice, plan } from '../../test/support/planning.ts';
import { annotate } from '../../test/support/releases.ts';
import { ANSWERED, failed, liveWebhook, without } from '../../test/support/snapshots.ts';

const STRANGER = base64(createCa().cert);
const TWISTS = {
  immutable: ({ secret }) => Object.assign(secret, { immutable: true }),
  keyless: ({ secret }) => Object.assign(secret, { privateKeyNames: [] }),
  injected: ({ configuration }) => annotate(configuration, { 'cert-manager.io/inject-ca-from': 'hook/serving' }),
  paused: ({ workload }) => Object.assign(workload.spec, { paused: true }),
  wrongBundle: ({ webhook }) => Object.assign(webhook.clientConfig, { caBundle: STRANGER }),
  emptyBundle: ({ webhook }) => Object.assign(webhook.clientConfig, { caBundle: undefined }),
  wrongPort: ({ webhook }) => Object.assign(webhook.clientConfig.service, { port: 1 }),
  onPods: ({ webhook }) => Object.assign(webhook, { rules: [rule(['pods'])], objectSelector: {} }),
};

it.each([
  ['immutable', 'is immutable'],
  ['keyless', "does not hold the certificate's key"],
  ['injected', 'Restore Certificate hook/serving'],
  ['paused', 'is paused'],
])("gives the planner's reason in place of an offer for an expired certificate: %s", (twist, reason) => {
  const hook = liveWebhook({ certificate: 'expired' });
  expect(advice(hook.objects).offered).toEqual(['hook']);
  TWISTS[twist](hook);
  expect(advice(hook.objects)).toMatchObject({ offered: [], remedies: expect.stringContaining(reason) });
});

it('names the kind where another configuration has the same name', () => {
  const hook = liveWebhook();
  const twin = { ...structuredClone(hook.configuration), kind: 'MutatingWebhookConfiguration' };
  TWISTS.wrongPort(hook);
  expect(advice([...hook.objects, twin]).offered).toEqual(['ValidatingWebhookConfiguration/hook']);
});

it('offers nothing for manifests', () => {
  const { objects } = liveWebhook({ certificate: 'expired' });
  expect(advice(objects, { origin: 'manifests' })).toMatchObject({
    offered: [],
    causes: ['certificate-expiry: expired'],
  });
});

it('offers fix NAME exactly when that would repair something', () => {
  const hooks = [undefined, 'expired', 'wrong-name', 'other-ca'].map((certificate) => {
    const { objects, secret, configuration, workload, webhook } = liveWebhook({ certificate });
    return { objects, secret, configuration, workload, webhook };
  });
  const probes = [undefined, ANSWERED, failed('x509: certificate signed by unknown authority'), failed('i/o timeout')];
  const seen = new Set();
  const scene = fc.tuple(
    fc.constantFrom(...hooks),
    fc.subarray(Object.keys(TWISTS), { maxLength: 3 }),
    fc.constantFrom([], [], ['Service'], ['Pod', 'EndpointSlice'], ['Service', 'Deployment', 'Pod']),
    fc.constantFrom(...probes),
  );
  fc.assert(
    fc.property(scene, ([original, twists, gone, probe]) => {
      const hook = structuredClone(original);
      for (const twist of twists) TWISTS[twist](hook);
      const objects = without(hook.objects, ...gone);
      const { actions } = plan(objects, { probe }, ['hook']);
      for (const action of actions) seen.add(action);
      expect(advice(objects, { probe }).offered.length > 0).toBe(actions.length > 0);
    }),
    { seed: 11, numRuns: 300 },
  );
  expect(seen.size).toBeGreaterThanOrEqual(5);
});
