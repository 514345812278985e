import { afterEach, expect, it } from 'vitest';
import { classifyCallFailure } from '../../../src/analysis/backends/call-failure.ts';
import { parseCertificates } from '../../../src/analysis/certificates/x509.ts';
import { connect } from '../../../src/io/kube/connect.ts';
import { builtInFields } from '../../../src/io/probe/built-in-samples.ts';
import { examineCluster } from '../../../src/io/probe/examine.ts';
import { calloutsOf, probeOf } from '../../../src/model/callout.ts';
import { BUILT_IN_RESOURCES } from '../../../src/model/resources.ts';
import { clientOnlyCertificate } from '../../support/client-certificate.ts';
import {
  apiServiceFixture,
  backendFixture,
  type Cluster,
  conversionFixture,
  createCa,
  describeCluster,
  eventually,
  rule,
  webhookFixture,
  workloadObject,
} from '../../support/cluster/index.ts';
import { demandingSchema } from '../../support/demanding-schema.ts';

const backends = {
  well: backendFixture({ name: 'well' }),
  strict: backendFixture({ name: 'strict', behaviour: { answer: 'deny' } }),
  deaf: backendFixture({ name: 'deaf', behaviour: { listening: false } }),
  lost: backendFixture({ name: 'lost', behaviour: { answer: 404 } }),
  stuck: backendFixture({ name: 'stuck', behaviour: { answer: 'hang' } }),
  slow: backendFixture({ name: 'slow', behaviour: { delayMs: 1200 } }),
  stale: backendFixture({ name: 'stale', certificate: 'expired' }),
  stripper: backendFixture({
    name: 'stripper',
    behaviour: { answer: 'mutate', patch: [{ op: 'remove', path: '/metadata/labels' }] },
  }),
};
const OPEN = { failurePolicy: 'Ignore' };
const READER = [{ apiGroups: ['*'], resources: ['*'], verbs: ['get', 'list'] }];

/** The configuration NAME, whose webhook calls the backend on the path /NAME. By default it intercepts new ConfigMaps. */
function hook(name: string, backend: keyof typeof backends, { type = 'validating', ...fields }: any = {}) {
  const service = { name: backend, namespace: backend, path: `/${name}` };
  const webhook = { clientConfig: { service, caBundle: backends[backend].caBundle }, ...fields };
  return webhookFixture({ ...backends[backend], name, type, rules: [rule(['configmaps'])], webhook }).configuration;
}

function trusting(caBundle: string) {
  return { clientConfig: { service: { name: 'well', namespace: 'well' }, caBundle } };
}

function labelled(value: string) {
  return { objectSelector: { matchLabels: { case: value } } };
}

function definition(name: string, schema: object) {
  const versions = [{ name: 'v1', served: true, storage: true, schema: { openAPIV3Schema: schema } }];
  const names = { kind: 'Thing', plural: 'things' };
  const spec = { group: `${name}.example.com`, scope: 'Namespaced', names, versions };
  return {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: `things.${spec.group}` },
    spec,
  };
}

/** The results by the name of the object, and every request that the probes sent. */
async function examine(cluster: Cluster, kubeconfig = cluster.kubeconfig, metrics = (text: string) => text) {
  const client = connect({ kubeconfig }, {});
  const requests: any[] = [];
  const send = client.send.bind(client);
  client.send = async (request) => {
    requests.push(request);
    const response = await send(request);
    return request.path === '/metrics' ? { ...response, text: metrics(response.text) } : response;
  };
  const snapshot = await examineCluster(client, { probe: true });
  client.close();
  const probes = Object.fromEntries(calloutsOf(snapshot).map((each) => [each.object.name, probeOf(snapshot, each)!]));
  return { probes, requests };
}

async function probesOf(cluster: Cluster, ...objects: any[]) {
  await cluster.api.apply(...objects);
  await cluster.settle();
  return (await examine(cluster)).probes;
}

