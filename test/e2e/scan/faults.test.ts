// Every fault is staged side by side, next to healthy callouts, and one scan must tell them all apart.
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { beforeAll, expect, it } from 'vitest';
import {
  apiServiceFixture,
  conversionFixture,
  createCa,
  describeCluster,
  eventually,
  servingCertificate,
  tlsSecret,
  webhookFixture,
  workloadObject,
} from '../../support/cluster/index.ts';
import { scratchFolder } from '../../support/cluster/scratch.ts';
import { runProduct, runProductJson } from '../../support/product.ts';

interface Fault {
  rule: string;
  /** The API server's own words, which show that the fault is real. */
  error: string;
  says?: string;
  options?: object;
  edit?: (hook: any) => void;
  /** Its pods never get ready. */
  down?: boolean;
}

const service = (hook) => hook.webhook.clientConfig.service;
const drop = (hook, object) => {
  hook.objects = hook.objects.filter((other) => other !== object);
};

const FAULTS: Record<string, Fault> = {
  'no-service': {
    rule: 'backend-unavailable',
    error: 'not found',
    down: true,
    edit: (hook) => drop(hook, hook.service),
  },
  'no-namespace': {
    rule: 'orphaned-webhook',
    error: 'not found',
    down: true,
    edit: (hook) => {
      hook.objects = [hook.configuration];
    },
  },
  'no-port': {
    rule: 'port-mismatch',
    error: 'no service port 9443',
    edit: (hook) => Object.assign(service(hook), { port: 9443 }),
  },
  'no-named-port': {
    rule: 'port-mismatch',
    error: 'no endpoints available',
    down: true,
    edit: (hook) => Object.assign(hook.service.spec.ports[0], { targetPort: 'webhook' }),
  },
  'scaled-down': {
    rule: 'backend-unavailable',
    error: 'no endpoints',
    says: 'scaled to zero',
    down: true,
    options: { replicas: 0 },
  },
  crashing: {
    rule: 'backend-unavailable',
    error: 'no endpoints',
    says: 'crash loop',
    down: true,
    options: { behaviour: { state: 'crash-loop' } },
  },
  'no-image': {
    rule: 'backend-unavailable',
    error: 'no endpoints',
    says: 'cannot pull',
    down: true,
    options: { behaviour: { state: 'image-pull-failure' } },
  },
  'no-node': {
    rule: 'backend-unavailable',
    error: 'no endpoints',
    says: 'unschedulable',
    down: true,
    options: { podSpec: { nodeSelector: { pool: 'gone' } } },
  },
  'not-listening': {
    rule: 'backend-unreachable',
    error: 'connection refused',
    says: 'pod port 8443',
    options: { behaviour: { listening: false } },
  },
  hanging: {
    rule: 'backend-unreachable',
    error: 'deadline exceeded',
    options: { behaviour: { answer: 'hang' }, webhook: { timeoutSeconds: 2 } },
  },
  'wrong-bundle': {
    rule: 'certificate-mismatch',
    error: 'unknown authority',
    says: 'bundle is the odd one',
    options: { certificate: 'other-ca' },
  },
  'empty-bundle': {
    rule: 'ca-bundle-invalid',
    error: 'unknown authority',
    edit: (hook) => delete hook.webhook.clientConfig.caBundle,
  },
  placeholder: {
    rule: 'ca-bundle-invalid',
    error: 'unable to load root',
    edit: (hook) => Object.assign(hook.webhook.clientConfig, { caBundle: 'Cg==' }),
  },
  'wrong-name': {
    rule: 'certificate-mismatch',
    error: 'valid for elsewhere.svc',
    says: 'SANs',
    options: { certificate: 'wrong-name' },
  },
  expired: { rule: 'certificate-expiry', error: 'has expired', options: { certificate: 'expired' } },
  'http-404': {
    rule: 'path-not-served',
    error: 'could not find the requested',
    options: { behaviour: { answer: 404 } },
  },
  'http-502': { rule: 'path-not-served', error: 'an error on the server', options: { behaviour: { answer: 502 } } },
  'no-review': {
    rule: 'path-not-served',
    error: 'invalid webhook response',
    options: { behaviour: { answer: 'not-a-review' } },
  },
};

const serious = (report, name) =>
  report.findings.filter(({ object, severity }) => severity !== 'info' && object.name.split('.').includes(name));

