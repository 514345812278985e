import { once } from 'node:events';
import {
  type ClientHttp2Session,
  type ClientHttp2Stream,
  connect,
  constants,
  type OutgoingHttpHeaders,
} from 'node:http2';
import { type ConnectionOptions, connect as connectTls, type TLSSocket } from 'node:tls';
import { cutShort, type RawResponse, readBody } from './response.ts';

interface Connection {
  socket: TLSSocket;
  /** Undefined if the server does not speak HTTP/2. */
  session: Promise<ClientHttp2Session | undefined>;
  requests: number;
}

// The protocol's default of 64 KiB would cost a round trip for each such part of a long list.
const WINDOW_BYTES = 16 * 2 ** 20;
const SESSION_MEGABYTES = 512;
const REFUSED_STREAM_RETRIES = 3;

/** Undefined if the server turned the stream away unread, as it does while it closes a connection. */
function responseOn(stream: ClientHttp2Stream): Promise<RawResponse | undefined> {
  return new Promise((resolve, reject) => {
    const broken = (): void =>
      stream.rstCode === constants.NGHTTP2_REFUSED_STREAM ? resolve(undefined) : reject(cutShort());
    stream.on('error', broken).on('close', broken);
    stream.on('response', (answer) => {
      stream.off('close', broken);
      // A stream that was cut short ends like a whole one, but for its code.
      readBody(stream).then(
        (body) =>
          stream.rstCode ? reject(cutShort()) : resolve({ status: answer[':status'] ?? 0, headers: answer, body }),
        reject,
      );
    });
  });
}

/**
 * Sends all requests over one HTTP/2 connection. That saves a handshake for each, and behind a load balancer it keeps
 * to one replica of the API server, whose metrics then count the probes that were sent to it.
 */
export class Multiplexer {
  readonly #origin: string;
  readonly #options: ConnectionOptions;
  #current?: Connection;
  #isSpoken = true;

  constructor(origin: string, options: ConnectionOptions) {
    this.#origin = origin;
    this.#options = options;
  }

  /** Undefined, with nothing sent, if the server does not speak HTTP/2. */
  async send(
    headers: OutgoingHttpHeaders,
    payload: string | undefined,
    signal: AbortSignal,
  ): Promise<RawResponse | undefined> {
    for (let refusals = 0; this.#isSpoken; refusals++) {
      if (refusals > REFUSED_STREAM_RETRIES) throw cutShort();
      signal.throwIfAborted();
      this.#current ??= this.#connect();
      const connection = this.#current;
      connection.requests++;
      connection.socket.ref();
      try {
        const response = await this.#sendOn(connection, headers, payload, signal);
        if (response) return response;
        this.#retire(connection);
      } finally {
        // After a request without an answer the connection may be dead, so the next one gets a new connection.
        if (signal.aborted) this.#retire(connection);
        if (--connection.requests === 0) this.#idle(connection);
      }
    }
    return undefined;
  }

  close(): void {
    this.#current?.socket.destroy();
  }

  #sendOn(
    connection: Connection,
    headers: OutgoingHttpHeaders,
    payload: string | undefined,
    signal: AbortSignal,
  ): Promise<RawResponse | undefined> {
    return new Promise((resolve, reject) => {
      let stream: ClientHttp2Stream | undefined;
      signal.addEventListener('abort', () => {
        reject(signal.reason);
        stream?.close(constants.NGHTTP2_CANCEL);
      });
      connection.session
        .then((session) => {
          if (!session || session.closed || session.destroyed || signal.aborted) return undefined;
          stream = session.request(headers, { endStream: payload === undefined });
          if (payload !== undefined) stream.end(payload);
          return responseOn(stream);
        })
        .then(resolve, reject);
    });
  }

  #connect(): Connection {
    const socket = connectTls({ ...this.#options, ALPNProtocols: ['h2', 'http/1.1'] }).setKeepAlive(true, 30_000);
    const retire = (): void => this.#retire(connection);
    socket.on('error', retire).on('close', retire);
    const session = once(socket, 'secureConnect').then(() => {
      this.#isSpoken = socket.alpnProtocol === 'h2';
      if (!this.#isSpoken) return undefined;
      const settings = { initialWindowSize: WINDOW_BYTES, enablePush: false };
      const opened = connect(this.#origin, {
        createConnection: () => socket,
        settings,
        maxSessionMemory: SESSION_MEGABYTES,
      });
      opened.on('error', retire).on('goaway', retire).setLocalWindowSize(WINDOW_BYTES);
      return opened;
    });
    const connection = { socket, session, requests: 0 };
    return connection;
  }

  #retire(connection: Connection): void {
    if (this.#current === connection) this.#current = undefined;
  }

  #idle(connection: Connection): void {
    if (this.#current === connection) connection.socket.unref();
    else connection.socket.destroy();
  }
}
