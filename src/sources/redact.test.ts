import { expect, it } from 'vitest';
import { base64 } from '../../test/cluster/certificates.ts';
import { liveWebhook } from '../../test/snapshots.ts';
import { redactSecret } from './redact.ts';

it('names the keys of a Secret that held a private key, however often it is redacted', () => {
  const { secret, certificate } = liveWebhook();
  const { cert, key } = certificate;
  const data = { cert: base64(cert), pem: base64(key), both: base64(cert + key), 'tls.key': base64('a password') };
  const redacted = redactSecret({ ...secret, data });
  expect(redacted.privateKeyNames).toEqual(['pem', 'both']);
  expect(redactSecret(redacted)).toEqual(redacted);
});