function commonCases(cluster: Cluster) {
  afterEach(() => cluster.reset());

  it('finds dead fail-open webhooks, and proves live ones, from the metrics', async () => {
    await cluster.install(...Object.values(backends));
    await cluster.api.apply(
      hook('live', 'well', OPEN),
      hook('refused', 'deaf', { ...OPEN, type: 'mutating' }),
      hook('no-path', 'lost', OPEN),
      hook('expired', 'stale', OPEN),
      hook('other-ca', 'well', { ...OPEN, ...trusting(backends.lost.caBundle) }),
      hook('placeholder', 'well', { ...OPEN, ...trusting('Cg==') }),
    );
    await cluster.settle();
    const { probes, requests } = await examine(cluster);
    expect(probes).toMatchObject({
      live: { state: 'answering', method: 'metrics' },
      refused: { state: 'failing', method: 'metrics', error: expect.stringContaining('connection refused') },
      'no-path': { state: 'failing', error: expect.stringContaining('HTTP 404') },
      expired: { state: 'failing', method: 'metrics' },
    });
    const failures = ['expired', 'other-ca', 'placeholder'].map((name) => classifyCallFailure(probes[name].error!));
    expect(failures).toEqual(['expired', 'unknown-authority', 'bad-bundle']);
    expect(probes.expired.served![0].chain).toContain(backends.stale.certificate.cert.trim().split('\n')[1]);
    expect(requests.filter(({ path }) => path === '/metrics')).toHaveLength(2);
  });

  it("takes no proxied answer for proof where the API server refuses a client's certificate", async () => {
    const ca = createCa();
    const certificate = await clientOnlyCertificate(ca, ['client.client.svc']);
    const client = webhookFixture({ name: 'client', ca, certificate });
    const variant = (name: string, fields: object) => ({
      ...client.configuration,
      metadata: { name },
      webhooks: [{ ...client.webhook, name: `${name}.example.com`, ...fields }],
    });
    await cluster.install(client);
    const probes = await probesOf(
      cluster,
      variant('open', { ...OPEN, ...labelled('open') }),
      variant('deletes', { rules: [rule(['podtemplates'], ['DELETE'])] }),
    );
    expect(probes.client.error).toContain('incompatible key usage');
    expect(classifyCallFailure(probes.open.error ?? '')).toBe('bad-certificate');
    expect(probes.deletes).toMatchObject({ state: 'unknown', detail: expect.stringContaining('does not verify') });
  });

  it('makes a valid object of each built-in kind, under restricted Pod Security', async () => {
    await cluster.createNamespace('restricted', { 'pod-security.kubernetes.io/enforce': 'restricted' });
    const namespaceSelector = { matchLabels: { 'pod-security.kubernetes.io/enforce': 'restricted' } };
    const kinds = BUILT_IN_RESOURCES.filter(builtInFields);
    const hooks = kinds.map(({ group, resource }) =>
      hook(resource, 'well', {
        rules: [rule([resource], ['CREATE'], [group])],
        namespaceSelector,
        ...labelled('kinds'),
      }),
    );
    await cluster.api.apply(...hooks);
    await cluster.settle();
    const before = await cluster.fingerprint();
    const { probes } = await examine(cluster);
    expect(Object.values(probes).filter(({ detail }) => !/^dry-run CREATE .*: allowed$/.test(detail))).toEqual([]);
    expect(Object.keys(probes)).toHaveLength(kinds.length);
    expect(await cluster.fingerprint()).toEqual(before);
  });

  it('charges one timeout for twenty webhooks that hang, and blames none that it did not see fail', async () => {
    const names = Array.from({ length: 20 }, (_, index) => `hang-${10 + index}`);
    for (const policy of [{}, OPEN]) {
      await cluster.api.apply(
        ...names.map((name) => hook(name, 'stuck', { type: 'mutating', timeoutSeconds: 3, ...policy })),
      );
      await cluster.api.apply(hook('last', 'well', { type: 'mutating', timeoutSeconds: 3, ...policy }));
      await cluster.settle();
      const { probes, requests } = await examine(cluster);
      const [first, ...rest] = names.map((name) => probes[name]);
      expect(first).toMatchObject({ state: 'failing', error: expect.stringMatching(/deadline exceeded|Timeout/) });
      for (const masked of rest) {
        expect(masked).toMatchObject({
          state: 'unknown',
          method: 'service-proxy',
          error: expect.stringContaining('deadline'),
        });
        expect(masked.maskedBy).toContain('hang-10');
      }
      expect(probes.last).toMatchObject({ state: 'answering', method: 'service-proxy' });
      expect(requests.filter(({ query }) => query?.dryRun)).toHaveLength(1);
    }
  });
}

