import { describe, expect, it } from 'vitest';
import { createCa, issueCertificate } from '../../../test/support/cluster/certificates.ts';
import { ANSWERED, DAY_MS, failed, findingsOf, liveWebhook, snapshotOf } from '../../../test/support/snapshots.ts';
import { runRules } from '../run.ts';

const EXPIRED = 'x509: certificate has expired or is not yet valid';

function expiringIn(days) {
  const ca = createCa();
  const notAfter = new Date(Date.now() + days * DAY_MS);
  return liveWebhook({ ca, certificate: issueCertificate(ca, { names: ['hook.hook.svc'], notAfter }) });
}

const issuedBy = (status) => ({
  apiVersion: 'cert-manager.io/v1',
  kind: 'Certificate',
  metadata: { name: 'serving', namespace: 'hook' },
  spec: { secretName: 'hook-tls' },
  status: { conditions: [{ type: 'Ready', status, message: 'Issuer not found' }] },
});

describe('certificate-expiry', () => {
  it.each(['expired', 'not-yet-valid'] as const)('is an error when the certificate is %s', (certificate) => {
    expect(findingsOf(liveWebhook({ certificate }).objects)).toMatchObject([
      { rule: 'certificate-expiry', cause: certificate, severity: 'error', active: true },
    ]);
  });

  it('asks for a restart when only the served copy has expired', () => {
    expect(findingsOf(liveWebhook().objects, { probe: failed(EXPIRED) })).toMatchObject([{ cause: 'stale-served' }]);
  });

  it("goes by the API server's error when Secrets cannot be read", () => {
    const findings = findingsOf(liveWebhook().objects, { probe: failed(EXPIRED), forbidden: ['Secret'] });
    expect(findings).toMatchObject([{ cause: 'expired', severity: 'error' }]);
  });

  it('does not call it an outage while calls pass', () => {
    expect(findingsOf(liveWebhook({ certificate: 'expired' }).objects, { probe: ANSWERED })).toMatchObject([
      { active: false },
    ]);
  });

  it('warns in the last 30 days, unless a working renewer is there', () => {
    expect(findingsOf(expiringIn(31).objects)).toEqual([]);
    const { objects } = expiringIn(5);
    expect(findingsOf(objects)).toMatchObject([{ cause: 'near-expiry', severity: 'warning' }]);
    expect(findingsOf([...objects, issuedBy('True')])).toEqual([]);
    expect(findingsOf([...objects, issuedBy('False')])[0].remedy).toContain('Issuer not found');
  });

  it('takes a controller that writes the Secret for a renewer, but not Helm', () => {
    const { objects, secret } = expiringIn(5);
    secret.metadata.managedFields = [{ manager: 'helm', fieldsV1: { 'f:data': {} } }];
    expect(findingsOf(objects)).toHaveLength(1);
    secret.metadata.managedFields.push({ manager: 'rotator', fieldsV1: { 'f:data': {} } });
    expect(findingsOf(objects)).toEqual([]);
  });

  it('is silent on an expired certificate beside the valid CA in the bundle', () => {
    const hook = liveWebhook();
    hook.webhook.clientConfig.caBundle = btoa(liveWebhook({ certificate: 'expired' }).certificate.cert + hook.ca.cert);
    expect(findingsOf(hook.objects)).toEqual([]);
  });

  it('reads the serving certificate, not a CA beside it that has the same names', () => {
    const hook = liveWebhook({ ca: createCa('own', { names: ['hook.hook.svc'] }), certificate: 'expired' });
    hook.secret.data = { 'ca.crt': btoa(hook.ca.cert), 'tls.crt': btoa(hook.certificate.cert) };
    expect(findingsOf(hook.objects, { probe: failed(EXPIRED) })).toMatchObject([{ cause: 'expired' }]);
  });

  it("does not take an intermediate CA with the Service's name for the serving certificate", () => {
    const hook = liveWebhook();
    const notAfter = new Date(Date.now() + DAY_MS);
    const intermediate = createCa('mesh', { names: ['hook.hook.svc'], notAfter }, hook.ca);
    hook.secret.data = { 'ca-cert.pem': btoa(intermediate.cert), 'root-cert.pem': btoa(hook.ca.cert) };
    expect(findingsOf(hook.objects)).toEqual([]);
  });

  it('suspects the clock when the pods were seen to serve a current certificate', () => {
    const hook = liveWebhook();
    const probe = failed(EXPIRED, { served: [{ pod: 'hook-0', chain: hook.certificate.cert }] });
    expect(findingsOf(hook.objects, { probe })).toMatchObject([{ rule: 'certificate-expiry', cause: 'clock' }]);
  });

  it('cannot tell who writes a Secret from a dump without managed fields', () => {
    const { findings, unknown } = runRules(snapshotOf(expiringIn(5).objects, { origin: 'dump' }));
    expect(findings.filter(({ rule }) => rule === 'certificate-expiry')).toEqual([]);
    expect(unknown).toContainEqual(expect.objectContaining({ why: expect.stringContaining('--show-managed-fields') }));
  });
});
