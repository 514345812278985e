import { expect, it } from 'vitest';
import { readRefusal } from './dry-run.ts';

it.each([
  [403, 'admission webhook "a" denied the request: failed calling webhook "b": EOF', { kind: 'denied', webhook: 'a' }],
  [
    500,
    'Internal error occurred: failed calling webhook "b": admission webhook "a" denied the request',
    { kind: 'call-failed', webhook: 'b' },
  ],
  [403, 'pods "x" is forbidden: failed quota: compute: must specify limits.cpu', { kind: 'admitted' }],
  [403, 'pods "x" is forbidden: violates PodSecurity "restricted:latest"', { kind: 'refused' }],
  [403, 'pods is forbidden: User "u" cannot create resource "pods" in API group ""', { kind: 'forbidden' }],
  [400, 'admission webhook "a" does not support dry run', { kind: 'refused' }],
  [
    500,
    'conversion webhook for example.com/v2, Kind=Widget failed: Post "https://x": EOF',
    { kind: 'conversion-failed' },
  ],
  [504, 'Timeout: request did not complete within requested timeout', { kind: 'late' }],
])('reads %i %s', (status, message, expected) => {
  expect(readRefusal({ status, message })).toMatchObject(expected);
});
