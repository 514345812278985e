import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterEach, beforeAll, expect, it } from 'vitest';
import { backendOf, readyEndpoints } from '../../src/analysis/backends/backend.ts';
import { stuckBehind } from '../../src/analysis/backends/blocked-workloads.ts';
import { infrastructureOf } from '../../src/analysis/restart/infrastructure.ts';
import { readCluster } from '../../src/io/cluster/read.ts';
import { connect } from '../../src/io/kube/connect.ts';
import { calloutsOf } from '../../src/model/callout.ts';
import { Snapshot } from '../../src/model/snapshot.ts';
import {
  apiServiceFixture,
  base64,
  conversionFixture,
  describeCluster,
  eventually,
  openDefinition,
  podObject,
  rule,
  scratchFolder,
  webhookFixture,
  workloadObject,
} from '../support/cluster/index.ts';
import { frontOf, mockApiServer, statusObject } from '../support/cluster/mock-servers.ts';
import { runProduct, runProductJson } from '../support/product.ts';

const read = async (kubeconfig: string, options = {}, flags = {}) =>
  new Snapshot(await readCluster(connect({ kubeconfig, ...flags }, {}), options));
const calloutNamed = (snapshot, name) => calloutsOf(snapshot).find((callout) => callout.name === name)!;
const errorsOf = (json) =>
  json.findings.filter(({ severity }) => severity === 'error').map(({ rule, object }) => `${rule} ${object.name}`);
const allow = (verbs: string[], apiGroups: string[], resources: string[]) => ({ verbs, apiGroups, resources });
const LIST_CONFIGURATIONS = allow(['list'], ['admissionregistration.k8s.io'], ['*']);

