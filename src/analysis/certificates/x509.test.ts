import { describe, expect, it } from 'vitest';
import { clientOnlyCertificate } from '../../../test/support/client-certificate.ts';
import { createCa, issueCertificate } from '../../../test/support/cluster/certificates.ts';
import { tlsSecret } from '../../../test/support/cluster/fixtures.ts';
import { liveWebhook, snapshotOf } from '../../../test/support/snapshots.ts';
import { calloutsOf } from '../../model/callout.ts';
import { servingSecretOf } from './serving-secret.ts';
import { parseCertificates, verifyChain } from './x509.ts';

const NAME = 'hook.hook.svc';
const ca = createCa();
const problemOf = ({ cert }, name = NAME, root = ca) =>
  verifyChain(parseCertificates(cert), parseCertificates(root.cert), name, Date.now()).problem;

describe('a serving chain', () => {
  it('must be meant for servers, or for any use', async () => {
    const forClients = await clientOnlyCertificate(ca, [NAME]);
    expect(problemOf(forClients)).toBe('wrong-usage');
    expect(problemOf(forClients, NAME, createCa())).toBe('untrusted');
    expect(problemOf(await clientOnlyCertificate(ca, [NAME], ['2.5.29.37.0']))).toBe('none');
    expect(problemOf(issueCertificate(ca, { names: [NAME] }))).toBe('none');
  });

  it('has the name of a URL that ends in a dot', () => {
    expect(problemOf(issueCertificate(ca, { names: ['hook.example.com'] }), 'hook.example.com.')).toBe('none');
  });

  it("is not taken from a client's Secret that has the same name", async () => {
    const hook = liveWebhook({ ca });
    for (const { volumes } of [hook.pod.spec, hook.workload.spec.template.spec]) {
      volumes.unshift({ name: 'client', secret: { secretName: 'client' } });
    }
    const client = tlsSecret('client', 'hook', await clientOnlyCertificate(ca, [NAME]), ca);
    const snapshot = snapshotOf([...hook.objects, client]);
    expect(servingSecretOf(snapshot, calloutsOf(snapshot)[0]).secret.metadata.name).toBe('hook-tls');
  });
});
