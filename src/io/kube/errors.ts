import { messageOf, UserError } from '../../model/errors.ts';
import { isRecord, parseRecord } from '../../model/objects.ts';

const MAX_PLAIN_MESSAGE = 1000;

function statusIn(text: string): { message?: string; reason?: string } | undefined {
  const body = parseRecord(text);
  return body?.kind === 'Status' ? body : undefined;
}

/** The server answered, and refused. The message is the server's own. */
export class ApiError extends UserError {
  override readonly name: string = 'ApiError';
  readonly status: number;
  /** Such as `NotFound`, `Forbidden` or `Conflict`. Absent where the answer was no Status. */
  readonly reason?: string;

  constructor(status: number, text: string) {
    const body = statusIn(text);
    super((body ? body.message : text.trim().slice(0, MAX_PLAIN_MESSAGE)) || `the server answered HTTP ${status}`);
    this.status = status;
    this.reason = body?.reason;
  }
}

export function hasStatus(error: unknown, ...statuses: number[]): error is ApiError {
  return error instanceof ApiError && statuses.includes(error.status);
}

/**
 * `timeout`: this request got no answer, though the server answers others. `dropped`: the connection broke.
 * `unreachable`: the server cannot be reached, or has stopped answering altogether.
 */
type ConnectionFailure = 'timeout' | 'dropped' | 'unreachable';

/** No answer came. A write may have been carried out all the same. */
export class ConnectionError extends UserError {
  override readonly name: string = 'ConnectionError';
  readonly failure: ConnectionFailure;

  constructor(failure: ConnectionFailure, message: string) {
    super(message);
    this.failure = failure;
  }
}

export function isUnreachable(error: unknown): error is ConnectionError {
  return error instanceof ConnectionError && error.failure === 'unreachable';
}

export function isTimeout(error: unknown): boolean {
  return error instanceof ConnectionError && error.failure === 'timeout';
}

/** The failure of one request, which its caller can outlive. A bug, or the loss of the cluster, is thrown on. */
export function asRefusal(error: unknown): UserError {
  if (!(error instanceof UserError) || isUnreachable(error)) throw error;
  return error;
}

/** Nothing names a cluster, so nothing was dialled. */
export class NoClusterError extends UserError {
  override readonly name: string = 'NoClusterError';
}

const PLAIN_CAUSES: [RegExp, string][] = [
  [/^ECONNREFUSED$/, 'the connection was refused'],
  [/^(ENOTFOUND|EAI_AGAIN)$/, 'the host name does not resolve'],
  [/^(EHOSTUNREACH|ENETUNREACH)$/, 'there is no route to it'],
  [/^ETIMEDOUT$/, 'the connection timed out'],
  [/^CERT_HAS_EXPIRED$/, "its certificate has expired, by this machine's clock"],
  [/^CERT_NOT_YET_VALID$/, "its certificate is not valid yet, by this machine's clock"],
  [
    /SELF_SIGNED|UNABLE_TO_(VERIFY|GET_ISSUER)|CERT_SIGNATURE/,
    "the kubeconfig's authority did not sign its certificate",
  ],
  [/^(EPROTO|ERR_SSL_WRONG_VERSION_NUMBER)$/, 'the TLS handshake failed'],
];

/** A socket's error in plain words. */
export function connectionError(error: unknown, server: string): ConnectionError {
  const code = isRecord(error) && typeof error.code === 'string' ? error.code : '';
  if (/^(ECONNRESET|EPIPE|ERR_HTTP2_(STREAM|SESSION|GOAWAY)\w+|Z_BUF_ERROR)$/.test(code)) {
    return new ConnectionError('dropped', `the API server at ${server} dropped the connection`);
  }
  const cause =
    PLAIN_CAUSES.find(([pattern]) => pattern.test(code))?.[1] ??
    messageOf(error).replace(/^Bad response: (\d+)$/, 'the proxy answered HTTP $1');
  return new ConnectionError('unreachable', `cannot reach the API server at ${server}: ${cause}`);
}
