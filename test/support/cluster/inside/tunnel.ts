import { createServer } from 'node:http';
import { connect } from 'node:net';
import type { Duplex } from 'node:stream';
import { splice } from '../bridge.ts';

const BAD_GATEWAY = 'HTTP/1.1 502 Bad Gateway\r\nContent-Length: 0\r\n\r\n';

/** The HTTP CONNECT proxy behind the egress selector. Call the result whenever `works` may have changed. */
export function serveTunnel(socketPath: string, works: () => boolean): () => void {
  const open = new Set<Duplex>();
  createServer()
    .on('connect', (request, client: Duplex) => {
      client.on('error', () => {});
      if (!works()) return void client.end(BAD_GATEWAY);
      open.add(client);
      client.on('close', () => open.delete(client));
      const [host, port] = request.url!.split(':');
      const refuse = (): void => void client.end(BAD_GATEWAY);
      const backend = connect({ host, port: Number(port), noDelay: true }, () => {
        client.write('HTTP/1.1 200 OK\r\n\r\n');
        splice(client, backend.off('error', refuse));
      }).on('error', refuse);
    })
    .listen(socketPath);
  return () => {
    if (!works()) for (const client of open) client.destroy();
  };
}
