import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join, relative, sep } from 'node:path';
import { fileURLToPath } from 'node:url';
import { transformSync } from 'esbuild';
import { describe, expect, it } from 'vitest';

const SOURCE = fileURLToPath(new URL('../src', import.meta.url));

// Every other folder is pure, so a new one is checked until it is listed here.
const WITH_IO = ['io', 'commands', 'cli'];
const PURE_BUILT_INS = {
  'node:crypto': ['createHash', 'X509Certificate'],
  'node:net': ['isIPv4', 'isIPv6'],
  'node:util': ['styleText', 'isDeepStrictEqual'],
};
const AMBIENT = [
  'process',
  'console',
  'fetch',
  'setTimeout',
  'setInterval',
  'performance',
  'Date.now',
  'Math.random',
  'require',
];

/** What a source file reaches for that a pure one may not. */
function impurities(path: string, text: string): string[] {
  const define = Object.fromEntries(AMBIENT.map((name) => [name, `__ambient_${name.replace('.', '_')}`]));
  const { code } = transformSync(text, { loader: 'ts', define, minifyWhitespace: true });
  const globals = code.match(/__ambient_\w+|new Date(?!\([^)])/g) ?? [];
  const imports = [...text.matchAll(/^(?:import|export) ([^;'"=]*?) from '([^']+)'|\bimport\('([^']+)'\)/gm)].flatMap(
    ([, names = '', from, lazy]) => {
      const target = from ?? lazy;
      if (target.startsWith('.'))
        return WITH_IO.includes(relative(SOURCE, join(dirname(path), target)).split(sep)[0]) ? [target] : [];
      if (!target.startsWith('node:')) return [];
      const used = names.match(/\w+/g)?.filter((name) => name !== 'type') ?? ['*'];
      return used.filter((name) => !PURE_BUILT_INS[target]?.includes(name)).map((name) => `${target} ${name}`);
    },
  );
  return [...imports, ...globals];
}

describe('the pure folders', () => {
  it('import no I/O, and read no clock or environment', () => {
    const files = readdirSync(SOURCE, { recursive: true, encoding: 'utf8' }).filter(
      (file) => file.endsWith('.ts') && !file.endsWith('.test.ts') && !WITH_IO.includes(file.split(sep)[0]),
    );
    expect(files).toContain(join('rules', 'run.ts'));
    const found = files.flatMap((file) =>
      impurities(join(SOURCE, file), readFileSync(join(SOURCE, file), 'utf8')).map((what) => `${file}: ${what}`),
    );
    expect(found).toEqual([]);
  });

  it.each([
    "import { readFile } from 'node:fs/promises';",
    "import { connect } from 'node:net';",
    "import type { KubeClient } from '../io/kube/client.ts';",
    "const lazy = import('../io/manifests/inputs.ts');",
    'export const now = Date.now();',
    'export const now = new Date();',
    'export const home = process.env.HOME;',
  ])('would refuse: %s', (text) => {
    expect(impurities(join(SOURCE, 'rules', 'new.ts'), text)).toHaveLength(1);
  });
});
