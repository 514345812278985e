import { expect, it } from 'vitest';
import { proxyFor } from './proxy.ts';

const HTTPS_PROXY = 'proxy.test:3128';

it.each([
  ['https://api.corp.test', '', true],
  ['https://api.corp.test', '*', false],
  ['https://api.corp.test', 'other.test, CORP.test', false],
  ['https://api.corp.test', '.corp.test', false],
  ['https://api.corp.test', '*.corp.test', false],
  ['https://corp.test', '.corp.test', true],
  ['https://evilcorp.test', 'corp.test', true],
  ['https://api.corp.test:6443', 'corp.test:6443', false],
  ['https://api.corp.test', 'corp.test:6443', true],
  ['https://192.0.2.7', '192.0.2.0/24', false],
  ['https://192.0.2.7', '192.0.2.0/30,192.0.2.0/99', true],
  ['https://192.0.2.7:6443', '192.0.2.7:6443', false],
  ['https://[2001:db8::1]', '2001:db8::/32', false],
  ['https://127.0.0.1:6443', '', false],
  ['https://localhost:6443', '', false],
  ['http://api.corp.test', '', false],
])('%s with NO_PROXY=%s is proxied: %s', (server, NO_PROXY, proxied) => {
  const proxy = proxyFor(new URL(server), undefined, { HTTPS_PROXY, NO_PROXY });
  expect(proxy?.href).toBe(proxied ? 'http://proxy.test:3128/' : undefined);
});

it("prefers the kubeconfig's proxy, whatever NO_PROXY says", () => {
  const proxy = proxyFor(new URL('https://localhost'), 'socks5://own.test:1080', { HTTPS_PROXY, NO_PROXY: '*' });
  expect(proxy?.host).toBe('own.test:1080');
});

it('does not quote a bad proxy, which may hold a password', () => {
  expect(() => proxyFor(new URL('https://a.test'), 'ftp://me:hunter2@b.test', {})).toThrow(/^(?!.*hunter2).*proxy-url/);
});
