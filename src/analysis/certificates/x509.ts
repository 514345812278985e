import { X509Certificate } from 'node:crypto';
import { isIPv4, isIPv6 } from 'node:net';

// Go reads a marker only on a line of its own.
const BEGIN = /^-----BEGIN CERTIFICATE-----[ \t]*$/m;
const END = /^-----END CERTIFICATE-----[ \t]*$/m;

// Parsing is slow, and one authority recurs in a Secret and in the bundle of each webhook.
const parsed = new Map<string, X509Certificate>();
const MAX_REMEMBERED = 1000;

function parseOnce(body: string): X509Certificate | undefined {
  if (parsed.size >= MAX_REMEMBERED) parsed.clear();
  try {
    if (!parsed.has(body)) parsed.set(body, new X509Certificate(Buffer.from(body, 'base64')));
    return parsed.get(body);
  } catch {
    return undefined;
  }
}

/** Every certificate in the text that parses. Like Go, it skips the others. */
export function parseCertificates(pem: string): X509Certificate[] {
  return pem
    .split(BEGIN)
    .slice(1)
    .flatMap((rest) => {
      const end = rest.search(END);
      const body = end < 0 ? '' : rest.slice(0, end);
      return (/^[\s\dA-Za-z+/=]+$/.test(body) ? parseOnce(body) : undefined) ?? [];
    });
}

/** The certificates in a `caBundle`, or in a value of a Secret's `data`. */
export function decodeCertificates(base64: string | undefined): X509Certificate[] {
  return parseCertificates(Buffer.from(base64 ?? '', 'base64').toString('latin1'));
}

export function encodeCertificates(certificates: readonly X509Certificate[]): string {
  return Buffer.from(certificates.map((certificate) => certificate.toString()).join('')).toString('base64');
}

export function expiryOf(certificate: X509Certificate): number {
  return Date.parse(certificate.validTo);
}

export function isCurrent(certificate: X509Certificate, now: number): boolean {
  return Date.parse(certificate.validFrom) <= now && now <= expiryOf(certificate);
}

export function isSameCertificate(a: X509Certificate | undefined, b: X509Certificate | undefined): boolean {
  return a !== undefined && a.fingerprint256 === b?.fingerprint256;
}

/** Go reads the SANs alone, never the common name. */
export function coversName(certificate: X509Certificate, name: string): boolean {
  const bare = name.replace(/^\[|\]$/g, '');
  // The test for IPv6 takes milliseconds to compile.
  if (isIPv4(bare) || (bare.includes(':') && isIPv6(bare))) return certificate.checkIP(bare) !== undefined;
  return certificate.checkHost(name.replace(/\.$/, ''), { subject: 'never', partialWildcards: false }) !== undefined;
}

export function namesOf(certificate: X509Certificate): string[] {
  return (certificate.subjectAltName?.split(', ') ?? []).map((name) => name.replace(/^(DNS|IP Address):/, ''));
}

export function formatName(distinguishedName: string | undefined): string {
  return `"${(distinguishedName ?? '').replaceAll('\n', ', ')}"`;
}

const SERVER_USAGES = ['1.3.6.1.5.5.7.3.1', '2.5.29.37.0'];

/** Node's `keyUsage` is the extended key usage. It must be absent, or allow servers or anything. */
export function allowsServing({ keyUsage }: X509Certificate): boolean {
  return !keyUsage?.length || keyUsage.some((usage) => SERVER_USAGES.includes(usage));
}

/** Version 1 has no extensions with which to say that it is a CA. Only later versions start with the tag of a version. */
function maySign({ ca, raw }: X509Certificate): boolean {
  const skipHeader = (at: number): number => at + 2 + Math.max((raw[at + 1] ?? 0) - 0x80, 0);
  return ca || raw[skipHeader(skipHeader(0))] !== 0xa0;
}

function signs(issuer: X509Certificate, certificate: X509Certificate): boolean {
  return issuer.subject === certificate.issuer && maySign(issuer) && certificate.verify(issuer.publicKey);
}

/** Every way from the chain's leaf to a certificate in the bundle, whatever their dates. */
export function trustPaths(chain: readonly X509Certificate[], bundle: readonly X509Certificate[]): X509Certificate[][] {
  const [leaf, ...intermediates] = chain;
  if (!leaf) return [];
  if (bundle.some((root) => isSameCertificate(root, leaf))) return [[leaf]];
  const direct = bundle.filter((root) => signs(root, leaf)).map((root) => [leaf, root]);
  const next = intermediates.find((intermediate) => signs(intermediate, leaf));
  const onward = next ? trustPaths([next, ...intermediates.filter((other) => other !== next)], bundle) : [];
  return [...direct, ...onward.map((path) => [leaf, ...path])];
}

export type Verification =
  | { problem: 'none' | 'untrusted' | 'wrong-name' | 'wrong-usage' }
  | { problem: 'not-current'; certificate: X509Certificate };

/** Checks a serving chain in the order in which the API server does. One expired CA beside a valid one is no fault. */
export function verifyChain(
  chain: readonly X509Certificate[],
  bundle: readonly X509Certificate[],
  name: string,
  now: number,
): Verification {
  const [leaf] = chain;
  if (!leaf) return { problem: 'untrusted' };
  if (!isCurrent(leaf, now)) return { problem: 'not-current', certificate: leaf };
  if (!coversName(leaf, name)) return { problem: 'wrong-name' };
  const paths = trustPaths(chain, bundle);
  const current = paths.filter((path) => path.every((certificate) => isCurrent(certificate, now)));
  if (current.length > 0)
    return { problem: current.some((path) => path.every(allowsServing)) ? 'none' : 'wrong-usage' };
  const lapsed = paths[0]?.find((certificate) => !isCurrent(certificate, now));
  return lapsed ? { problem: 'not-current', certificate: lapsed } : { problem: 'untrusted' };
}
