import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import type { IncomingMessage, ServerResponse } from 'node:http';
import { createServer, request } from 'node:https';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { connect } from 'node:tls';
import { type Cluster, issueCertificate, scratchFolder } from './cluster/index.ts';
import { kubeconfigText } from './cluster/kubeconfig.ts';

export interface Write {
  method: string;
  path: string;
  body: any;
  isDryRun: boolean;
  /** Of the server's answer. */
  status?: number;
}

/** Called before a write goes to the server and after it has answered. `drop` ends the request there. */
type Interceptor = (write: Write, moment: 'before' | 'after') => Promise<'drop' | void> | 'drop' | void;

export type WriteProxy = Awaited<ReturnType<typeof startWriteProxy>>;

/** Stands in front of the test cluster's API server, to record a client's writes and to step in between them. */
export async function startWriteProxy(cluster: Cluster) {
  const ca = cluster.ca.cert;
  const upstream = new URL(cluster.server);
  const proxy = {
    kubeconfig: join(scratchFolder(), 'kubeconfig'),
    writes: [] as Write[],
    intercept: (() => {}) as Interceptor,
    /** How far ahead the cluster's clock seems to be, which ages every object by as much. */
    aheadMs: 0,
    close: () => {},
  };
  async function forward(incoming: IncomingMessage, outgoing: ServerResponse) {
    const { method = '', url: path = '', headers } = incoming;
    const payload = await buffer(incoming);
    const body = payload.length > 0 ? JSON.parse(payload.toString()) : undefined;
    const isDryRun = method === 'DELETE' ? body?.dryRun !== undefined : path.includes('dryRun=All');
    const write: Write | undefined =
      method === 'GET' || path.includes('/proxy') ? undefined : { method, path, body, isDryRun };
    if (write && (await proxy.intercept(write, 'before'))) throw new Error('dropped');
    if (write) proxy.writes.push(write);
    const [response] = await once(request(cluster.server + path, { method, headers, ca }).end(payload), 'response');
    const answer = await buffer(response);
    if (write) write.status = response.statusCode;
    if (write && (await proxy.intercept(write, 'after'))) throw new Error('dropped');
    const date = new Date(Date.parse(response.headers.date) + proxy.aheadMs).toUTCString();
    outgoing.writeHead(response.statusCode, { ...response.headers, date }).end(answer);
  }
  const server = createServer(issueCertificate(cluster.ca, { names: ['127.0.0.1'] }), (incoming, outgoing) => {
    forward(incoming, outgoing).catch(() => outgoing.destroy());
  });
  server.on('upgrade', ({ method, url, headers }, socket) => {
    const onward = connect({ host: upstream.hostname, port: Number(upstream.port), ca });
    const lines = Object.entries(headers).map(([name, value]) => `${name}: ${String(value)}\r\n`);
    onward.write(`${method} ${url} HTTP/1.1\r\n${lines.join('')}\r\n`);
    socket.on('error', () => onward.destroy()).pipe(onward);
    onward.on('error', () => socket.destroy()).pipe(socket);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const { port } = server.address() as AddressInfo;
  writeFileSync(proxy.kubeconfig, kubeconfigText(`https://127.0.0.1:${port}`, ca, { token: cluster.token }));
  proxy.close = () => server.close().closeAllConnections();
  return proxy;
}
