import { expect, it } from 'vitest';
import { readProxyResponse } from './service-proxy.ts';

const refusal = (message: string) => JSON.stringify({ kind: 'Status', reason: 'Some', message });

it.each([
  [200, '{"response":{"allowed":false}}', { state: 'answered' }],
  [200, 'ok', { state: 'failed', error: 'the answer is no AdmissionReview' }],
  [500, 'panic: token=abc', { state: 'failed', error: 'the backend answered HTTP 500' }],
  [
    503,
    refusal('no endpoints available for service "a"'),
    { state: 'failed', error: 'no endpoints available for service "a"' },
  ],
  [500, refusal('failed calling webhook "wildcard": EOF'), { state: 'unavailable' }],
  [503, refusal('error trying to reach service: remote error: tls: certificate required'), { state: 'unavailable' }],
  [401, '', { state: 'unavailable' }],
])('reads %i %s', (status, text, expected) => {
  expect(readProxyResponse({ status, text, elapsedMs: 1 })).toMatchObject(expected);
});
