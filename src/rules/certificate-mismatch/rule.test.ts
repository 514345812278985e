import { describe, expect, it } from 'vitest';
import { clientOnlyCertificate } from '../../../test/support/client-certificate.ts';
import { createCa, issueCertificate } from '../../../test/support/cluster/certificates.ts';
import { advice } from '../../../test/support/planning.ts';
import { ANSWERED, failed, findingsOf, lintFindingsOf, liveWebhook } from '../../../test/support/snapshots.ts';

const UNTRUSTED = 'tls: failed to verify certificate: x509: certificate signed by unknown authority';
const stranger = (names = ['hook.hook.svc']) => issueCertificate(createCa(), { names });

describe('certificate-mismatch', () => {
  it('blames the bundle when the Secret and the pods agree', () => {
    const hook = liveWebhook({ certificate: 'other-ca' });
    const probe = failed(UNTRUSTED, { served: [{ pod: 'hook-0', chain: hook.certificate.cert }] });
    const expected = [{ rule: 'certificate-mismatch', cause: 'wrong-bundle', severity: 'error' }];
    expect(findingsOf(hook.objects, { probe })).toMatchObject(expected);
    expect(findingsOf(hook.objects)).toMatchObject(expected);
    expect(lintFindingsOf(hook.objects)).toMatchObject(expected);
  });

  it('blames the pods when the bundle and the Secret agree, whether or not they could be asked', () => {
    const { objects } = liveWebhook();
    for (const served of [[{ pod: 'hook-0', chain: stranger().cert }], undefined]) {
      expect(findingsOf(objects, { probe: failed(UNTRUSTED, { served }) })).toMatchObject([{ cause: 'stale-served' }]);
    }
  });

  it('only warns about the Secret while calls pass', () => {
    const findings = findingsOf(liveWebhook({ certificate: 'other-ca' }).objects, { probe: ANSWERED });
    expect(findings).toMatchObject([{ cause: 'wrong-secret', severity: 'warning', active: false }]);
  });

  it('offers fix only where a Secret has the CA', () => {
    const foreign = findingsOf(liveWebhook({ certificate: 'other-ca' }).objects)[0];
    expect(foreign.remedy).not.toContain('webhook-doctor fix');
    const hook = liveWebhook();
    hook.webhook.clientConfig.caBundle = btoa(createCa().cert);
    expect(advice(hook.objects).offered).toEqual(['hook']);
    delete hook.secret.data['ca.crt'];
    expect(advice(hook.objects).offered).toEqual([]);
  });

  it('finds a certificate that is only for clients', async () => {
    const ca = createCa();
    const { objects } = liveWebhook({ ca, certificate: await clientOnlyCertificate(ca, ['hook.hook.svc']) });
    expect(findingsOf(objects)).toMatchObject([{ cause: 'unusable', severity: 'error' }]);
    expect(findingsOf(objects, { probe: ANSWERED })).toMatchObject([
      { severity: 'warning', message: expect.stringContaining('is not for servers') },
    ]);
  });

  it('finds a missing name, and takes a wildcard for one label', () => {
    expect(findingsOf(liveWebhook({ certificate: 'wrong-name' }).objects)).toMatchObject([{ cause: 'wrong-name' }]);
    const ca = createCa();
    expect(
      findingsOf(liveWebhook({ ca, certificate: issueCertificate(ca, { names: ['*.hook.svc'] }) }).objects),
    ).toEqual([]);
  });

  it('accepts the right CA at any place in the bundle', () => {
    const hook = liveWebhook();
    hook.webhook.clientConfig.caBundle = btoa(createCa().cert + hook.ca.cert);
    expect(findingsOf(hook.objects)).toEqual([]);
  });

  it('is silent on a mounted certificate that has nothing to do with serving', () => {
    expect(findingsOf(liveWebhook({ certificate: stranger(['database-client']) }).objects)).toEqual([]);
  });

  it('leaves a call that fails before TLS to the network', () => {
    const probe = failed('proxy error from 127.0.0.1:6443 while dialing 10.244.0.2:8443, code 502: 502 Bad Gateway');
    expect(findingsOf(liveWebhook({ certificate: 'other-ca' }).objects, { probe })).toMatchObject([
      { rule: 'backend-unreachable' },
    ]);
  });

  it('does not take a mounted signing CA for the serving certificate', () => {
    const ca = createCa('mesh');
    expect(findingsOf(liveWebhook({ ca, certificate: ca }).objects)).toEqual([]);
  });

  it('finds a self-signed certificate that has the name only as its common name', () => {
    const ca = createCa('hook.hook.svc');
    expect(findingsOf(liveWebhook({ ca, certificate: ca }).objects)).toMatchObject([{ cause: 'wrong-name' }]);
  });

  it('does not take the only readable certificate for the only one', () => {
    const ca = createCa();
    const hook = liveWebhook({ ca, certificate: issueCertificate(ca, { names: ['client'] }) });
    hook.workload.spec.template.spec.volumes.push({ name: 'serving', secret: { secretName: 'made-elsewhere' } });
    expect(lintFindingsOf(hook.objects)).toEqual([]);
  });

  it('lets only a CA sign, as Go does', () => {
    const earlier = { ...stranger(), name: 'hook.hook.svc' };
    const hook = liveWebhook({ ca: earlier, certificate: issueCertificate(earlier, { names: ['hook.hook.svc'] }) });
    expect(findingsOf(hook.objects, { probe: failed(UNTRUSTED) })).toMatchObject([{ cause: 'wrong-bundle' }]);
  });

  it('does not ask for a restart of pods that serve the Secret', () => {
    const hook = liveWebhook();
    const served = [{ pod: 'hook-0', chain: hook.certificate.cert }];
    expect(findingsOf(hook.objects, { probe: failed(UNTRUSTED, { served }) })).toMatchObject([
      { rule: 'certificate-mismatch', cause: 'intercepted', remedy: expect.stringContaining('NO_PROXY') },
    ]);
    const probe = failed('x509: certificate specifies an incompatible key usage');
    expect(findingsOf(hook.objects, { probe })).toMatchObject([{ cause: 'unusable' }]);
  });
});
