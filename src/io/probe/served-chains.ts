import { X509Certificate } from 'node:crypto';
import { once } from 'node:events';
import { connect, type DetailedPeerCertificate } from 'node:tls';
import { type Backend, backendOf, readyEndpoints } from '../../analysis/backends/backend.ts';
import { type Callout, serverNameOf } from '../../model/callout.ts';
import { cached } from '../../model/groups.ts';
import type { ServedCertificate } from '../../model/probe-result.ts';
import type { Snapshot } from '../../model/snapshot.ts';
import type { KubeClient } from '../kube/client.ts';
import { hasStatus } from '../kube/errors.ts';
import { limiter } from '../kube/limiter.ts';
import { portForward } from '../kube/port-forward.ts';

const PODS_READ = 5;
const FORWARDS_AT_ONCE = 32;
const FORWARD_TIMEOUT_MS = 4000;

function pemOf(leaf: DetailedPeerCertificate): string {
  const chain = new Set<DetailedPeerCertificate>();
  // A self-signed certificate is its own issuer.
  for (
    let next: DetailedPeerCertificate | undefined = leaf;
    next?.raw && !chain.has(next);
    next = next.issuerCertificate
  ) {
    chain.add(next);
  }
  return [...chain].map(({ raw }) => new X509Certificate(raw).toString()).join('');
}

/** Reads the certificates that pods serve, through port-forwards. It shakes hands and sends nothing. */
export class ServedChains {
  readonly #client: KubeClient;
  readonly #snapshot: Snapshot;
  readonly #limit = limiter(FORWARDS_AT_ONCE);
  readonly #read = new Map<Backend, Promise<ServedCertificate[]>>();
  readonly #forbiddenIn = new Set<string>();

  constructor(client: KubeClient, snapshot: Snapshot) {
    this.#client = client;
    this.#snapshot = snapshot;
  }

  /** Those that could be read. */
  of(callout: Callout): Promise<ServedCertificate[]> {
    const backend = backendOf(this.#snapshot, callout);
    if (!backend) return Promise.resolve([]);
    return cached(this.#read, backend, () => this.#readBackend(backend, serverNameOf(callout)));
  }

  async #readBackend(backend: Backend, servername: string | undefined): Promise<ServedCertificate[]> {
    const { namespace } = backend.target;
    const ports = new Map(readyEndpoints(backend).flatMap(({ pod, port }) => (pod && port ? [[pod, port]] : [])));
    const served = [...ports].slice(0, PODS_READ).map(async ([pod, port]) => {
      const chain = await this.#limit(() => this.#readPod({ namespace, pod, port }, servername));
      return chain ? [{ pod, chain }] : [];
    });
    return (await Promise.all(served)).flat();
  }

  async #readPod(
    place: { namespace: string; pod: string; port: number },
    servername?: string,
  ): Promise<string | undefined> {
    if (this.#forbiddenIn.has(place.namespace)) return undefined;
    try {
      const socket = await portForward(this.#client, place, FORWARD_TIMEOUT_MS);
      // The chain is wanted whatever is wrong with it.
      const tls = connect({ socket, servername, rejectUnauthorized: false }).on('error', () => {});
      const ended = new AbortController();
      for (const stream of [socket, tls]) stream.once('close', () => ended.abort());
      try {
        if (socket.destroyed) return undefined;
        await once(tls, 'secureConnect', { signal: ended.signal });
        return pemOf(tls.getPeerCertificate(true));
      } finally {
        tls.destroy();
        socket.destroy();
      }
    } catch (error) {
      if (hasStatus(error, 403)) this.#forbiddenIn.add(place.namespace);
      return undefined;
    }
  }
}
