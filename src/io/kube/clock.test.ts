import { expect, it } from 'vitest';
import { mockApiServer } from '../../../test/support/cluster/mock-servers.ts';
import { ClusterClock } from './clock.ts';
import { connect } from './connect.ts';

const NOON = Date.parse('2026-01-01T12:00:00Z');
const MINUTE_MS = 60_000;

function clockAfter(aheadMs: number, path = '/version', date = new Date(NOON).toUTCString()) {
  const clock = new ClusterClock();
  clock.note(path, date, NOON + aheadMs + 400, NOON + aheadMs + 450);
  return clock;
}

it('leaves a clock that is right as it is, although the header has whole seconds', () => {
  expect(clockAfter(0).toLocal(NOON)).toBe(NOON);
});

it.each([
  [11 * MINUTE_MS, /11 minutes ahead of/],
  [-180 * MINUTE_MS, /3 hours behind/],
])('corrects one that is %i ms ahead to within a second, and says so', (aheadMs, words) => {
  const clock = clockAfter(aheadMs);
  expect(Math.abs(clock.toLocal(NOON) - NOON - aheadMs)).toBeLessThan(1000);
  expect(clock.difference).toMatch(words);
});

it('says nothing of a few seconds', () => {
  expect(clockAfter(5000).difference).toBeUndefined();
});

it('follows a clock that is set right later', () => {
  const clock = clockAfter(11 * MINUTE_MS);
  clock.note('/version', new Date(NOON).toUTCString(), NOON, NOON + 50);
  expect(clock.difference).toBeUndefined();
});

it.each([
  ['a pod', '/api/v1/namespaces/a/services/https:a:443/proxy/version', undefined],
  ['an aggregated API', '/apis/metrics.k8s.io/v1beta1', undefined],
  ['a header that is no date', '/version', 'soon'],
])('takes no time from %s', (_, path, date) => {
  expect(clockAfter(11 * MINUTE_MS, path, date).toLocal(NOON)).toBe(NOON);
});

it.each([false, true])("is set by the server's answer (HTTP/2: %s)", async (http2) => {
  const date = new Date(NOON).toUTCString();
  const { kubeconfig } = await mockApiServer(({ reply }) => reply(200, { gitVersion: 'v1.34.0' }, { date }), { http2 });
  const client = connect({ kubeconfig }, {});
  await client.serverVersion();
  expect(Math.abs(client.clock.now() - NOON)).toBeLessThan(MINUTE_MS);
});
