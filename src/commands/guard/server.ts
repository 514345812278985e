import { once } from 'node:events';
import { createServer, type Server } from 'node:http';
import type { AddressInfo } from 'node:net';
import { messageOf, UserError } from '../../model/errors.ts';
import type { Metrics } from './metrics.ts';

export interface ListenAddress {
  /** Absent for every address of the machine. */
  host?: string;
  port: number;
}

export interface Health {
  /** Each gives the reason why not, or undefined. */
  whyDead(): string | undefined;
  whyUnready(): string | undefined;
}

const CAUSES: Record<string, string> = {
  EADDRINUSE: 'the port is taken',
  EACCES: 'this user may not use that port',
  EADDRNOTAVAIL: 'this machine has no such address',
};

/** Reads `HOST:PORT`, `[IPV6]:PORT` or `:PORT`. */
export function parseListenAddress(text: string): ListenAddress {
  const [, bracketed, plain, port] = /^(?:\[([^\]]+)\]|([^:[\]]*)):(\d{1,5})$/.exec(text) ?? [];
  if (port === undefined || Number(port) > 65_535) {
    throw new UserError(`"${text}" is no address to listen on; give HOST:PORT, or :PORT for every address`);
  }
  return { host: bracketed ?? (plain || undefined), port: Number(port) };
}

function formatAddress({ host = '', port }: ListenAddress): string {
  return `${host.includes(':') ? `[${host}]` : host}:${port}`;
}

export function addressOf(server: Server): string {
  const { address, port } = server.address() as AddressInfo;
  return formatAddress({ host: address, port });
}

export async function serve(address: ListenAddress, metrics: Metrics, health: Health): Promise<Server> {
  const server = createServer((request, response) => {
    const reply = (status: number, body: string, type: string = 'text/plain; charset=utf-8'): void => {
      response.writeHead(status, { 'content-type': type }).end(body);
    };
    const check = (fault: string | undefined): void => reply(fault ? 503 : 200, `${fault ?? 'ok'}\n`);
    const [path] = (request.url ?? '').split('?');
    if (request.method !== 'GET' && request.method !== 'HEAD') reply(405, 'only GET is served\n');
    else if (path === '/healthz') check(health.whyDead());
    else if (path === '/readyz') check(health.whyUnready());
    else if (path !== '/metrics') reply(404, 'there are /healthz, /readyz and /metrics\n');
    else {
      metrics.text().then(
        (text) => reply(200, text, metrics.contentType),
        (error: unknown) => reply(500, `${messageOf(error)}\n`),
      );
    }
  });
  try {
    await once(server.listen(address), 'listening');
  } catch (error) {
    const cause = CAUSES[(error as NodeJS.ErrnoException).code ?? ''] ?? messageOf(error);
    throw new UserError(`cannot listen on ${formatAddress(address)}: ${cause}. Choose another with --listen.`);
  }
  return server;
}
