import { gzipSync } from 'node:zlib';
import { packTar } from 'modern-tar';
import { expect, it } from 'vitest';
import { readArchive } from './archive.ts';

const LONG = `templates/${'long-'.repeat(60)}name.yaml`;
const tar = await packTar([
  { header: { name: 'chart/', type: 'directory', size: 0 } },
  { header: { name: 'chart/link', type: 'symlink', linkname: 'Chart.yaml', size: 0 } },
  { header: { name: 'chart/Chart.yaml', size: 7 }, body: 'name: a' },
  { header: { name: `chart/${LONG}`, size: 0 }, body: '' },
]);

it('gives the files below the top folder', async () => {
  const files = await readArchive(gzipSync(tar), 'a.tgz');
  expect([...files].map(([path, bytes]) => [path, String(bytes)])).toEqual([
    ['Chart.yaml', 'name: a'],
    [LONG, ''],
  ]);
});

it.each([
  ['cut inside a file', tar.subarray(0, 3 * 512 + 3), /truncated\.$/],
  ['with a damaged header', tar.with(0, 0x78), /checksum/],
])('refuses an archive %s', async (_, bytes, cause) => {
  const reading = readArchive(gzipSync(bytes), 'a.tgz');
  await expect(reading).rejects.toThrow('a.tgz is not a chart archive: ');
  await expect(reading).rejects.toThrow(cause);
});
