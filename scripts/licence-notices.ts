import { readdir, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { Metafile } from 'esbuild';

interface PackageManifest {
  name: string;
  version: string;
  license?: string;
}

// A package that ships with a dependency already inside it hides that from the bundler.
const INLINED: Record<string, string[]> = { 'node_modules/@dagrejs/dagre': ['node_modules/@dagrejs/graphlib'] };

async function noticeOf(folder: string): Promise<string> {
  const { name, version, license } = JSON.parse(
    await readFile(join(folder, 'package.json'), 'utf8'),
  ) as PackageManifest;
  const files = (await readdir(folder)).filter((file) => /^(licen[cs]e|notice|copying|copyright)/i.test(file)).sort();
  if (files.length === 0 && !license) throw new Error(`${name} is bundled, but states no licence`);
  const texts = await Promise.all(files.map((file) => readFile(join(folder, file), 'utf8')));
  return [`${name} ${version} (${license ?? 'see below'})`, ...texts.map((text) => text.trim())].join('\n\n');
}

/** The licence of every package that has code in the bundle. */
export async function licenceNotices(root: string, metafiles: Metafile[]): Promise<string> {
  const inputs = metafiles
    .flatMap(({ outputs }) => Object.values(outputs))
    .flatMap((output) => Object.keys(output.inputs));
  const seen = inputs.flatMap((input) => /^.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(input) ?? []);
  const folders = new Set(seen.flatMap((folder) => [folder, ...(INLINED[folder] ?? [])]));
  const notices = await Promise.all([...folders].sort().map((folder) => noticeOf(join(root, folder))));
  return `${['webhook-doctor bundles the following packages.', ...notices].join(`\n\n${'-'.repeat(80)}\n\n`)}\n`;
}