describeCluster('scan names the cause of each fault', (cluster) => {
  const scan = (...args) => runProductJson(['scan', ...args], { kubeconfig: cluster.kubeconfig });
  const saved = join(scratchFolder(), 'snapshot.json');
  const healthy = [
    webhookFixture({ name: 'allowing', replicas: 2 }),
    webhookFixture({ name: 'denying', behaviour: { answer: 'deny' } }),
    webhookFixture({ name: 'mutating', type: 'mutating', behaviour: { answer: 'mutate' } }),
    webhookFixture({ name: 'lenient', webhook: { failurePolicy: 'Ignore' } }),
    conversionFixture({ name: 'converting' }),
    apiServiceFixture({ name: 'serving' }),
  ];
  const deadOpen = webhookFixture({
    name: 'dead-open',
    behaviour: { listening: false },
    webhook: { failurePolicy: 'Ignore' },
  });
  const stale = webhookFixture({ name: 'stale' });
  // Slow, so that the calls overlap and the API server must dial for each, now and then the wrong pod.
  const loose = webhookFixture({ name: 'loose', behaviour: { delayMs: 400 } });
  const conversion = conversionFixture({ name: 'bad-conversion', certificate: 'expired' });
  const aggregated = apiServiceFixture({ name: 'bad-api', replicas: 0 });
  let before: unknown;
  let result: any;

  beforeAll(async () => {
    const staged = Object.entries(FAULTS).map(([name, fault]) => {
      const hook = webhookFixture({ name, ...fault.options });
      fault.edit?.(hook);
      return { ...fault, hook };
    });
    await cluster.api.apply(...staged.flatMap(({ hook, down }) => (down ? hook.objects : [])), ...aggregated.objects);
    await cluster.install(
      ...healthy,
      deadOpen,
      stale,
      loose,
      conversion,
      ...staged.flatMap(({ hook, down }) => (down ? [] : [hook])),
    );

    const ca = createCa();
    stale.webhook.clientConfig.caBundle = btoa(ca.cert);
    const stranger = workloadObject({ name: 'dashboard', namespace: 'loose' });
    stranger.spec.template.metadata.labels = { app: 'loose', part: 'dashboard' };
    stranger.spec.selector.matchLabels = stranger.spec.template.metadata.labels;
    await cluster.api.apply(
      tlsSecret('stale-tls', 'stale', servingCertificate(ca, ['stale.stale.svc']), ca),
      stale.configuration,
      stranger,
    );
    await cluster.waitForPods(loose.pods, 2);

    for (const { hook, error } of [...staged, { hook: stale, error: 'unknown authority' }]) {
      await eventually(() => expect(cluster.api.create(hook.sample, { dryRun: true })).rejects.toThrow(error));
    }
    await eventually(async () => {
      before = await cluster.fingerprint();
      await cluster.settle();
      expect(await cluster.fingerprint()).toEqual(before);
    });
    result = await scan('--save', saved);
  }, 300_000);

  it.each(Object.entries(FAULTS))('%s', (name, { rule, says = '' }) => {
    expect(serious(result.json, name)).toMatchObject([
      { rule, severity: 'error', active: true, webhook: `${name}.example.com`, message: expect.stringContaining(says) },
    ]);
  });

  it.each([
    ['dead-open', 'backend-unreachable', 'refused'],
    ['stale', 'certificate-mismatch', 'served certificate is the odd one'],
    ['loose', 'wrong-backend', 'unrelated pods'],
    ['bad-conversion', 'certificate-expiry', 'expired'],
    ['bad-api', 'backend-unavailable', 'scaled to zero'],
  ])('%s', (name, rule, says) => {
    expect(serious(result.json, name)).toMatchObject([
      { rule, severity: 'error', message: expect.stringContaining(says) },
    ]);
  });

  it('proves the healthy ones, exits 1, and changes nothing', async () => {
    for (const { service } of healthy) {
      const { name } = service.metadata;
      expect(serious(result.json, name)).toEqual([]);
      expect(result.json.callouts.filter(({ object }) => object.name.split('.').includes(name))).toMatchObject([
        { state: 'answering' },
      ]);
    }
    expect(result.code).toBe(1);
    expect(await cluster.fingerprint()).toEqual(before);
  });

  it('finds the same in the saved snapshot, which holds no key', async () => {
    const offline = await runProductJson(['scan', '-f', saved]);
    expect(offline.json).toEqual(result.json);
    const text = await readFile(saved, 'utf8');
    expect(text).not.toContain(btoa(stale.certificate.key).slice(40, 120));
    expect(text).not.toContain('PRIVATE KEY');
  });

  it('keeps to one namespace with -n, and never calls an unprobed webhook healthy', async () => {
    const probed = await scan('-n', 'allowing', '--fail-on', 'unknown');
    expect(probed).toMatchObject({
      code: 0,
      json: { callouts: [{ webhook: 'allowing.example.com', state: 'answering' }] },
    });
    await cluster.clearReviews();
    const read = await scan('-n', 'allowing', '--no-probe', '--fail-on', 'unknown');
    expect(read).toMatchObject({ code: 1, json: { callouts: [{ state: 'unknown' }] } });
    expect(await cluster.reviews({ namespace: 'allowing' })).toEqual([]);
  });

  it('prints the verdict first, and fits the window', async () => {
    const { stdout } = await runProduct(['scan', '-v', '-f', saved], { env: { COLUMNS: '100' } });
    const lines = stdout.split('\n');
    expect(lines[0]).toMatch(/^✗ .*23 errors/);
    expect(lines.filter((line) => line.length > 100 && !/kubectl|webhook-doctor /.test(line))).toEqual([]);
  });

  it('blames the network behind a tunnel that answers 502, and clears once it heals', async () => {
    await cluster.setTunnel('bad-gateway');
    await eventually(() => expect(cluster.api.create(healthy[0].sample, { dryRun: true })).rejects.toThrow('code 502'));
    expect(serious((await scan('-n', 'allowing')).json, 'allowing')).toMatchObject([
      { rule: 'backend-unreachable', severity: 'error' },
    ]);
    await cluster.setTunnel('healthy');
    await eventually(async () => expect((await scan('-n', 'allowing')).code).toBe(0));
  });
});
