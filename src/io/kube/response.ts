import type { IncomingHttpHeaders } from 'node:http';
import type { Readable } from 'node:stream';
import { gunzipSync } from 'node:zlib';
import { UserError } from '../../model/errors.ts';

export interface RawResponse {
  status: number;
  headers: IncomingHttpHeaders;
  body: Buffer;
}

const MAX_BODY_BYTES = 256 * 2 ** 20;

export function cutShort(): Error {
  return Object.assign(new Error('the answer was cut short'), { code: 'ECONNRESET' });
}

export function readBody(stream: Readable): Promise<Buffer> {
  return new Promise((resolve, reject) => {
    const chunks: Buffer[] = [];
    let size = 0;
    stream.on('data', (chunk: Buffer) => {
      size += chunk.length;
      chunks.push(chunk);
      if (size <= MAX_BODY_BYTES) return;
      reject(new UserError('the server sent an answer of more than 256 MiB'));
      stream.destroy();
    });
    stream.on('end', () => resolve(Buffer.concat(chunks.splice(0)))).on('error', reject);
    stream.on('close', () => {
      if (!stream.readableEnded) reject(cutShort());
    });
  });
}

export function textOf({ headers, body }: RawResponse): string {
  const zipped = headers['content-encoding'] === 'gzip' && body.length > 0;
  return (zipped ? gunzipSync(body, { maxOutputLength: MAX_BODY_BYTES }) : body).toString();
}
