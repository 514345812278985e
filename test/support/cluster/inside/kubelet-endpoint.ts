import { createServer } from 'node:https';
import { connect } from 'node:net';
import { type WebSocket, WebSocketServer } from 'ws';
import type { KeyPair } from '../certificates.ts';
import { KUBELET_PORT, NODES } from './network.ts';
import type { Pod } from './pod.ts';

const PROTOCOL = 'v4.channel.k8s.io';
const DATA_CHANNEL = 0;
const ERROR_CHANNEL = 1;

/** The part of a kubelet's own API that the API server relays to: logs, and port-forwarding over WebSocket. */
export function serveKubeletEndpoint(tls: KeyPair, find: (namespace: string, name: string) => Pod | undefined): void {
  const webSockets = new WebSocketServer({ noServer: true, handleProtocols: () => PROTOCOL });
  const route = (url: string, verb: string): { pod: Pod | undefined; query: URLSearchParams } => {
    const { pathname, searchParams } = new URL(url, 'https://kubelet');
    const [, asked, namespace = '', name = ''] = pathname.split('/');
    return { pod: asked === verb ? find(namespace, name) : undefined, query: searchParams };
  };
  for (const address of Object.values(NODES)) {
    const server = createServer(tls, (request, response) => {
      const { pod, query } = route(request.url!, 'containerLogs');
      if (!pod) response.writeHead(404).end('pod does not exist');
      else if (!pod.hasStarted) response.writeHead(400).end('container is waiting to start');
      else response.end(excerpt(pod.logs, query));
    });
    server.keepAliveTimeout = 0;
    server.on('upgrade', (request, socket, head) => {
      const { pod, query } = route(request.url!, 'portForward');
      const ip = pod?.ip;
      if (!ip) return void socket.on('error', () => {}).end('HTTP/1.1 404 Not Found\r\nContent-Length: 0\r\n\r\n');
      webSockets.handleUpgrade(request, socket, head, (client) => forward(client, ip, Number(query.get('port'))));
    });
    server.listen(KUBELET_PORT, address);
  }
}

function excerpt(logs: string, query: URLSearchParams): Buffer {
  const lines = logs === '' ? [] : logs.split(/(?<=\n)/);
  const tail = lines.slice(Math.max(0, lines.length - Number(query.get('tailLines') ?? Infinity)));
  return Buffer.from(tail.join('')).subarray(0, Number(query.get('limitBytes') ?? Infinity));
}

function forward(client: WebSocket, host: string, port: number): void {
  const send = (channel: number, data: Buffer): void => client.send(Buffer.concat([Buffer.from([channel]), data]));
  // Each channel opens with the port's number, low byte first.
  for (const channel of [DATA_CHANNEL, ERROR_CHANNEL]) send(channel, Buffer.from([port & 0xff, port >> 8]));
  const backend = connect({ host, port, noDelay: true })
    .on('data', (data) => send(DATA_CHANNEL, data))
    .on('error', (error) => send(ERROR_CHANNEL, Buffer.from(`error forwarding port ${port}: ${error.message}`)))
    .on('close', () => client.close());
  client.on('message', (frame: Buffer) => frame[0] === DATA_CHANNEL && backend.write(frame.subarray(1)));
  client.on('close', () => backend.destroy()).on('error', () => backend.destroy());
}
