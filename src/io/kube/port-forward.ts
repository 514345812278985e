import { Duplex } from 'node:stream';
import { type ClientOptions, WebSocket } from 'ws';
import { UserError } from '../../model/errors.ts';
import type { KubeClient } from './client.ts';
import { ApiError, ConnectionError, connectionError } from './errors.ts';
import { pathOf } from './paths.ts';
import { readBody } from './response.ts';

const PROTOCOL = 'v4.channel.k8s.io';
const DATA_CHANNEL = 0;
// Each channel opens with the port's number.
const PREAMBLE_BYTES = 2;

function streamOf(socket: WebSocket): Duplex {
  const opened = new Set<number | undefined>();
  const stream = new Duplex({
    read: () => socket.resume(),
    write: (chunk: Buffer, _encoding, done) => socket.send(Buffer.concat([Buffer.of(DATA_CHANNEL), chunk]), done),
    destroy: (error, done) => {
      socket.terminate();
      done(error);
    },
  });
  socket.on('message', (frame: Buffer) => {
    const [channel] = frame;
    const data = frame.subarray(opened.has(channel) ? 1 : 1 + PREAMBLE_BYTES);
    opened.add(channel);
    if (data.length === 0) return;
    if (channel !== DATA_CHANNEL) stream.destroy(new UserError(data.toString()));
    else if (!stream.push(data)) socket.pause();
  });
  socket.on('error', (error) => stream.destroy(error)).on('close', () => stream.push(null));
  // It may fail before the caller has had a turn to listen; `errored` then holds the cause.
  return stream.on('error', () => {});
}

/** A stream to a pod's port, through the API server. It is destroyed at the deadline, if the caller has not done so. */
export async function portForward(
  client: KubeClient,
  { namespace, pod, port }: { namespace: string; pod: string; port: number },
  timeoutMs: number = client.timeoutMs,
): Promise<Duplex> {
  const { transport } = client;
  const { options } = await transport.access();
  const path = pathOf('Pod', { namespace, name: pod, subresource: 'portforward' });
  const url = `${transport.server.origin}${transport.target({ path, query: { ports: port } })}`;
  return new Promise((resolve, reject) => {
    const socket = new WebSocket(url, PROTOCOL, options as ClientOptions);
    let stream: Duplex | undefined;
    const fail = (error: Error): void => {
      reject(error);
      if (stream) stream.destroy(error);
      else socket.terminate();
    };
    const late = new ConnectionError('timeout', `the port-forward did not finish within ${timeoutMs / 1000} s`);
    const timer = setTimeout(() => fail(late), timeoutMs);
    socket.on('close', () => clearTimeout(timer));
    socket.on('error', (error) => reject(connectionError(error, transport.address)));
    socket.on('unexpected-response', (_request, response) => {
      readBody(response).then((body) => fail(new ApiError(response.statusCode ?? 0, String(body))), fail);
    });
    socket.on('open', () => {
      stream = streamOf(socket);
      resolve(stream);
    });
  });
}
