import { lstatSync, readdirSync, readFileSync, statSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { base64 } from '../../test/cluster/certificates.ts';
import { workloadObject } from '../../test/cluster/fixtures.ts';
import { scratchFolder } from '../../test/cluster/scratch.ts';
import { liveWebhook, snapshotOf } from '../../test/snapshots.ts';
import { Snapshot } from '../model/snapshot.ts';
import { diagnose } from '../rules/diagnose.ts';
import { loadSnapshot, saveSnapshot } from './saved-snapshot.ts';

const VERSION_1 = 'test/fixtures/snapshot-v1.json';
const hook = liveWebhook();
const newFile = () => join(scratchFolder(), 'snapshot.json');

async function saved(...objects): Promise<string> {
  const file = newFile();
  await saveSnapshot(file, snapshotOf(objects).data);
  return readFileSync(file, 'utf8');
}

function load(content: string | Buffer) {
  const file = newFile();
  writeFileSync(file, content);
  return loadSnapshot([file]);
}

it('still opens version 1', async () => {
  const { findings } = diagnose(new Snapshot(await loadSnapshot([VERSION_1])));
  const errors = findings.filter(({ severity }) => severity === 'error');
  expect(errors.map(({ rule, object }) => [rule, object.name])).toEqual([['certificate-expiry', 'expired']]);
});

it('opens a snapshot that PowerShell has copied', async () => {
  const text = `\uFEFF${readFileSync(VERSION_1, 'utf8')}`;
  for (const encoding of ['utf8', 'utf16le'] as const) {
    expect(await load(Buffer.from(text, encoding))).toEqual(await loadSnapshot([VERSION_1]));
  }
});

it('replaces a file, through a link, with one that only its owner reads', async () => {
  const folder = scratchFolder();
  const [file, link] = [join(folder, 'file'), join(folder, 'link')];
  writeFileSync(file, 'old', { mode: 0o644 });
  symlinkSync(file, link);
  await saveSnapshot(link, snapshotOf(hook.objects).data);
  expect(statSync(file).mode & 0o777).toBe(0o600);
  expect(lstatSync(link).isSymbolicLink()).toBe(true);
  expect(readdirSync(folder)).toEqual(['file', 'link']);
  expect((await loadSnapshot([file])).objects).toHaveLength(hook.objects.length);
});

it('says why it cannot save', async () => {
  const file = join(scratchFolder(), 'absent', 'file');
  await expect(saveSnapshot(file, snapshotOf([]).data)).rejects.toThrow(`to ${file}: no such file or directory.`);
});

it.each([
  [
    'a newer version',
    (text) => JSON.stringify({ ...JSON.parse(text), version: 2, objects: 'new' }),
    /version 2.*Upgrade/,
  ],
  ['a truncated file', (text) => text.slice(0, 500), 'truncated'],
  ['a syntax error, at its line', (text) => text.replace('"objects":', '\n\n"objects" '), /:3: invalid YAML or JSON/],
  ['a wrong type, at its line', (text) => text.replace(/"gaps":\[\]/, '\n"gaps":3'), /:2: .*gaps must be a list/],
  ['a wrong type', (text) => JSON.stringify({ ...JSON.parse(text), coverage: 3 }), 'coverage must be a list'],
  [
    'a nameless kind',
    (text) => text.replace('"kind":"Pod","metadata"', '"metadata"'),
    /objects\[\d+\]\.kind is missing/,
  ],
  ['deep nesting', (text) => text.replace('{', `{"x":${'['.repeat(200)}${']'.repeat(200)},`), '100 levels'],
])('refuses %s', async (_, damage, message) => {
  await expect(load(damage(await saved(...hook.objects)))).rejects.toThrow(message);
});

it("passes over other programs' files in a folder of dumps", async () => {
  const folder = scratchFolder();
  writeFileSync(join(folder, 'dump.json'), JSON.stringify({ apiVersion: 'v1', kind: 'List', items: hook.objects }));
  writeFileSync(join(folder, 'stack.yaml'), 'kind: !Sub [a, b]\nname: {{ name }}\n');
  expect((await loadSnapshot([folder])).objects).toHaveLength(hook.objects.length);
});

it('does not mix a snapshot with other files', async () => {
  await expect(loadSnapshot([VERSION_1, 'package.json'])).rejects.toThrow('cannot be combined');
});

describe('what is saved', () => {
  const running = (container) => workloadObject({ name: 'app', container });
  const object = (apiVersion, kind, rest) => ({ apiVersion, kind, metadata: { name: 'a', namespace: 'a' }, ...rest });
  const annotated = (target, annotations) => ({ ...target, metadata: { ...target.metadata, annotations } });
  const LAST_APPLIED = 'kubectl.kubernetes.io/last-applied-configuration';

  it.each([
    ['Secret data', object('v1', 'Secret', { data: { a: base64('canary') }, stringData: { b: 'canary' } })],
    ["a Secret's annotations", annotated(hook.secret, { 'example.com/backup': 'canary' })],
    ['a copy of the object', annotated(running({}), { [LAST_APPLIED]: 'canary', 'kapp.k14s.io/original': 'canary' })],
    [
      'a copy in a template',
      object('apps/v1', 'Deployment', { spec: { template: annotated({}, { [LAST_APPLIED]: 'canary' }) } }),
    ],
    ['a token in an annotation', annotated(running({}), { 'example.com/api-token': 'canary' })],
    ['variables', running({ env: ['DB', 'TOKEN', 'DB_PATH'].map((name) => ({ name, value: 'user=a canary' })) })],
    ['flags', running({ args: ['--api-key=canary', '--password', 'canary', '--db=postgres://me:canary@db/x'] })],
    ['scripts', running({ command: ['sh', '-c', 'PASSWORD="a canary" curl -H "Authorization: Bearer canary123"'] })],
    ['headers', running({ readinessProbe: { httpGet: { httpHeaders: [{ name: 'X-Key', value: 'canary' }] } } })],
    ['settings', object('v1', 'ConfigMap', { data: { a: 'canary' }, binaryData: { b: base64('canary') } })],
    ['Flux values', object('helm.toolkit.fluxcd.io/v2', 'HelmRelease', { spec: { values: { a: 'canary' } } })],
    [
      'Argo CD values',
      object('argoproj.io/v1alpha1', 'Application', {
        spec: { sources: [{ helm: { valuesObject: { a: 'canary' }, parameters: [{ value: 'canary' }] } }] },
        status: { history: [{ source: { helm: { values: 'a: canary' } } }] },
      }),
    ],
    ['custom resources', object('example.com/v1', 'Database', { spec: { login: 'canary' } })],
  ])('leaves out %s', async (_, leaky) => {
    const text = await saved(leaky);
    expect(text).toContain(leaky.kind);
    expect(text).not.toMatch(new RegExp(`canary|${base64('canary')}`));
  });

  it('keeps a certificate, but not the key that was stored with it', async () => {
    const { cert, key } = hook.certificate;
    const both = base64(key + cert);
    const configuration = structuredClone(hook.configuration);
    configuration.webhooks[0].clientConfig.caBundle = both;
    const { objects } = JSON.parse(await saved({ ...hook.secret, data: { 'both.pem': both } }, configuration));
    expect([objects[0].data['both.pem'], objects[1].webhooks[0].clientConfig.caBundle]).toEqual([
      base64(cert),
      base64(cert),
    ]);
  });

  it("keeps kubectl's copy of a configuration, by which a field conflict is found", async () => {
    const applied = structuredClone(hook.configuration);
    applied.webhooks[0].namespaceSelector = { matchExpressions: [{ key: 'tenant', operator: 'Exists' }] };
    const { objects } = JSON.parse(await saved(annotated(applied, { [LAST_APPLIED]: JSON.stringify(applied) })));
    expect(JSON.parse(objects[0].metadata.annotations[LAST_APPLIED])).toEqual(applied);
  });

  it('keeps what the rules go by', async () => {
    const workload = running({
      args: [
        '--tls-private-key=/tls/tls.key',
        '--secret-name=hook-tls',
        '--enable-auth=true',
        '--proxy-server-host=tunnel',
        '--port',
        '8443',
      ],
      env: [
        { name: 'WEBHOOK_CONFIG_NAME', value: 'hook' },
        { name: 'ENABLE_WEBHOOKS', value: 'false' },
        { name: 'TOKEN', valueFrom: { secretKeyRef: { name: 'a', key: 'b' } } },
      ],
    });
    const objects = [workload, hook.configuration, hook.service, hook.slice];
    expect(JSON.parse(await saved(...objects)).objects).toEqual(objects);
  });
});
