import { describe, expect, it } from 'vitest';
import { failed, findingsOf, lintFindingsOf, liveWebhook } from '../../../test/support/snapshots.ts';

describe('port-mismatch', () => {
  it("fires when the callout names the pod's port instead of the Service's", () => {
    const hook = liveWebhook();
    hook.webhook.clientConfig.service.port = 8443;
    expect(findingsOf(hook.objects)).toMatchObject([
      { rule: 'port-mismatch', cause: 'no-service-port', severity: 'error', active: true },
    ]);
    expect(lintFindingsOf(hook.objects)).toMatchObject([{ rule: 'port-mismatch', severity: 'error', active: false }]);
  });

  it('takes 443 where no port is named, and only over TCP', () => {
    const hook = liveWebhook();
    delete hook.webhook.clientConfig.service.port;
    expect(findingsOf(hook.objects)).toEqual([]);
    hook.service.spec.ports[0].protocol = 'UDP';
    expect(findingsOf(hook.objects)).toMatchObject([{ rule: 'port-mismatch' }]);
  });

  it('fires on a target port name that no pod has, and not on one that they have', () => {
    const hook = liveWebhook();
    hook.service.spec.ports[0].targetPort = 'https';
    expect(lintFindingsOf(hook.objects)).toEqual([]);
    hook.service.spec.ports[0].targetPort = 'webhook';
    hook.slice.ports = [];
    expect(findingsOf(hook.objects)).toMatchObject([
      { cause: 'unresolved-target-port', evidence: ['the pods declare "https" (8443)'] },
    ]);
  });

  it("goes by the API server's error when the Service cannot be read", () => {
    const probe = failed('no service port 9443 found for service "hook"');
    expect(findingsOf(liveWebhook().objects, { probe, forbidden: ['Service'] })).toMatchObject([
      { rule: 'port-mismatch' },
    ]);
  });

  it('is silent on an undeclared numeric port and on an ExternalName Service', () => {
    expect(lintFindingsOf(liveWebhook({ container: { ports: [] } }).objects)).toEqual([]);
    const external = liveWebhook();
    external.service.spec = { type: 'ExternalName', externalName: 'hook.example.com' };
    expect(findingsOf(external.objects)).toEqual([]);
  });
});
