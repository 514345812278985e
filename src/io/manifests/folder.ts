import { existsSync } from 'node:fs';
import { readdir, realpath, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { unreadable } from './text.ts';

/**
 * The files below a folder in the order of their names, and the folders that `isWhole` wants unopened.
 * Hidden entries, node_modules and dangling links are passed over. A file or folder with two names is given once.
 */
export async function walk(
  folder: string,
  isWhole: (folder: string) => boolean,
  seen: Set<string> = new Set(),
): Promise<string[]> {
  try {
    seen.add(await realpath(folder));
    const found: string[] = [];
    for (const name of (await readdir(folder)).sort()) {
      const path = join(folder, name);
      if (name.startsWith('.') || name === 'node_modules' || !existsSync(path)) continue;
      const [real, stats] = await Promise.all([realpath(path), stat(path)]);
      if (seen.has(real)) continue;
      seen.add(real);
      if (stats.isDirectory() && !isWhole(path)) found.push(...(await walk(path, isWhole, seen)));
      else if (stats.isDirectory() || stats.isFile()) found.push(path);
    }
    return found;
  } catch (error) {
    throw unreadable(folder, error);
  }
}
