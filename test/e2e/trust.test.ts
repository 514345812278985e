// The promises of docs/security.md that span commands, and the roles in deploy/.
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { type AddressInfo, createServer } from 'node:net';
import { join } from 'node:path';
import { load } from 'js-yaml';
import { beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { readCluster } from '../../src/io/cluster/read.ts';
import { connect } from '../../src/io/kube/connect.ts';
import { probeCallouts } from '../../src/io/probe/probe.ts';
import { calloutsOf } from '../../src/model/callout.ts';
import { Snapshot } from '../../src/model/snapshot.ts';
import {
  APPLICATION_API,
  base64,
  describeCluster,
  eventually,
  rule,
  scratchFolder,
  webhookFixture,
} from '../support/cluster/index.ts';
import { folderWith } from '../support/folder-with.ts';
import { application, FLUX, fluxLabels, kustomization, marked, tracked } from '../support/incidents/gitops.ts';
import { runProduct, runProductJson } from '../support/product.ts';

const yamlOf = (objects: object[]) => objects.map((object) => JSON.stringify(object)).join('\n---\n');
const fileOf = (...objects: object[]) => join(folderWith({ 'objects.yaml': yamlOf(objects) }), 'objects.yaml');
const faultsOf = ({ findings }) =>
  findings
    .filter(({ severity }) => severity !== 'info')
    .map(({ rule, object }) => `${rule} ${object.name}`)
    .sort();
const statesOf = ({ callouts }) => Object.fromEntries(callouts.map(({ object, state }) => [object.name, state]));

describeCluster('trust', { programs: ['helm3', 'kubectl'] }, (cluster) => {
  const released = webhookFixture({ name: 'released', certificate: 'expired' });
  const open = webhookFixture({ name: 'open', webhook: { failurePolicy: 'Ignore' } });
  // No dry run reaches these two, so only the service proxy can.
  const deletes = { rules: [rule(['limitranges'], ['DELETE'])] };
  const proxied = webhookFixture({ name: 'proxied', ...deletes });
  const unsigned = webhookFixture({ name: 'unsigned', certificate: 'other-ca', ...deletes });
  const down = webhookFixture({ name: 'down', replicas: 0 });
  const chart = folderWith({
    'Chart.yaml': '{ apiVersion: v2, name: released, version: 1.0.0 }',
    'templates/webhook.yaml': yamlOf(released.objects.slice(1)),
    'templates/login.yaml':
      '{ "apiVersion": "v1", "kind": "Secret", "metadata": { "name": "login" }, "stringData": { "password": "{{ .Values.password }}" } }',
  });
  const product = (args: string[]) => runProduct(args, { kubeconfig: cluster.kubeconfig, programs: ['helm3'] });

  beforeAll(async () => {
    await cluster.api.apply(...APPLICATION_API, ...FLUX, ...down.objects);
    await cluster.install(open, proxied, unsigned);
    const install = ['install', 'released', chart, '-n', 'released', '--create-namespace'];
    await cluster.helm3([...install, '--set', 'password=canary-old']);
    await cluster.waitForEndpoints(released.service);
    await cluster.api.apply(
      application('open', [open.configuration]),
      tracked(open.configuration, 'open'),
      kustomization('proxied', [proxied.configuration]),
      marked(proxied.configuration, fluxLabels('kustomize', 'proxied')),
    );
    await eventually(() => expect(cluster.api.create(released.sample, { dryRun: true })).rejects.toThrow('expired'));
  });

  describe('the roles in deploy/', () => {
    async function scanWith(roles: string[], ...flags: string[]) {
      const user = roles.join('-');
      const kubeconfig = await cluster.kubeconfigForUser(user);
      await cluster.kubectl(['apply', '-f', 'deploy']);
      for (const role of roles) {
        const binding = [`${user}-${role}`, `--clusterrole=webhook-doctor-${role}`, `--user=${user}`];
        await cluster.kubectl(['create', 'clusterrolebinding', ...binding]);
      }
      await cluster.settle();
      const saved = join(scratchFolder(), 'saved.json');
      const { json } = await runProductJson(['scan', '--save', saved, ...flags], { kubeconfig });
      return { json, unread: [...new Set(JSON.parse(readFileSync(saved, 'utf8')).gaps.map(({ kind }) => kind))] };
    }

    it('lets scan read all but Secrets, and nobody write', async () => {
      const { rules }: any = load(readFileSync('deploy/scan-role.yaml', 'utf8'));
      expect(new Set(rules.flatMap(({ verbs }) => verbs))).toEqual(new Set(['get', 'list']));
      const { json, unread } = await scanWith(['scan'], '--no-probe');
      expect(unread).toEqual(['Secret']);
      expect(faultsOf(json)).toEqual(['backend-unavailable down']);
      const forbidden = json.unknown.filter(({ why }) => /forbidden|permission/.test(why));
      expect(forbidden.length).toBeGreaterThan(0);
      for (const { why } of forbidden) expect(why).toMatch(/secret/i);
    });

    it('with Secrets, sees what an administrator sees', async () => {
      const { json, unread } = await scanWith(['scan', 'secrets'], '--no-probe');
      expect(unread).toEqual([]);
      expect(faultsOf(json)).toContain('certificate-expiry released');
      expect(json).toEqual((await runProductJson(['scan', '--no-probe'], { kubeconfig: cluster.kubeconfig })).json);
    });

    it('with probing, proves a webhook by dry run, by the metrics and through the proxy', async () => {
      const { json } = await scanWith(['scan', 'probe']);
      expect(statesOf(json)).toMatchObject({ released: 'failing', open: 'answering', proxied: 'answering' });
    });
  });

  it('takes no answer through the proxy for proof while the certificate does not verify', async () => {
    await cluster.clearReviews();
    const { json } = await runProductJson(['scan', '-n', 'unsigned'], { kubeconfig: cluster.kubeconfig });
    expect(await cluster.reviews({ namespace: 'unsigned' })).not.toEqual([]);
    expect(statesOf(json).unsigned).not.toBe('answering');
    expect(faultsOf(json)).toEqual(['certificate-mismatch unsigned']);
  });

  it.each([
    ['NoneOnDryRun', true],
    ['Some', false],
    ['Unknown', false],
  ])('sends a review to a webhook with sideEffects %s: %s', async (sideEffects, isSent) => {
    // Only v1beta1 could store the last two, so the snapshot is edited in place of the cluster.
    const client = connect({ kubeconfig: cluster.kubeconfig }, {});
    onTestFinished(() => client.close());
    const data = await readCluster(client);
    const configuration: any = data.objects.find(({ metadata, webhooks }) => webhooks && metadata.name === 'proxied');
    configuration.webhooks[0].sideEffects = sideEffects;
    const snapshot = new Snapshot(data);
    const callouts = calloutsOf(snapshot).filter(({ object }) => object.name === 'proxied');
    await cluster.clearReviews();
    await probeCallouts(client, snapshot, callouts, {});
    expect((await cluster.reviews({ namespace: 'proxied' })).length > 0).toBe(isSent);
  });

  it('shows no key, token or Helm value in any format, and stores nothing', async () => {
    const { key } = released.certificate;
    const secrets = ['canary', base64('canary-old'), base64('canary-new'), cluster.token];
    secrets.push(key.split('\n')[2], base64(key).slice(60, 120));
    const upgrade = ['plan', '--release', 'released', '-n', 'released', '--to', chart, '--set', 'password=canary-new'];
    const before = await cluster.fingerprint();
    for (const [args, format] of [
      ...['text', 'json', 'sarif', 'markdown', 'html'].map((each) => [['scan'], each] as const),
      [upgrade, 'text'],
      [upgrade, 'json'],
      [['lint', chart, '-n', 'released', '--set', 'password=canary-new'], 'json'],
      [['trace', '-f', fileOf(released.sample, released.secret)], 'json'],
      [['explain', 'failed calling webhook "released.example.com": x509: certificate has expired'], 'json'],
      [['wait', 'released', '--timeout', '0'], 'json'],
      [['fix', 'released'], 'text'],
    ] as const) {
      const { stdout, stderr } = await product([...args, '-v', '-o', format]);
      expect(stdout, stderr).toContain('released');
      for (const secret of secrets) expect(stdout + stderr, args[0]).not.toContain(secret);
    }
    expect(await cluster.fingerprint()).toEqual(before);
  });

  it('withholds what a webhook says of an existing Secret', async () => {
    const quoting = webhookFixture({
      name: 'quoting',
      type: 'mutating',
      rules: [rule(['secrets'], ['UPDATE'])],
      webhook: { objectSelector: { matchLabels: { quoted: 'yes' } } },
      // The API server's error quotes a patch that it cannot apply.
      behaviour: { answer: 'mutate', patch: [{ op: 'replace', path: '/canary/canary', value: 'canary' }] },
    });
    const metadata = { name: 'quoted', namespace: 'default', labels: { quoted: 'yes' } };
    const secret = { apiVersion: 'v1', kind: 'Secret', metadata, stringData: { password: 'canary' } };
    await cluster.api.apply(secret);
    await cluster.install(quoting);
    onTestFinished(() => cluster.remove(quoting, secret));
    await eventually(() => expect(cluster.api.patch(secret, {}, 'merge')).rejects.toThrow('canary'));
    const { stdout, stderr } = await product(['scan', '-v', '-o', 'json']);
    expect(stdout).toContain('withheld');
    expect(stdout + stderr).not.toContain('canary');
  });

  it('dials no address that it read from a cluster or a manifest', async () => {
    // The cluster has a network of its own, so only the product could reach this server.
    let connections = 0;
    const server = createServer((socket) => {
      connections++;
      socket.destroy();
    });
    await once(server.listen(0, '127.0.0.1'), 'listening');
    const url = `https://127.0.0.1:${(server.address() as AddressInfo).port}`;
    const { configuration, sample } = webhookFixture({ name: 'by-url', webhook: { clientConfig: { url } } });
    onTestFinished(async () => {
      server.close();
      await cluster.remove(configuration);
    });
    await cluster.api.apply(configuration);
    await cluster.settle();

    for (const args of [
      ['scan'],
      ['lint', fileOf(configuration)],
      ['plan', '--from', fileOf(configuration), '--uninstall'],
      ['trace', '-f', fileOf(sample)],
      ['explain', `failed calling webhook "by-url.example.com": Post "${url}": connection refused`],
      ['wait', 'by-url', '--timeout', '0'],
    ]) {
      const { stdout, stderr } = await product(args);
      expect(stdout, stderr).toContain(args[0] === 'lint' ? '1 webhook' : 'by-url');
    }
    expect(connections).toBe(0);
    await expect(fetch(url)).rejects.toThrow('fetch failed');
    expect(connections).toBe(1);
  });
});
