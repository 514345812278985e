// The keys of a Secret that its manifest leaves for something else to fill.
import type { Secret } from '../../model/kinds.ts';
import type { KubeObject } from '../../model/objects.ts';

const CERTIFICATE_KEY = /(^|[._-])(crt|cert|pem)$/i;
const PRIVATE_KEY = /(^|\.|^(tls|ca|server)[_-])key$/i;
const USUAL_PRIVATE_KEY = /^(tls|ca|server)[._-]key$/i;
const FILE_NAME = /\.(crt|cert|pem|key)$/i;
const MAX_PLACEHOLDER = 64;

export function isTlsKey(key: string): boolean {
  return CERTIFICATE_KEY.test(key) || PRIVATE_KEY.test(key);
}

function textsIn({ data, stringData }: Secret): [string, string][] {
  const texts = new Map<string, string>();
  for (const [key, value] of Object.entries(data ?? {}))
    texts.set(key, Buffer.from(`${value ?? ''}`, 'base64').toString());
  for (const [key, text] of Object.entries(stringData ?? {})) texts.set(key, `${text ?? ''}`);
  return [...texts].map(([key, text]) => [key, text.trim()]);
}

/** Those that hold a certificate or its private key, unlike a `license.key` that has no certificate beside it. */
export function tlsKeysOf(secret: Secret): string[] {
  const keys = textsIn(secret).map(([key]) => key);
  const stems = new Set(keys.filter((key) => CERTIFICATE_KEY.test(key)).map((key) => key.replace(/[a-z]+$/i, '')));
  const isPrivateKey = (key: string): boolean =>
    USUAL_PRIVATE_KEY.test(key) || (PRIVATE_KEY.test(key) && stems.has(key.slice(0, -'key'.length)));
  return keys.filter((key) => CERTIFICATE_KEY.test(key) || isPrivateKey(key));
}

/** Whether it has keys for certificates, and each is too short to hold one. */
export function awaitsCertificate(secret: Secret): boolean {
  const texts = textsIn(secret).filter(([key]) => CERTIFICATE_KEY.test(key));
  return texts.length > 0 && texts.every(([, text]) => text.length <= MAX_PLACEHOLDER);
}

/** The keys that are empty, or hold a placeholder for a certificate or its private key. */
export function unfilledKeysOf(secret: Secret): string[] {
  // Under any other name than a file's, a short value may be a setting: TLS_CERT holds a path, and verify-cert a switch.
  const files = awaitsCertificate(secret) ? tlsKeysOf(secret).filter((key) => FILE_NAME.test(key)) : [];
  return textsIn(secret)
    .filter(([key, text]) => text === '' || (files.includes(key) && text.length <= MAX_PLACEHOLDER))
    .map(([key]) => key);
}

/** What can be kept of a Secret's manifest without any of its contents. Undefined where it fills every key. */
export function unfilledPartOf(secret: Secret): KubeObject | undefined {
  const keys = unfilledKeysOf(secret);
  if (keys.length === 0) return undefined;
  const { apiVersion, kind, metadata, stringData } = secret;
  const emptied = (areText: boolean): object =>
    Object.fromEntries(keys.filter((key) => Object.hasOwn(stringData ?? {}, key) === areText).map((key) => [key, '']));
  const { name, namespace } = metadata;
  return { apiVersion, kind, metadata: { name, namespace }, data: emptied(false), stringData: emptied(true) };
}
