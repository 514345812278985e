import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { scratchFolder } from './cluster/scratch.ts';

/** The environment in which the product's clock is so far ahead. */
export function clockAhead(milliseconds: number): Record<string, string> {
  const file = join(scratchFolder(), 'clock.cjs');
  const script = `
    const { now } = Date;
    Date.now = () => now() + ${milliseconds};
    globalThis.Date = new Proxy(Date, { construct: (Real, given) => new Real(...(given.length ? given : [Date.now()])) });`;
  writeFileSync(file, script);
  return { NODE_OPTIONS: `--require ${file}` };
}
