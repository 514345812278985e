import { InvalidArgumentError } from 'commander';

const UNIT_MS: Record<string, number> = { ms: 1, s: 1000, m: 60_000, h: 3_600_000 };
// Longer delays overflow Node's timers, which then fire at once.
const MAX_MS = 2 ** 31 - 1;

/** Milliseconds from a duration as kubectl takes it: `90s`, `1m30s`, or a bare number of seconds. */
export function parseDuration(text: string): number {
  const spelled = /^\d+$/.test(text) ? `${text}s` : text;
  const parts = [...spelled.matchAll(/(\d+(?:\.\d+)?)(ms|s|m|h)/gy)];
  if (parts.length === 0 || parts.map(([part]) => part).join('') !== spelled) {
    throw new InvalidArgumentError('Expected a duration such as 30s, 2m or 1h30m.');
  }
  const total = parts.reduce((sum, [, amount, unit = '']) => sum + Number(amount) * (UNIT_MS[unit] ?? 0), 0);
  return Math.min(Math.round(total), MAX_MS);
}