describeCluster('reading a cluster at its worst', { programs: ['kubectl'] }, (cluster) => {
  const healthy = webhookFixture({
    name: 'healthy',
    container: { env: [{ name: 'DATABASE', value: 'canary-env' }], args: ['--api-token=canary-flag'] },
  });
  const expired = webhookFixture({ name: 'expired', certificate: 'expired' });
  const converter = conversionFixture({ name: 'converter' });
  const EXPIRED = ['certificate-expiry expired'];
  const extras: any[] = [];
  const scan = (kubeconfig: string, ...flags: string[]) => runProductJson(['scan', ...flags], { kubeconfig });

  beforeAll(() => cluster.install(healthy, expired, converter));
  afterEach(() => cluster.remove(...extras.splice(0)));

  it('reads no pod, Secret or CRD schema that no callout leads to', async () => {
    const plain = conversionFixture({ name: 'plain' }).crd;
    delete plain.spec.conversion;
    await cluster.createNamespace('bystander');
    await cluster.api.apply(plain, podObject('unrelated', 'healthy'), podObject('unrelated', 'bystander'));
    const front = await frontOf(cluster, (_, pass) => pass());
    const snapshot = await read(front.kubeconfig);
    expect(snapshot.data.gaps).toEqual([]);
    expect(snapshot.all('Pod').map(({ metadata }) => metadata.namespace)).toEqual(['converter', 'expired', 'healthy']);
    expect(snapshot.get('CustomResourceDefinition', plain.metadata.name!)).not.toHaveProperty('spec');
    expect(calloutNamed(snapshot, converter.crd.metadata.name).type).toBe('conversion');
    expect(snapshot.get('Secret', 'healthy-tls', 'healthy')!.data).toMatchObject({
      'tls.key': '',
      'tls.crt': base64(healthy.certificate.cert),
    });
    expect(new Set(front.calls.map(({ method }) => method))).toEqual(new Set(['GET']));
    expect(front.calls.filter(({ path }) => path.includes('bystander'))).toEqual([]);

    const narrow = await read(cluster.kubeconfig, { only: ({ name }) => name === healthy.webhook.name });
    expect(narrow.lookup('Service', 'healthy', 'healthy').state).toBe('found');
    expect(narrow.lookup('Service', 'expired', 'expired').state).toBe('unknown');
  });

  it('finds a conversion webhook beyond the first page of CRDs', async () => {
    const many = Array.from({ length: 105 }, (_, index) => openDefinition('a.example.com', `A${index}`));
    for (const definition of many) definition.spec.versions[0].served = false;
    await Promise.all(many.map((definition) => cluster.api.create(definition)));
    extras.push(...many);
    const snapshot = await read(cluster.kubeconfig);
    expect(snapshot.whyUnread({ kind: 'CustomResourceDefinition' })).toBeUndefined();
    expect(snapshot.all('CustomResourceDefinition').length).toBeGreaterThan(many.length);
    expect(calloutNamed(snapshot, converter.crd.metadata.name).type).toBe('conversion');
  });

  it('finds a conversion webhook on a CRD whose managedFields were cleared', async () => {
    await cluster.api.patch(converter.crd, { metadata: { managedFields: [{}] } });
    await cluster.api.patch(converter.crd, { metadata: { labels: { touched: 'yes' } } });
    expect(calloutNamed(await read(cluster.kubeconfig), converter.crd.metadata.name).type).toBe('conversion');
  });

  it('names a dead wildcard webhook that blocks every write, and what is stuck behind it', async () => {
    const wildcard = webhookFixture({ name: 'wildcard', replicas: 0, rules: [rule(['*/*'], ['*'], ['*'])] });
    const victim = workloadObject({ name: 'victim', namespace: 'default', workloadKind: 'StatefulSet' });
    extras.push(victim, wildcard.configuration);
    await cluster.api.apply(wildcard.backend);
    // Events cannot be written either once it blocks everything, so the victim fails first.
    await cluster.api.apply({
      ...wildcard.configuration,
      webhooks: [{ ...wildcard.webhook, rules: [rule(['pods'])] }],
    });
    await eventually(() => expect(cluster.api.create(podObject('p'), { dryRun: true })).rejects.toThrow('wildcard'));
    await cluster.api.apply(victim);
    await eventually(async () => {
      const snapshot = await read(cluster.kubeconfig);
      const stuck = stuckBehind(snapshot, calloutNamed(snapshot, wildcard.webhook.name));
      expect(stuck).toEqual(['StatefulSet default/victim cannot create pods']);
    });
    await cluster.api.apply(wildcard.configuration);
    await eventually(() => expect(cluster.kubectl(['auth', 'can-i', 'get', 'pods'])).rejects.toThrow('wildcard'));

    const { code, json } = await scan(cluster.kubeconfig);
    expect(code).toBe(1);
    expect(errorsOf(json)).toContain('backend-unavailable wildcard');
    expect(errorsOf(json).filter((error) => /healthy|converter/.test(error))).toEqual([]);
  });

  it('reads past a dead APIService that breaks discovery', async () => {
    const dead = apiServiceFixture({ name: 'dead', replicas: 0 });
    extras.push(dead.apiService);
    await cluster.api.apply(dead.objects);
    await eventually(() => expect(cluster.api.get('/apis/dead.example.com/v1')).rejects.toMatchObject({ status: 503 }));
    const snapshot = await eventually(async () => {
      const seen = await read(cluster.kubeconfig);
      expect(seen.data.gaps).toMatchObject([{ kind: 'APIResource', name: 'dead.example.com/v1' }]);
      return seen;
    });
    expect(snapshot.resources.named('apps', 'deployments')?.verbs).toContain('create');
    const { json } = await scan(cluster.kubeconfig);
    expect(errorsOf(json).sort()).toEqual(['backend-unavailable v1.dead.example.com', ...EXPIRED]);
  });

  it('cannot do the job for a user who may not list the configurations', async () => {
    const { code, stderr } = await runProduct(['scan'], { kubeconfig: await cluster.kubeconfigForUser('nobody') });
    expect(code).toBe(2);
    expect(stderr).toContain('no permission to list the webhook configurations');
  });

  it('never takes forbidden for absent, and reads what one namespace allows', async () => {
    const kubeconfig = await cluster.kubeconfigForUser('tenant', [LIST_CONFIGURATIONS]);
    const blind = await scan(kubeconfig, '--fail-on', 'unknown');
    expect(errorsOf(blind.json)).toEqual([]);
    expect(blind.code).toBe(1);
    expect(JSON.stringify(blind.json.unknown)).toContain('forbidden');

    await cluster.kubeconfigForUser('tenant', [allow(['get', 'list'], ['*'], ['*'])], 'expired');
    const snapshot = await read(kubeconfig);
    expect(snapshot.lookup('Service', 'healthy', 'healthy')).toEqual({
      state: 'unknown',
      why: 'forbidden: this user may not get the Service healthy in namespace healthy',
    });
    for (const kind of ['Deployment', 'DaemonSet', 'StatefulSet', 'NetworkPolicy', 'PodDisruptionBudget']) {
      expect(snapshot.whyUnread({ kind, namespace: 'expired' })).toBeUndefined();
    }
    expect(snapshot.lookup('Namespace', 'expired').state).toBe('found');
    expect(errorsOf((await scan(kubeconfig)).json)).toEqual(EXPIRED);
  });

  it('follows names for a user who may get but not list', async () => {
    const kubeconfig = await cluster.kubeconfigForUser('getter', [LIST_CONFIGURATIONS, allow(['get'], ['*'], ['*'])]);
    const snapshot = await read(kubeconfig);
    const backend = backendOf(snapshot, calloutNamed(snapshot, expired.webhook.name))!;
    expect([readyEndpoints(backend).length, backend.pods.length, backend.workloads.length]).toEqual([1, 1, 1]);
    expect(errorsOf((await scan(kubeconfig, '--no-probe')).json)).toEqual(EXPIRED);
  });

  it('sees the same through 429s, dropped connections and expired continue tokens', async () => {
    const tries = new Map<string, number>();
    const expiredPaths = new Set<string>();
    const front = await frontOf(cluster, ({ path, query, request, response, reply }, pass) => {
      const attempt = (tries.get(request.url!) ?? 0) + 1;
      tries.set(request.url!, attempt);
      if (attempt === 1) return reply(429, statusObject(429, 'TooManyRequests'), { 'retry-after': '0' });
      if (attempt === 2 && path.endsWith('s')) return response.destroy();
      if (query.has('continue') && !expiredPaths.has(path)) {
        expiredPaths.add(path);
        return reply(410, statusObject(410, 'Expired'));
      }
      if (/(namespaces|configurations)$/.test(path)) request.url = request.url!.replace(/limit=\d+/, 'limit=1');
      return pass();
    });
    const [rough, calm] = [await read(front.kubeconfig), await read(cluster.kubeconfig)];
    const identities = ({ data }) => data.objects.map(({ metadata }) => metadata.uid);
    expect(expiredPaths.size).toBe(2);
    expect(rough.data.gaps).toEqual([]);
    expect(identities(rough)).toEqual(identities(calm));
  });

  it('finds a tunnel agent among more Deployments than are read', async () => {
    const container = { args: ['--proxy-server-host=control-plane'] };
    const agent = workloadObject({ name: 'proxy-agent', namespace: 'bystander', container });
    const others = Array.from({ length: 250 }, (_, index) =>
      workloadObject({ name: `app-${index}`, namespace: 'bystander' }),
    );
    extras.push(agent);
    await cluster.createNamespace('bystander');
    await cluster.api.apply(agent);
    // Real ones would keep the controllers busy for a minute.
    const front = await frontOf(cluster, ({ path, query, reply }, pass) =>
      path === '/apis/apps/v1/deployments' && !query.has('labelSelector')
        ? reply(200, { items: others, metadata: { continue: 'more' } })
        : pass(),
    );
    const snapshot = await read(front.kubeconfig);
    expect(infrastructureOf(snapshot).tunnel.map(({ metadata }) => metadata.name)).toEqual(['proxy-agent']);
    expect(snapshot.whyUnread({ kind: 'Deployment', namespace: 'healthy' })).toBeUndefined();
    expect(snapshot.lookup('Deployment', 'app-0', 'bystander').state).toBe('unknown');
  });

  it('makes a gap of one read that hangs', async () => {
    const front = await frontOf(cluster, ({ path }, pass) => path.endsWith('/services/healthy') || pass());
    const snapshot = await read(front.kubeconfig, {}, { requestTimeout: 5000 });
    expect(snapshot.lookup('Service', 'healthy', 'healthy')).toMatchObject({
      why: expect.stringContaining('within 5 s'),
    });
    expect(snapshot.lookup('Service', 'expired', 'expired').state).toBe('found');
  });

  it('gives up on a server that stops answering, without trying each read', async () => {
    let ignored = 0;
    const front = await frontOf(cluster, ({ path }, pass) =>
      ignored > 0 || path.endsWith('/events') ? ignored++ : pass(),
    );
    const { code, stdout, stderr } = await runProduct(['scan', '--request-timeout', '3s'], front);
    expect({ code, stdout }).toEqual({ code: 2, stdout: '' });
    expect(stderr).toBe(`error: the API server at ${front.url} is not answering\n`);
    // Ten reads at once, the events, and the check of whether it is alive.
    expect(ignored).toBeLessThanOrEqual(12);
  });

  it('scans a fleet, in which clusters that are down spoil no other', async () => {
    const [silent, closed] = [await mockApiServer(() => {}), await mockApiServer(() => {})];
    closed.close();
    const files = Object.entries({ east: cluster, west: cluster, silent, closed }).map(([name, { kubeconfig }]) => {
      const file = join(scratchFolder(), name);
      writeFileSync(file, readFileSync(kubeconfig, 'utf8').replaceAll('"test"', `"${name}"`));
      return file;
    });
    const { code, json } = await scan(files.join(':'), '--all-contexts', '--request-timeout', '5s');
    expect(code).toBe(1);
    expect(json.findings.filter(({ severity }) => severity === 'error').map(({ cluster }) => cluster)).toEqual([
      'east',
      'west',
    ]);
    expect(new Set(json.callouts.map(({ cluster }) => cluster))).toEqual(new Set(['east', 'west']));
    expect(json.unknown.slice(0, 2)).toMatchObject([
      { cluster: 'closed', why: expect.stringContaining('refused') },
      { cluster: 'silent', why: expect.stringContaining('not answering') },
    ]);
    expect((await runProduct(['scan', '--all-contexts'], closed)).code).toBe(2);
  });

  it('saves nothing secret, and finds the same offline', async () => {
    // kubectl apply keeps a copy of each object in an annotation.
    const applied = { apiVersion: 'v1', kind: 'List', items: [healthy.secret, healthy.workload] };
    await cluster.kubectl(['apply', '-f', '-'], { input: JSON.stringify(applied) });
    const file = join(scratchFolder(), 'snapshot.json');
    const live = await scan(cluster.kubeconfig, '--save', file);
    const saved = readFileSync(file, 'utf8');
    const { key } = healthy.certificate;
    for (const secret of ['canary', cluster.token, 'PRIVATE KEY', key.split('\n')[2], base64(key).slice(60, 120)]) {
      expect(saved).not.toContain(secret);
    }
    expect(errorsOf(live.json)).toEqual(EXPIRED);
    expect((await runProductJson(['scan', '-f', file])).json).toEqual(live.json);
  });

  it('diagnoses a missing Service from a dump of all namespaces, but not from a dump of another', async () => {
    const lost = webhookFixture({ name: 'lost' });
    extras.push(lost.configuration);
    await cluster.install(lost);
    await cluster.api.delete(lost.service);
    const scanDump = async (...flags: string[]) => {
      const kinds = 'svc,pods,deploy,endpointslices,ns,validatingwebhookconfigurations';
      const { stdout: input } = await cluster.kubectl(['get', kinds, ...flags]);
      return errorsOf((await runProductJson(['scan', '-f', '-'], { input })).json);
    };
    expect(await scanDump('-A', '-o', 'yaml')).toEqual(['backend-unavailable lost']);
    expect(await scanDump('-n', 'lost', '-o', 'json')).toEqual([]);
    expect(await scanDump('-n', 'healthy', '-o', 'json')).toEqual([]);
  });
});
