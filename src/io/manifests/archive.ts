import { gunzipSync } from 'node:zlib';
import { messageOf, UserError } from '../../model/errors.ts';
import { MAX_BYTES, TOO_LARGE } from './limits.ts';

const BLOCK = 512;

function unzip(bytes: Buffer, name: string): Buffer {
  try {
    return gunzipSync(bytes, { maxOutputLength: MAX_BYTES });
  } catch (error) {
    if (error instanceof RangeError) throw new UserError(`Unpacked, ${name} ${TOO_LARGE}.`);
    throw new UserError(`${name} is not a chart archive: ${messageOf(error)}.`);
  }
}

/** The files of a chart's .tgz, by their path below its top folder. Nothing is written to disk. */
export function readArchive(bytes: Buffer, name: string): Map<string, Buffer> {
  const tar = unzip(bytes, name);
  const files = new Map<string, Buffer>();
  let longName: string | undefined;
  for (let offset = 0; offset + BLOCK <= tar.length; ) {
    const field = (start: number, length: number): string =>
      tar.toString('utf8', offset + start, offset + start + length).split('\0')[0] ?? '';
    const size = Number.parseInt(field(124, 12), 8);
    if (!(size >= 0)) break;
    const type = field(156, 1);
    const content = tar.subarray(offset + BLOCK, offset + BLOCK + size);
    const path = longName ?? [field(345, 155), field(0, 100)].filter(Boolean).join('/');
    longName = undefined;
    if (type === 'x') longName = /^\d+ path=(.*)$/m.exec(content.toString())?.[1];
    else if (type === 'L') longName = content.toString().split('\0')[0];
    else if (type === '0' || type === '') files.set(path.slice(path.indexOf('/') + 1), content);
    offset += BLOCK + Math.ceil(size / BLOCK) * BLOCK;
  }
  return files;
}
