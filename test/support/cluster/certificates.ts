// Certificates are encoded here, so that fixtures need no `await` and owe nothing to the product's own issuer.
import { createPublicKey, generateKeyPairSync, randomBytes, sign } from 'node:crypto';
import { isIPv4 } from 'node:net';

export interface KeyPair {
  cert: string;
  key: string;
}

export interface Authority extends KeyPair {
  name: string;
}

interface Validity {
  notBefore?: Date;
  notAfter?: Date;
}

interface CertificateOptions extends Validity {
  /** DNS names and IPv4 addresses. */
  names?: string[];
  commonName?: string;
  organizations?: string[];
}

export const daysFromNow = (days: number): Date => new Date(Date.now() + days * 86_400_000);
export const base64 = (text: string): string => Buffer.from(text).toString('base64');

export function createCa(
  name = `test-ca-${randomBytes(4).toString('hex')}`,
  given: CertificateOptions = {},
  issuer?: Authority,
): Authority {
  const key = createKey();
  const extensions = [
    extension(OID.basicConstraints, sequence(TRUE)),
    extension(OID.keyUsage, hex('03020186')),
    ...altNames(given),
  ];
  const options = { notBefore: daysFromNow(-365), notAfter: daysFromNow(3650), ...given, commonName: name };
  return { name, key, cert: certificate(issuer ?? { name, key }, key, options, extensions) };
}

/** A certificate for servers and clients, valid from yesterday for a year unless told otherwise. */
export function issueCertificate(ca: Authority, options: CertificateOptions): KeyPair {
  const key = createKey();
  const extensions = [
    extension(OID.keyUsage, hex('03020780')),
    extension(OID.extendedKeyUsage, sequence(OID.serverAuth, OID.clientAuth), false),
    ...altNames(options),
  ];
  return { key, cert: certificate(ca, key, options, extensions) };
}

export type CertificateFault = 'expired' | 'not-yet-valid' | 'wrong-name' | 'other-ca';

export function servingCertificate(ca: Authority, names: string[], fault?: CertificateFault): KeyPair {
  return issueCertificate(fault === 'other-ca' ? createCa() : ca, {
    names: fault === 'wrong-name' ? ['elsewhere.svc'] : names,
    ...(fault === 'expired' && { notBefore: daysFromNow(-30), notAfter: daysFromNow(-1) }),
    ...(fault === 'not-yet-valid' && { notBefore: daysFromNow(1) }),
  });
}

const hex = (digits: string): Buffer => Buffer.from(digits, 'hex');
const sequence = (...parts: Buffer[]): Buffer => der(0x30, ...parts);
const TRUE = hex('0101ff');
const VERSION_3 = hex('a003020102');
const OID = {
  commonName: hex('0603550403'),
  organization: hex('060355040a'),
  keyUsage: hex('0603551d0f'),
  subjectAltName: hex('0603551d11'),
  basicConstraints: hex('0603551d13'),
  extendedKeyUsage: hex('0603551d25'),
  serverAuth: hex('06082b06010505070301'),
  clientAuth: hex('06082b06010505070302'),
  ecdsaWithSha256: hex('06082a8648ce3d040302'),
};

function der(tag: number, ...parts: Buffer[]): Buffer {
  const body = Buffer.concat(parts);
  const size = body.length;
  const length = size < 0x80 ? [size] : size < 0x100 ? [0x81, size] : [0x82, size >> 8, size & 0xff];
  return Buffer.concat([Buffer.from([tag, ...length]), body]);
}

function createKey(): string {
  return generateKeyPairSync('ec', {
    namedCurve: 'P-256',
    privateKeyEncoding: { type: 'pkcs8', format: 'pem' },
    publicKeyEncoding: { type: 'spki', format: 'pem' },
  }).privateKey;
}

function extension(oid: Buffer, value: Buffer, critical = true): Buffer {
  return sequence(oid, ...(critical ? [TRUE] : []), der(0x04, value));
}

function altNames(options: CertificateOptions): Buffer[] {
  const names = (options.names ?? []).map((name) =>
    isIPv4(name) ? der(0x87, Buffer.from(name.split('.').map(Number))) : der(0x82, Buffer.from(name)),
  );
  return names.length > 0 ? [extension(OID.subjectAltName, sequence(...names), false)] : [];
}

function distinguishedName(commonName: string, organizations: string[] = []): Buffer {
  const part = (oid: Buffer, value: string): Buffer => der(0x31, sequence(oid, der(0x0c, Buffer.from(value))));
  return sequence(...organizations.map((name) => part(OID.organization, name)), part(OID.commonName, commonName));
}

function time(date: Date): Buffer {
  const digits = `${date.toISOString().slice(0, 19).replace(/\D/g, '')}Z`;
  return date.getUTCFullYear() < 2050 ? der(0x17, Buffer.from(digits.slice(2))) : der(0x18, Buffer.from(digits));
}

function certificate(
  issuer: Omit<Authority, 'cert'>,
  subjectKey: string,
  options: CertificateOptions,
  extensions: Buffer[],
): string {
  const algorithm = sequence(OID.ecdsaWithSha256);
  const signed = sequence(
    VERSION_3,
    der(0x02, hex('01'), randomBytes(12)),
    algorithm,
    distinguishedName(issuer.name),
    sequence(time(options.notBefore ?? daysFromNow(-1)), time(options.notAfter ?? daysFromNow(365))),
    distinguishedName(options.commonName ?? options.names?.[0] ?? 'test', options.organizations),
    createPublicKey(subjectKey).export({ type: 'spki', format: 'der' }),
    der(0xa3, sequence(...extensions)),
  );
  const whole = sequence(signed, algorithm, der(0x03, hex('00'), sign('sha256', signed, issuer.key)));
  const lines = whole.toString('base64').match(/.{1,64}/g)!;
  return ['-----BEGIN CERTIFICATE-----', ...lines, '-----END CERTIFICATE-----', ''].join('\n');
}
