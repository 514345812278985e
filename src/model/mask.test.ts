import { createHash } from 'node:crypto';
import { describe, expect, it } from 'vitest';
import { isToken, maskAddress, maskCredentials, maskProgramError } from './mask.ts';

const digest = (seed) => createHash('sha256').update(String(seed)).digest();
const HEX = digest('a').toString('hex');

describe('an address', () => {
  it.each([
    '/validate-apps-v1-deployment',
    '/mutate--v1-pod',
    '/validate-infrastructure-cluster-x-k8s-io-v1beta1-awsmanagedcontrolplane',
    '/validate-route53-services-k8s-aws-v1alpha1-ec2nodeclass',
    '/mutate-elbv2-k8s-aws-v1beta1-targetgroupbinding',
    '/apis/admission.example.io/v1alpha1/validatingadmissionreviews',
    '/v1/webhook/validation/clusters.management.cattle.io',
    '/validateV1alpha1HTTPRoute',
    '/CustomResourceConversion',
    '/validate-postgresql-cnpg-io-v1-scheduledbackup',
    '/inject/cluster/Kubernetes/net/network1',
    '/token/validate',
    '/validate-oauth2-x509-rds-sqs-sns-v1-dnscfg',
    '/metadata/labels/app.kubernetes.io~1name',
    'https://example.com/docs/page#section',
    '/api/v1/namespaces/a/pods/hook-5d8f7c9b6d-x7k2p/log',
    'https://hook.policy.svc:443/validate?timeout=10s',
    'https://[fd00::1]:8443/convert',
    'ssh://git@example.com/team/repo?ref=v1.2.3',
    'oci://registry.example:5000/team/chart@v1',
  ])('%s stays readable', (address) => {
    expect(maskAddress(address)).toBe(address);
    expect(maskCredentials(`Post "${address}": EOF, at ${address}.`)).toBe(`Post "${address}": EOF, at ${address}.`);
  });

  it.each([
    [`/validate/${HEX}`, '/validate/REDACTED'],
    [`/${HEX}/mutate`, '/REDACTED/mutate'],
    ['/hook/3f2b8c1e-9d4a-4e6f-8a7b-1c2d3e4f5a6b', '/hook/REDACTED'],
    ['/v/tok_9f86d081_884c7d65', '/v/REDACTED'],
    ['/v/Zk3x9QpL', '/v/REDACTED'],
    ['/token/hunter2', '/token/REDACTED'],
    ['/secret/correct-horse-battery', '/secret/REDACTED'],
    ['/v/validate;token=hunter', '/v/REDACTED'],
    ['/validate?key=abc&timeout=5s', '/validate?key=REDACTED&timeout=5s'],
    ['https://h.example?abc', 'https://h.example?REDACTED'],
    ['https://h.example/a#key=abc', 'https://h.example/a#key=REDACTED'],
    ['https://h.example/services/T0/B0/xY3kP9qL2mN8vB4cZ7wE1rT5', 'https://h.example/services/T0/B0/REDACTED'],
    ['https://ci:pw@h.example:8443/a', 'https://REDACTED@h.example:8443/a'],
    ['https://pat@h.example/a', 'https://REDACTED@h.example/a'],
    ['https://ci:p/w@h.example/a', 'https://REDACTED@h.example/a'],
    ['https://ci:p@w@h.example/a', 'https://REDACTED@h.example/a'],
  ])('%s is masked', (address, masked) => {
    expect(maskAddress(address)).toBe(masked);
    expect(maskAddress(masked)).toBe(masked);
    expect(maskCredentials(`Post "${address}": EOF, at ${address}.`)).toBe(`Post "${masked}": EOF, at ${masked}.`);
  });

  it.each([
    ['hex', (bytes) => bytes.toString('hex').slice(0, 16)],
    ['base64url', (bytes) => bytes.toString('base64url').slice(0, 32)],
    ['letters', (bytes) => String.fromCharCode(...bytes.map((byte) => 97 + (byte % 26)))],
    ['base36', (bytes) => BigInt(`0x${bytes.toString('hex')}`).toString(36)],
  ])('knows a random token in %s', (_, encode) => {
    const tokens = Array.from({ length: 500 }, (_, seed) => encode(digest(seed)));
    expect(tokens.filter((token) => !isToken(token))).toEqual([]);
  });
});

describe('a text', () => {
  it.each([
    [`policy/hook:443/validate/${HEX}`, 'policy/hook:443/validate/REDACTED'],
    [`{"path":"/validate/${HEX}"}`, '{"path":"/validate/REDACTED"}'],
    ['lstat /repo/http:/ci:pw@127.0.0.1:9080/base.yaml', 'lstat /repo/http:/REDACTED@127.0.0.1:9080/base.yaml'],
    ["from 'ci:pw@example.com/team/repo'", "from 'REDACTED@example.com/team/repo'"],
  ])('%s is masked', (text, masked) => expect(maskCredentials(text)).toBe(masked));

  it.each([
    `example.com/app:1.2@sha256:${HEX}`,
    `example.com:5000/app@sha256:${HEX}`,
    `example.com:5000/team/app:v1-${HEX}`,
    `Secret ns/${HEX}`,
    'User "oidc:ann@example.com" cannot get a/b',
  ])('%s stays', (text) => expect(maskCredentials(text)).toBe(text));

  it('keeps the name of a folder on this machine', () => {
    const isLocal = (path) => path === `/tmp/${HEX}`;
    expect(maskCredentials(`/tmp/${HEX}/a.yaml /v/${HEX}`, isLocal)).toBe(`/tmp/${HEX}/a.yaml /v/REDACTED`);
  });
});

describe("a program's error", () => {
  it.each([
    'fatal: unable to access https://ci:s3cret@example.com/repo.git/',
    'Authorization: Bearer s3cret',
    'Authorization: Basic s3cret==',
    'refresh failed: client_secret=s3cret&a=b',
    '{"access_token": "s3cret"}',
    'password: s3cret',
    'login --password s3cret failed',
    'bad value ghp_s3cretQ7xK2mP9vL4nR8tY1wZ5',
    'eyJs3cretabcdef.abc.def has expired',
    `-----BEGIN PRIVATE KEY-----\ns3cret/${'A'.repeat(57)}\n`,
  ])('%s is masked', (text) => expect(maskProgramError(text)).not.toContain('s3cret'));

  it.each([
    'error: cannot refresh the token: the session has expired',
    'invalid bearer token',
    'execution error at (app/templates/secret.yaml:3:4): adminPassword is required',
    'nil pointer evaluating interface {}.validatingWebhookConfiguration',
    `lstat /tmp/${HEX}/base: no such file or directory`,
  ])('%s stays', (text) => expect(maskProgramError(text)).toBe(text));
});
