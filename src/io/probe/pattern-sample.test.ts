import { RE2JS } from 're2js';
import { expect, it } from 'vitest';
import { textMatching } from './pattern-sample.ts';

it.each([
  ['^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$', 0],
  ['^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$', 0],
  ['^(?:[01]\\d|2[0-3]):[0-5]\\d$', 0],
  ['^$|^ami-[0-9a-f]{8,17}$', 1],
  ['(?i)^(?P<scheme>oci|s3)://[^/\\s]+/.+$', 0],
  ['^\\p{Lu}[[:digit:]]{2}\\Q.*\\E\\x41[\\]x]$', 0],
  ['^sha256:[a-f0-9]{64}$', 0],
  ['^[A-Z]+-[0-9]+$', 20],
  ['^/.*?$', 5],
])('makes a text for %s', (pattern, least) => {
  const text = textMatching(pattern, [], least, 100)!;
  expect(text.length).toBeGreaterThanOrEqual(Math.max(least, 1));
  expect(RE2JS.compile(pattern).matcher(text).find()).toBe(true);
});

it('prefers a given text that fits', () => {
  expect(textMatching('^\\d+s$', ['probe', '1s'], 0, 10)).toBe('1s');
});

it.each(['(', '^a{5}$', 'a^b', '^((a{30}){30})$'])('gives up on %s within four characters', (pattern) => {
  expect(textMatching(pattern, [], 0, 4)).toBeUndefined();
});