describeCluster('probing on Kubernetes 1.24', { version: '1.24' }, commonCases);

describeCluster('probing', (cluster) => {
  commonCases(cluster);

  it('takes a denial as an answer, but only from the webhook itself', async () => {
    const probes = await probesOf(
      cluster,
      hook('denies', 'strict', labelled('alone')),
      hook('gate', 'strict', { type: 'mutating', ...labelled('behind') }),
      hook('dead-behind', 'deaf', labelled('behind')),
      hook('well-behind', 'well', labelled('behind')),
    );
    expect(probes).toMatchObject({
      denies: { state: 'answering', detail: 'dry-run CREATE of configmaps in default: denied' },
      gate: { state: 'answering' },
      'dead-behind': { state: 'unknown', method: 'service-proxy', error: expect.stringContaining('refused') },
      'well-behind': { state: 'answering', method: 'service-proxy' },
    });
  });

  it('does not blame a masked webhook, and goes round the one that masks it where it can', async () => {
    await cluster.createNamespace('spared', { spared: 'true' });
    const notSpared = { namespaceSelector: { matchExpressions: [{ key: 'spared', operator: 'DoesNotExist' }] } };
    const probes = await probesOf(
      cluster,
      hook('a-earlier', 'well', { type: 'mutating', ...notSpared }),
      hook('broken', 'deaf', { type: 'mutating', ...notSpared }),
      hook('masked', 'well', notSpared),
      hook('masked-expired', 'stale', notSpared),
      hook('wider', 'well'),
    );
    expect(probes).toMatchObject({
      'a-earlier': { state: 'answering', method: 'dry-run' },
      broken: { state: 'failing', error: expect.stringMatching(/"broken.example.com".*connection refused/) },
      masked: { state: 'answering', method: 'service-proxy', maskedBy: expect.stringContaining('broken') },
      'masked-expired': { state: 'unknown', detail: expect.stringContaining('certificate does not verify') },
      wider: { state: 'answering', detail: 'dry-run CREATE of configmaps in spared: allowed' },
    });
    expect(probes['masked-expired'].error).toBeUndefined();
  });

  it('finds each of several broken validating webhooks on one resource', async () => {
    const probes = await probesOf(
      cluster,
      hook('one', 'deaf'),
      hook('two', 'lost'),
      hook('three', 'stale'),
      hook('fine', 'well'),
      hook('late', 'slow'),
    );
    expect(probes).toMatchObject({
      one: { state: 'failing', error: expect.stringContaining('connection refused') },
      two: { state: 'failing', error: expect.stringMatching(/HTTP 404|could not find/) },
      three: { state: 'failing', served: [expect.anything()] },
      fine: { state: 'answering' },
      late: { state: 'answering' },
    });
    expect(probes.late.latencyMs).toBeGreaterThanOrEqual(1200);
    expect(probes.fine.latencyMs).toBeLessThan(probes.late.latencyMs! - 500);
  });

  it('keeps apart two configurations that share a webhook name', async () => {
    const probes = await probesOf(
      cluster,
      hook('open-live', 'well', { name: 'open.example.com', ...OPEN, ...labelled('a') }),
      hook('open-dead', 'deaf', { name: 'open.example.com', ...OPEN, ...labelled('b') }),
      hook('closed-live', 'well', { name: 'closed.example.com', ...labelled('c') }),
      hook('closed-dead', 'deaf', { name: 'closed.example.com', ...labelled('c') }),
    );
    expect(probes).toMatchObject({
      'open-live': { state: 'answering', method: 'metrics' },
      'open-dead': { state: 'failing' },
      'closed-live': { state: 'answering' },
      'closed-dead': { state: 'failing' },
    });
  });

  it("repeats a call when the metrics came from another replica, and is not misled by that one's past", async () => {
    await cluster.api.apply(hook('here', 'well', OPEN), hook('gone', 'deaf', OPEN));
    await cluster.settle();
    const replica =
      'apiserver_admission_webhook_fail_open_count{name="here.example.com",type="validating"} 99\nprocess_start_time_seconds 1';
    let scrapes = 0;
    const { probes } = await examine(cluster, cluster.kubeconfig, (text) => (scrapes++ === 0 ? replica : text));
    expect(probes).toMatchObject({ here: { state: 'answering', method: 'metrics' }, gone: { state: 'failing' } });

    const elsewhere = await examine(cluster, cluster.kubeconfig, () => replica);
    expect(elsewhere.probes).toMatchObject({
      here: { state: 'answering', method: 'service-proxy' },
      gone: { state: 'unknown', method: 'service-proxy', error: expect.stringContaining('refused') },
    });
  });

  it('takes no success for proof when an earlier webhook removed the label that selects it', async () => {
    const probes = await probesOf(
      cluster,
      hook('strips', 'stripper', { type: 'mutating', ...labelled('stripped') }),
      hook('skipped', 'deaf', labelled('stripped')),
    );
    expect(probes.strips.state).toBe('answering');
    expect(probes.skipped).toMatchObject({ state: 'unknown', error: expect.stringContaining('refused') });
  });

  it('reaches webhooks behind selectors, conditions, updates and subresources', async () => {
    await cluster.createNamespace('a-closing', { tier: 'gold' });
    await cluster.api.patch('/api/v1/namespaces/a-closing', { metadata: { finalizers: ['example.com/hold'] } });
    await cluster.api.delete('/api/v1/namespaces/a-closing');
    await cluster.createNamespace('gold', { tier: 'gold' });
    await cluster.api.apply({
      apiVersion: 'v1',
      kind: 'ServiceAccount',
      metadata: { name: 'x', namespace: 'default', annotations: { audit: 'on' } },
    });
    const matchExpressions = [
      { key: 'team', operator: 'In', values: ['a', 'b'] },
      { key: 'team', operator: 'NotIn', values: ['a'] },
      { key: 'owner', operator: 'Exists' },
    ];
    const matchConditions = [
      { name: 'audited', expression: 'has(object.metadata.annotations) && "audit" in object.metadata.annotations' },
    ];
    const inWell = { namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': 'well' } } };
    const probes = await probesOf(
      cluster,
      hook('selective', 'well', {
        namespaceSelector: { matchLabels: { tier: 'gold' } },
        objectSelector: { matchExpressions },
      }),
      hook('conditional', 'well', { rules: [rule(['serviceaccounts'])], matchConditions }),
      hook('by-user', 'well', {
        rules: [rule(['services'])],
        matchConditions: [{ name: 'u', expression: 'request.userInfo.username != "x"' }],
      }),
      hook('updates', 'well', { rules: [rule(['secrets'], ['UPDATE'])], ...inWell }),
      hook('scale', 'well', { rules: [rule(['deployments/scale'], ['UPDATE'], ['apps'])], ...inWell }),
      hook('status', 'well', { rules: [rule(['nodes/status'], ['UPDATE'])] }),
      hook('nowhere', 'well', { namespaceSelector: { matchLabels: { tier: 'none' } } }),
      hook('no-rules', 'well', { rules: [] }),
    );
    expect(
      Object.fromEntries(Object.entries(probes).map(([name, { state, detail }]) => [name, `${state}: ${detail}`])),
    ).toEqual({
      selective: 'answering: dry-run CREATE of configmaps in gold: allowed',
      conditional: 'answering: dry-run CREATE of serviceaccounts in default: allowed',
      'by-user': "answering: dry-run CREATE of services in default: the API server's metrics count an answer",
      updates: 'answering: dry-run UPDATE of secrets in well: allowed',
      scale: 'answering: dry-run UPDATE of deployments.apps/scale in well: allowed',
      status: 'answering: dry-run UPDATE of nodes/status: allowed',
      nowhere: expect.stringMatching(
        /^answering: no namespace matches .*tier=none; it answers through the service proxy/,
      ),
      'no-rules': 'unknown: it has no rules, so the API server never calls it',
    });
  });

  it('builds a custom resource from its schema, or else copies one', async () => {
    const riddle = { type: 'string', 'x-kubernetes-validations': [{ rule: 'self.startsWith("sesame")' }] };
    await cluster.api.apply(
      definition('demanding', demandingSchema),
      definition('riddle', { type: 'object', required: ['word'], properties: { word: riddle } }),
    );
    const on = (name: string) => ({ rules: [rule(['things'], ['CREATE'], [`${name}.example.com`])] });
    await eventually(() => cluster.api.list('/apis/riddle.example.com/v1/things'));
    await eventually(
      async () => {
        const probes = await probesOf(
          cluster,
          hook('demanding', 'well', on('demanding')),
          hook('riddle', 'deaf', on('riddle')),
        );
        expect(probes.demanding.detail).toBe('dry-run CREATE of things.demanding.example.com in default: allowed');
        expect(probes.riddle).toMatchObject({ state: 'unknown', detail: expect.stringContaining('is invalid') });
      },
      { timeoutMs: 15_000 },
    );
    const thing = {
      apiVersion: 'riddle.example.com/v1',
      kind: 'Thing',
      metadata: { name: 'x', namespace: 'default' },
      word: 'sesame',
    };
    await cluster.reset();
    await eventually(() => cluster.api.create(thing));
    expect((await probesOf(cluster, hook('riddle', 'deaf', on('riddle')))).riddle).toMatchObject({
      state: 'failing',
      method: 'dry-run',
    });
  });

  it('says what it could not prove for a user with less access', async () => {
    const probes = await probesOf(
      cluster,
      hook('open', 'deaf', OPEN),
      hook('open-live', 'well', OPEN),
      hook('closed', 'well'),
    );
    expect(probes.open.state).toBe('failing');
    const writer = [...READER, { apiGroups: [''], resources: ['configmaps'], verbs: ['create'] }];
    const proxier = [...writer, { apiGroups: [''], resources: ['services/proxy'], verbs: ['create'] }];
    const as = async (name: string, rules: object[]) =>
      (await examine(cluster, await cluster.kubeconfigForUser(name, rules))).probes;

    const read = await as('reader', READER);
    for (const probe of Object.values(read))
      expect(probe).toMatchObject({ state: 'unknown', detail: expect.stringContaining('forbidden') });
    expect(await as('writer', writer)).toMatchObject({
      closed: { state: 'answering' },
      open: { state: 'unknown', detail: expect.stringContaining('no permission to get /metrics') },
      'open-live': { state: 'unknown' },
    });
    expect(await as('proxier', proxier)).toMatchObject({
      open: { state: 'unknown', method: 'service-proxy', error: expect.stringContaining('refused') },
      'open-live': { state: 'answering', method: 'service-proxy' },
    });
  });

  it('calls a backend of several workloads a few times', async () => {
    const loose = webhookFixture({ name: 'loose' });
    const stranger: any = workloadObject({ name: 'stranger', namespace: 'loose', replicas: 3 });
    stranger.spec.template.metadata.labels.app = 'loose';
    stranger.spec.template.metadata.labels.role = 'stranger';
    stranger.spec.selector.matchLabels = { role: 'stranger' };
    await cluster.install(loose);
    await cluster.api.create(loose.sample, { dryRun: true });
    await cluster.api.apply(stranger);
    await cluster.waitForPods(loose.pods, 4);
    await eventually(async () =>
      expect((await examine(cluster)).probes.loose).toMatchObject({ state: 'failing', intermittent: true }),
    );
  });

  it('proves conversion webhooks and aggregated APIs, sends only dry runs, and changes nothing', async () => {
    const converters = ['empty', 'filled', 'dead', 'dead-filled'].map((name) =>
      conversionFixture({ name: `to-${name}` }),
    );
    const apis = [apiServiceFixture({ name: 'api' }), apiServiceFixture({ name: 'api-ca', certificate: 'other-ca' })];
    apis.push(apiServiceFixture({ name: 'api-deaf', behaviour: { listening: false } }));
    await cluster.install(...converters, ...apis);
    for (const { sample } of [converters[1], converters[3]]) await eventually(() => cluster.api.create(sample));
    for (const { pods } of converters.slice(2)) await cluster.setBehaviour(pods, { listening: false });
    const server = await cluster.startServer();
    await cluster.api.apply(
      hook('deletes', 'well', { rules: [rule(['configmaps'], ['DELETE'])] }),
      hook('aggregated', 'well', { rules: [rule(['*'], ['*'], ['api.example.com'])] }),
      hook('by-url', 'well', {
        rules: [rule(['pods'], ['DELETE'])],
        clientConfig: { url: server.url, caBundle: server.caBundle },
      }),
    );
    const expected = {
      'widgets.to-empty.example.com': { state: 'answering', detail: expect.stringContaining('dry-run CREATE') },
      'widgets.to-filled.example.com': { state: 'answering', detail: expect.stringContaining('GET') },
      'widgets.to-dead.example.com': { state: 'failing', error: expect.stringContaining('conversion webhook for') },
      'widgets.to-dead-filled.example.com': { state: 'failing', error: expect.stringContaining('refused') },
      'v1.api.example.com': { state: 'answering' },
      'v1.api-ca.example.com': { state: 'failing', error: expect.stringContaining('unknown authority') },
      'v1.api-deaf.example.com': { state: 'failing', error: expect.stringContaining('refused') },
      deletes: { state: 'answering', method: 'service-proxy' },
      aggregated: { state: 'answering', method: 'service-proxy' },
      'by-url': { state: 'unknown', detail: expect.stringMatching(/only DELETE.*a URL is never dialled/) },
    };
    await eventually(async () => expect((await examine(cluster)).probes).toMatchObject(expected), {
      timeoutMs: 30_000,
    });

    await cluster.clearReviews();
    const before = await cluster.fingerprint();
    const { probes, requests } = await examine(cluster);
    expect(await cluster.fingerprint()).toEqual(before);
    expect(parseCertificates(probes['v1.api-ca.example.com'].served![0].chain)).not.toHaveLength(0);
    const writes = requests.filter(({ method = 'GET' }) => method !== 'GET');
    expect(writes.length).toBeGreaterThan(3);
    for (const { method, path, query, body } of writes) {
      expect(method).toMatch(/^(POST|PATCH)$/);
      expect(path).not.toContain('api.example.com');
      expect(path.includes('/proxy') ? body.request.dryRun : query.dryRun === 'All').toBe(true);
    }
    const reviews = (await cluster.reviews()).filter(({ kind }) => kind === 'AdmissionReview');
    expect(reviews.map(({ path, request }) => `${path} ${request.operation} ${request.dryRun}`).sort()).toEqual([
      '/aggregated CREATE true',
      '/deletes UPDATE true',
    ]);
  });
});
