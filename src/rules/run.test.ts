import { describe, expect, it } from 'vitest';
import { ANSWERED, failed, findingsOf, liveWebhook } from '../../test/support/snapshots.ts';
import { RULE_IDS, RULES } from './index.ts';
import { parseSuppression } from './suppression.ts';

const probe = failed('no service port 9443 found for service "hook"');

function broken() {
  const hook = liveWebhook({ certificate: 'expired' });
  hook.webhook.clientConfig.service.port = 9443;
  return hook;
}

describe('running the rules', () => {
  it('has every public rule once', () => {
    expect(RULES.map(({ id }) => id).sort()).toEqual([...new Set(RULE_IDS)].sort());
  });

  it('gives a callout one cause, with the same id in every run', () => {
    const [first, second] = [findingsOf(broken().objects, { probe }), findingsOf(broken().objects)];
    expect(first).toMatchObject([{ rule: 'port-mismatch', webhook: 'hook.example.com', id: second[0].id }]);
    expect(findingsOf(liveWebhook({ certificate: 'expired' }).objects)[0].id).not.toBe(first[0].id);
  });

  it.each([
    ['port-mismatch', 0],
    ['port-mismatch:hook', 0],
    ['port-mismatch:hook.example.com', 0],
    ['port-mismatch:ValidatingWebhookConfiguration/hook', 0],
    ['port-mismatch:MutatingWebhookConfiguration/hook', 1],
    ['port-mismatch:other', 1],
    ['wrong-backend', 1],
  ])('--ignore %s leaves %i, and lets no false cause in', (text, left) => {
    expect(findingsOf(broken().objects, { probe }, { ignore: [parseSuppression(text)] })).toHaveLength(left);
  });

  it('honours the annotation, and refuses a mistyped rule', () => {
    const hook = broken();
    hook.configuration.metadata.annotations = { 'webhook-doctor/ignore': 'slow-admission, port-mismatch' };
    expect(findingsOf(hook.objects)).toEqual([]);
    expect(() => parseSuppression('port-mismach')).toThrow('there is no rule "port-mismach"');
  });

  it("reports a provider's configuration only while it fails", () => {
    const hook = liveWebhook({ certificate: 'other-ca' });
    hook.configuration.metadata.labels = { 'addonmanager.kubernetes.io/mode': 'Reconcile' };
    expect(findingsOf(hook.objects, { probe: ANSWERED })).toEqual([]);
    expect(findingsOf(hook.objects)).toMatchObject([
      { active: true, remedy: expect.stringContaining('cloud provider') },
    ]);
  });
});
