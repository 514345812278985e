import { expect, it } from 'vitest';
import { base64 } from '../../../test/support/cluster/certificates.ts';
import { liveWebhook } from '../../../test/support/snapshots.ts';
import { managersOf } from '../../analysis/ownership/writers.ts';
import { redactSecret } from './redact.ts';
import { trimmed } from './trim.ts';

it('names the keys of a Secret that held a private key, however often it is redacted', () => {
  const { secret, certificate } = liveWebhook();
  const { cert, key } = certificate;
  const data = { cert: base64(cert), pem: base64(key), both: base64(cert + key), 'tls.key': base64('a password') };
  const redacted = redactSecret({ ...secret, data });
  expect(redacted.privateKeyNames).toEqual(['pem', 'both']);
  expect(redactSecret(redacted)).toEqual(redacted);
});

it('keeps who wrote each key of a live Secret, by which a planner tells whether a new certificate would last', () => {
  const { secret } = liveWebhook();
  secret.metadata.managedFields = [{ manager: 'argocd-controller', fieldsV1: { 'f:data': { 'f:tls.crt': {} } } }];
  expect(managersOf(trimmed(secret), 'f:data', 'f:tls.crt')).toEqual(['argocd-controller']);
});
