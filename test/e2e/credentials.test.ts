import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { connect as connectTls } from 'node:tls';
import { describe, expect, it } from 'vitest';
import { connect } from '../../src/io/kube/connect.ts';
import { portForward } from '../../src/io/kube/port-forward.ts';
import { watch } from '../../src/io/kube/watch.ts';
import {
  backendFixture,
  base64,
  createCa,
  describeCluster,
  eventually,
  issueCertificate,
  scratchFolder,
} from '../support/cluster/index.ts';
import { httpProxyTo, mockApiServer, socksProxyTo } from '../support/cluster/mock-servers.ts';
import { runProduct } from '../support/product.ts';

function write(content: unknown, name: string = randomUUID(), folder = scratchFolder()): string {
  const path = join(folder, name);
  writeFileSync(path, typeof content === 'string' ? content : JSON.stringify(content), { mode: 0o700 });
  return path;
}

async function identity(client) {
  const body = { apiVersion: 'authentication.k8s.io/v1', kind: 'SelfSubjectReview' };
  const path = '/apis/authentication.k8s.io/v1/selfsubjectreviews';
  return (await client.json({ method: 'POST', path, body })).status.userInfo;
}

/** A credential plugin that prints each status in turn, and then the last one again. */
function plugin(...statuses: object[]) {
  const log = write('');
  const script = `
    const fs = require('fs');
    fs.appendFileSync(process.env.LOG, process.env.KUBERNETES_EXEC_INFO + '\\n');
    const statuses = ${JSON.stringify(statuses)};
    const status = statuses[fs.readFileSync(process.env.LOG, 'utf8').split('\\n').length - 2] ?? statuses.at(-1);
    console.log(JSON.stringify({ kind: 'ExecCredential', apiVersion: 'client.authentication.k8s.io/v1', status }));`;
  const exec = {
    apiVersion: 'client.authentication.k8s.io/v1',
    command: process.execPath,
    args: [write(script)],
    env: [{ name: 'LOG', value: log }],
    interactiveMode: 'Never',
    provideClusterInfo: true,
  };
  const runs = () =>
    readFileSync(log, 'utf8')
      .split('\n')
      .filter(Boolean)
      .map((line) => JSON.parse(line));
  return { exec, runs };
}

