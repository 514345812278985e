import { lstatSync, readdirSync, readFileSync, statSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { base64 } from '../../../test/support/cluster/certificates.ts';
import { scratchFolder } from '../../../test/support/cluster/scratch.ts';
import { liveWebhook, snapshotOf } from '../../../test/support/snapshots.ts';
import { Snapshot } from '../../model/snapshot.ts';
import { diagnose } from '../../report/diagnose.ts';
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
    (text) => JSON.stringify({ ...JSON.parse(text), version: 3, objects: 'new' }),
    /version 3.*Upgrade/,
  ],
  ['a file without its derived facts', (text) => text.replace('"derived"', '"other"'), 'derived is missing'],
  ['a truncated file', (text) => text.slice(0, 500), 'truncated'],
  ['a syntax error, at its line', (text) => text.replace('"objects":', '\n\n"objects" '), /:3: invalid YAML or JSON/],
  ['a wrong type, at its line', (text) => text.replace(/"gaps":\[\]/, '\n"gaps":3'), /:2: .*gaps must be a list/],
  ['a wrong type', (text) => JSON.stringify({ ...JSON.parse(text), coverage: 3 }), 'coverage must be a list'],
  [
    'a nameless kind',
    (text) => text.replace('"kind":"Pod","metadata"', '"metadata"'),
    /objects\[\d+\]\.kind is missing/,
  ],
  ['an unknown origin', (text) => text.replace('"origin":"', '$&x'), 'origin must be one of cluster, dump, manifests'],
  ['a wrong time', (text) => text.replace(/"capturedAt":"[^"]*"/, '"capturedAt":"x"'), 'capturedAt must be a time'],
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

it('takes a null field as left out', async () => {
  const opened = await load(JSON.stringify({ ...JSON.parse(await saved()), releases: null }));
  expect(opened).not.toHaveProperty('releases');
});

it('does not mix a snapshot with other files', async () => {
  await expect(loadSnapshot([VERSION_1, 'package.json'])).rejects.toThrow('cannot be combined');
});

it('carries no text over from version 1, and takes any key of its Secrets for a private one', async () => {
  const old = JSON.parse(readFileSync(VERSION_1, 'utf8'));
  const { metadata, spec } = old.objects.find(({ kind }) => kind === 'Pod');
  metadata.annotations = { note: 'canary' };
  spec.containers[0].args = ['-pcanary'];
  const opened = await load(JSON.stringify(old));
  const file = newFile();
  await saveSnapshot(file, opened);
  expect(readFileSync(file, 'utf8')).not.toContain('canary');
  expect(JSON.parse(readFileSync(file, 'utf8')).version).toBe(2);
  const again = new Snapshot(await loadSnapshot([file]));
  expect(diagnose(again).findings).toEqual(diagnose(new Snapshot(opened)).findings);
  expect(again.all('Secret')[0].privateKeyNames).toContain('tls.key');
});

it('keeps a certificate, but not the key that was stored with it', async () => {
  const { cert, key } = hook.certificate;
  const both = base64(key + cert);
  const configuration = structuredClone(hook.configuration);
  configuration.webhooks[0].clientConfig.caBundle = both;
  const { objects } = JSON.parse(await saved({ ...hook.secret, data: { 'both.pem': both } }, configuration));
  for (const kept of [objects[0].data['both.pem'], objects[1].webhooks[0].clientConfig.caBundle]) {
    expect(atob(kept).trim()).toBe(cert.trim());
  }
});
