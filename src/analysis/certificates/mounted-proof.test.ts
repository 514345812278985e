import { expect, it } from 'vitest';
import { liveWebhook, snapshotOf } from '../../../test/support/snapshots.ts';
import { calloutsOf } from '../../model/callout.ts';
import { mountsValidCertificate } from './mounted-proof.ts';

it.each([
  ['2020-01-01T00:00:00Z', false, true],
  ['2999-01-01T00:00:00Z', false, false],
  ['2020-01-01T00:00:00Z', true, false],
])('a Secret written at %s, with a foreign bundle: %s', (time, isForeign, expected) => {
  const { objects, secret, pod, configuration } = liveWebhook();
  secret.metadata.managedFields = [{ manager: 'helm', time }];
  pod.metadata.creationTimestamp = '2021-01-01T00:00:00Z';
  if (isForeign) configuration.webhooks[0].clientConfig.caBundle = liveWebhook().caBundle;
  const snapshot = snapshotOf(objects);
  expect(mountsValidCertificate(snapshot, calloutsOf(snapshot)[0]!)).toBe(expected);
});