describeCluster('credentials', { programs: ['kubectl'] }, (cluster) => {
  const document = (user: object, entry: object = {}) => ({
    apiVersion: 'v1',
    kind: 'Config',
    'current-context': 'test',
    clusters: [
      {
        name: 'c',
        cluster: { server: cluster.server, 'certificate-authority-data': base64(cluster.ca.cert), ...entry },
      },
    ],
    users: [{ name: 'u', user }],
    contexts: [{ name: 'test', context: { cluster: 'c', user: 'u' } }],
  });
  const clientOf = (user: object, entry?: object, env = {}) =>
    connect({ kubeconfig: write(document(user, entry)) }, env);
  const pairOf = (commonName: string) => issueCertificate(cluster.ca, { commonName });
  const port = () => Number(new URL(cluster.server).port);

  /** Who the server takes us for, which must be who it takes kubectl for. */
  async function sameAsKubectl(kubeconfig: string, options = {}, flags: string[] = []) {
    const ours = await identity(connect(options, { KUBECONFIG: kubeconfig }));
    const { stdout } = await cluster.kubectl(['auth', 'whoami', '-o', 'json', ...flags], { kubeconfig });
    expect(ours).toEqual(JSON.parse(stdout).status.userInfo);
    return ours;
  }

  it('uses tokens, token files and client certificates, with paths relative to the kubeconfig', async () => {
    const folder = scratchFolder();
    const pair = pairOf('jo');
    for (const [name, text] of Object.entries({ ...pair, token: `${cluster.token}\n`, ca: cluster.ca.cert })) {
      write(text, name, folder);
    }
    const authority = { 'certificate-authority-data': undefined, 'certificate-authority': 'ca' };
    const as = (user: object) => sameAsKubectl(write(document(user, authority), 'config', folder));
    expect((await as({ token: cluster.token })).groups).toContain('system:masters');
    expect((await as({ tokenFile: 'token' })).groups).toContain('system:masters');
    expect((await as({ 'client-certificate': 'cert', 'client-key': 'key' })).username).toBe('jo');
    const inline = { 'client-certificate-data': base64(pair.cert), 'client-key-data': base64(pair.key) };
    expect((await as(inline)).username).toBe('jo');
  });

  it('merges kubeconfigs, where the first to set something wins', async () => {
    const user = (name: string) => {
      const { cert, key } = pairOf(name);
      return { 'client-certificate-data': base64(cert), 'client-key-data': base64(key) };
    };
    const first = { ...document(user('first')), clusters: null };
    const second = { ...document(user('shadowed')), 'current-context': 'other' };
    second.users.push({ name: 'v', user: user('second') });
    second.contexts.push({ name: 'other', context: { cluster: 'c', user: 'v' } });
    const merged = [join(scratchFolder(), 'absent'), write('# empty\n'), write(first), write(second)].join(delimiter);
    expect((await sameAsKubectl(merged)).username).toBe('first');
    expect((await sameAsKubectl(merged, { context: 'other' }, ['--context', 'other'])).username).toBe('second');
  });

  it('impersonates', async () => {
    const flags = ['--as', 'jo', '--as-group', 'a', '--as-group', 'b'];
    const seen = await sameAsKubectl(cluster.kubeconfig, { as: 'jo', asGroup: ['a', 'b'] }, flags);
    expect(seen).toMatchObject({ username: 'jo', groups: ['a', 'b', 'system:authenticated'] });
  });

  it('reads a token file again when the server refuses the token', async () => {
    const tokenFile = write('stale');
    const client = clientOf({ tokenFile });
    await expect(identity(client)).rejects.toMatchObject({ status: 401 });
    writeFileSync(tokenFile, cluster.token);
    expect((await identity(client)).groups).toContain('system:masters');
  });

  it("uses a pod's service account when there is no kubeconfig", async () => {
    await cluster.createNamespace('inside');
    const { status } = await cluster.api.post('/api/v1/namespaces/inside/serviceaccounts/default/token', {});
    const folder = scratchFolder();
    const files = { token: status.token, 'ca.crt': cluster.ca.cert, namespace: 'inside' };
    for (const [name, text] of Object.entries(files)) write(text, name, folder);
    const env = { KUBERNETES_SERVICE_HOST: '127.0.0.1', KUBERNETES_SERVICE_PORT: String(port()) };
    const client = connect({}, { ...env, HOME: scratchFolder(), WEBHOOK_DOCTOR_SERVICE_ACCOUNT_DIR: folder });
    expect(client.namespace).toBe('inside');
    expect((await identity(client)).username).toBe('system:serviceaccount:inside:default');
  });

  describe('a credential plugin', () => {
    it('runs once for many requests, and is told what kubectl tells it', async () => {
      const { exec, runs } = plugin({ token: cluster.token });
      const kubeconfig = write(document({ exec }));
      const client = connect({ kubeconfig }, {});
      await Promise.all(Array.from({ length: 20 }, () => identity(client)));
      expect(runs()).toHaveLength(1);
      await cluster.kubectl(['version'], { kubeconfig });
      const [ours, theirs] = runs();
      expect(theirs).toMatchObject(ours);
      expect(ours.spec.cluster.server).toBe(cluster.server);
    });

    it('runs again when its token is refused', async () => {
      const { exec, runs } = plugin({ token: 'revoked' }, { token: cluster.token });
      const client = clientOf({ exec });
      await Promise.all(Array.from({ length: 5 }, () => identity(client)));
      expect(runs()).toHaveLength(2);
    });

    it('runs again when its certificate expires, and the new one is used', async () => {
      const statusOf = ({ cert, key }) => ({ clientCertificateData: cert, clientKeyData: key });
      const { exec } = plugin(
        { ...statusOf(pairOf('old')), expirationTimestamp: new Date().toISOString() },
        statusOf(pairOf('new')),
      );
      const client = clientOf({ exec });
      expect((await identity(client)).username).toBe('old');
      await eventually(async () => expect((await identity(client)).username).toBe('new'));
    });

    it.each([
      [{ command: './absent', installHint: 'Ask the platform team.' }, 'is not installed\nAsk the platform team.'],
      [{ args: ['-e', 'console.error("session expired"); process.exit(3)'] }, /session expired\n.*exit status 3/],
      [{ args: ['-e', 'console.log("hunter2")'] }, 'printed no ExecCredential'],
      [{ interactiveMode: 'Always' }, 'needs a terminal'],
    ])('that fails is named: %j', async (change, message) => {
      const kubeconfig = write(document({ exec: { ...plugin().exec, ...change } }));
      const { code, stderr } = await runProduct(['scan', '--no-probe'], { kubeconfig });
      expect(code).toBe(2);
      expect(stderr).toMatch(message);
      expect(stderr).not.toMatch(/hunter2|This is unexpected/);
    });
  });

  describe('the way to the server', () => {
    const admin = { token: cluster.token };
    // The proxies lead to the cluster whatever they are asked for. Nothing else knows this name.
    const hidden = { server: 'https://api.invalid:6443', 'tls-server-name': '127.0.0.1' };

    it('goes through proxy-url, with its password', async () => {
      const proxy = await httpProxyTo(port());
      await identity(clientOf(admin, { ...hidden, 'proxy-url': proxy.url.replace('//', '//me:p%40ss@') }));
      expect(proxy.tunnels[0]).toMatchObject({
        url: 'api.invalid:6443',
        headers: { 'proxy-authorization': `Basic ${base64('me:p@ss')}` },
      });
    });

    it('goes through HTTPS_PROXY, with a client certificate', async () => {
      const proxy = await httpProxyTo(port());
      const { cert, key } = pairOf('jo');
      const user = { 'client-certificate-data': base64(cert), 'client-key-data': base64(key) };
      expect((await identity(clientOf(user, hidden, { HTTPS_PROXY: proxy.url }))).username).toBe('jo');
    });

    it('goes through a SOCKS proxy, which resolves the name', async () => {
      const proxy = await socksProxyTo(port());
      await identity(clientOf(admin, { ...hidden, 'proxy-url': proxy.url }));
      expect(proxy.requests[0]).toContain('api.invalid');
    });

    it("verifies the server's certificate, also behind a proxy, unless told not to", async () => {
      const stranger = { 'certificate-authority-data': base64(createCa().cert) };
      const proxies = [undefined, (await httpProxyTo(port())).url, (await socksProxyTo(port())).url];
      for (const proxy of proxies) {
        const clientWith = (entry: object) => clientOf(admin, { 'proxy-url': proxy, ...entry });
        await expect(identity(clientWith(stranger))).rejects.toThrow('did not sign its certificate');
        await expect(identity(clientWith({ 'tls-server-name': 'other.test' }))).rejects.toThrow('other.test');
        await identity(clientWith({ 'certificate-authority-data': undefined, 'insecure-skip-tls-verify': true }));
      }
    });

    it('keeps the path of the server, as behind Rancher', async () => {
      const { url, ca, calls } = await mockApiServer(({ reply }) => reply(200, { gitVersion: 'v1.34.0' }));
      await clientOf(admin, {
        server: `${url}/k8s/c-1/`,
        'certificate-authority-data': base64(ca.cert),
      }).serverVersion();
      expect(calls[0].path).toBe('/k8s/c-1/version');
    });

    it('carries port-forwards and watches too', async () => {
      const client = clientOf(admin, { ...hidden, 'proxy-url': (await httpProxyTo(port())).url });
      const backend = backendFixture({ name: 'forwarded' });
      const controller = new AbortController();
      const changes: string[] = [];
      const listed = new Promise((onList) => {
        const onChange = (change, { metadata }) => changes.push(`${change} ${metadata.name}`);
        void watch(client, 'Service', { namespace: 'forwarded', signal: controller.signal, onList, onChange });
      });
      expect(await listed).toEqual([]);
      await cluster.install(backend);
      await eventually(() => expect(changes).toEqual(['ADDED forwarded']));
      controller.abort();

      const [{ metadata }] = await cluster.waitForPods(backend.pods);
      const target = { namespace: 'forwarded', pod: metadata.name, port: 8443 };
      const socket = await portForward(client, target);
      const tls = connectTls({ socket, ca: backend.ca.cert, servername: 'forwarded.forwarded.svc' });
      await once(tls, 'secureConnect');
      tls.destroy();
      await expect(portForward(client, { ...target, pod: 'absent' })).rejects.toMatchObject({ status: 404 });
      await expect((await portForward(client, { ...target, port: 1 })).toArray()).rejects.toThrow(
        'error forwarding port 1',
      );
    });
  });

  it.each([
    ['no kubeconfig', () => undefined, [], 'no cluster is configured'],
    ['a missing file', () => undefined, ['--kubeconfig', 'absent'], 'there is no such file'],
    ['no current context', () => ({ ...document({}), 'current-context': '' }), [], 'choose one with --context: test'],
    ['an unknown context', () => document({}), ['--context', 'prod'], 'no context "prod"; it has test'],
    ['broken YAML', () => 'users:\n- token: hunter2\n  x: [', [], 'line 3'],
    ['a manifest', () => ({ kind: 'Pod' }), [], 'is not a kubeconfig'],
    ['a wrong token', () => document({ token: 'hunter2' }), [], 'did not accept the credentials'],
    [
      'a broken key',
      () => document({ 'client-certificate-data': 'YQ==', 'client-key-data': 'YQ==' }),
      [],
      'cannot be used',
    ],
    ['a group without a user', () => document({}), ['--as-group', 'a'], '--as-group needs --as'],
  ])('refuses %s clearly', async (_, content, flags, message) => {
    const kubeconfig = content() === undefined ? undefined : write(content());
    const { code, stderr } = await runProduct(['scan', ...flags], { kubeconfig });
    expect(code).toBe(2);
    expect(stderr).toContain(message);
    expect(stderr).not.toMatch(/hunter2|This is unexpected/);
  });
});
