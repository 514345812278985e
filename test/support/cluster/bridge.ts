import { connect, type NetConnectOpts, Server, type Socket } from 'node:net';
import type { Duplex } from 'node:stream';

export function splice(one: Duplex, other: Duplex): void {
  one.on('error', () => other.destroy()).on('close', () => other.end(() => other.destroy()));
  other.on('error', () => one.destroy()).on('close', () => one.end(() => one.destroy()));
  one.pipe(other).pipe(one);
}

/** Gives a function that closes the server and cuts its connections, as the end of a process would. */
export function closerOf(server: Server): () => void {
  const sockets = new Set<Socket>();
  server.on('connection', (socket) => {
    sockets.add(socket);
    socket.on('close', () => sockets.delete(socket));
  });
  return () => {
    server.close();
    for (const socket of sockets) socket.destroy();
  };
}

/** A server that passes each connection on to `target`. */
export function bridgeTo(target: NetConnectOpts): Server {
  return new Server({ noDelay: true }, (socket) => splice(socket, connect({ ...target, noDelay: true })));
}
