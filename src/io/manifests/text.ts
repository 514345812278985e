import { createReadStream } from 'node:fs';
import { stat } from 'node:fs/promises';
import type { Readable } from 'node:stream';
import { messageOf, UserError } from '../../model/errors.ts';
import { encodingOf } from './encoding.ts';
import { MAX_BYTES, TOO_LARGE } from './limits.ts';

const FILE_FAULTS: Record<string, string> = {
  ENOENT: 'no such file or folder',
  ENOTDIR: 'no such file or folder',
  EACCES: 'permission denied',
  EISDIR: 'it is a folder, and a file is needed',
  ELOOP: 'its symbolic links form a loop',
};

export function unreadable(path: string, error: unknown): UserError {
  if (error instanceof UserError) return error;
  const fault = FILE_FAULTS[(error as NodeJS.ErrnoException).code ?? ''] ?? messageOf(error);
  return new UserError(`Cannot read ${path}: ${fault}.`);
}

/** What messages and locations call a PATH. */
export function nameOfPath(path: string): string {
  return path === '-' ? '<stdin>' : path;
}

async function readStream(stream: Readable, name: string): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of stream as AsyncIterable<Buffer>) {
    size += chunk.length;
    if (size > MAX_BYTES) throw new UserError(`${name} ${TOO_LARGE}.`);
    chunks.push(chunk);
  }
  return chunks.length === 1 && chunks[0] ? chunks[0] : Buffer.concat(chunks);
}

/** A file, or standard input for `-`. */
export async function readBytes(path: string): Promise<Buffer> {
  const name = nameOfPath(path);
  try {
    if (path === '-') return await readStream(process.stdin, name);
    const { size } = await stat(path);
    if (size > MAX_BYTES) throw new UserError(`${name} ${TOO_LARGE}.`);
    return await readStream(createReadStream(path, { highWaterMark: Math.max(size, 65_536) }), name);
  } catch (error) {
    throw unreadable(name, error);
  }
}

/** UTF-8, or UTF-16 in either byte order. A UTF-8 byte-order mark stays, so that the text can be written back as it came. */
export function decodeText(bytes: Buffer): string {
  const encoding = encodingOf(bytes);
  if (encoding === 'utf-8') return bytes.toString('utf8');
  const whole = bytes.subarray(0, bytes.length - (bytes.length % 2));
  return (encoding === 'utf-16be' ? Buffer.from(whole).swap16() : whole).toString('utf16le').replace(/^\uFEFF/, '');
}

/** A file, or standard input for `-`. */
export async function readText(path: string): Promise<string> {
  return decodeText(await readBytes(path));
}
