// Healthy clusters shaped like the managed ones: what their providers add must raise no alarm.
import { afterEach, expect, it } from 'vitest';
import {
  apiServiceFixture,
  cniDaemonSet,
  describeCluster,
  eventually,
  rule,
  selectorlessService,
  webhookFixture,
  workloadObject,
} from '../../support/cluster/index.ts';
import { runProductJson } from '../../support/product.ts';

const RECONCILED = { 'addonmanager.kubernetes.io/mode': 'Reconcile' };

function providerWebhook(name, type, clientConfig, rules, webhook = {}, labels = {}) {
  const { configuration } = webhookFixture({ name, type, rules, webhook: { clientConfig, ...webhook } });
  configuration.metadata.labels = labels;
  return configuration;
}

function tunnelAgent() {
  const token = { serviceAccountToken: { path: 'token', audience: 'system:konnectivity-server' } };
  return workloadObject({
    name: 'konnectivity-agent',
    namespace: 'kube-system',
    container: { command: ['/proxy-agent'], args: ['--proxy-server-host=10.0.0.1', '--proxy-server-port=8132'] },
    podSpec: { volumes: [{ name: 'token', projected: { sources: [token] } }] },
  });
}

const notIn = (key, ...values) => ({ key, operator: 'NotIn', values });

describeCluster('scan on managed clusters', { tunnel: 'healthy' }, (cluster) => {
  afterEach(() => cluster.reset());

  async function expectSilence(webhooks: number) {
    await eventually(async () => {
      const { code, json } = await runProductJson(['scan', '--fail-on', 'warning'], { kubeconfig: cluster.kubeconfig });
      expect(json.findings.filter(({ severity }) => severity !== 'info')).toEqual([]);
      expect(json.callouts.filter(({ webhook }) => webhook).map(({ state }) => state)).toEqual(
        Array(webhooks).fill('answering'),
      );
      expect(code).toBe(0);
    });
  }

  async function providerServer() {
    const { url, caBundle } = await cluster.startServer({});
    return { url, caBundle };
  }

  it('EKS: URL webhooks on pods and nodes, beside a CNI', async () => {
    const server = await providerServer();
    await cluster.api.apply(
      cniDaemonSet('vpc-cni'),
      providerWebhook('pod-identity', 'mutating', server, [rule(['pods'])], { failurePolicy: 'Ignore' }),
      providerWebhook('vpc-resource', 'validating', server, [rule(['pods'], ['CREATE', 'UPDATE'])]),
      providerWebhook(
        'vpc-node',
        'validating',
        server,
        [rule(['nodes'], ['UPDATE'])],
        { failurePolicy: 'Ignore' },
        { 'eks.amazonaws.com/component': 'vpc' },
      ),
    );
    await expectSilence(3);
  });

  it('AKS: a Service without a selector, and the selector that the platform adds', async () => {
    const server = await cluster.startServer({ names: ['node-check.kube-system.svc'] });
    const clientConfig = { service: { name: 'node-check', namespace: 'kube-system' }, caBundle: server.caBundle };
    const added = [
      notIn('control-plane', 'true'),
      notIn('kubernetes.azure.com/managedby', 'aks'),
      notIn('kubernetes.io/metadata.name', 'policy'),
    ];
    await cluster.api.patch('/api/v1/namespaces/kube-system', {
      metadata: { labels: { 'control-plane': 'true', 'kubernetes.azure.com/managedby': 'aks' } },
    });
    await cluster.api.apply(tunnelAgent(), ...selectorlessService('node-check', 'kube-system', server));
    await cluster.install(
      webhookFixture({
        name: 'policy',
        rules: [rule(['pods'])],
        webhook: { namespaceSelector: { matchExpressions: added } },
      }),
    );
    await cluster.api.apply(
      providerWebhook('node-check', 'validating', clientConfig, [rule(['nodes'], ['UPDATE'])], {}, RECONCILED),
    );
    await expectSilence(2);
  });

  it('GKE: a wildcard URL webhook, a tunnel agent and an aggregated API', async () => {
    const server = await providerServer();
    await cluster.install(apiServiceFixture({ name: 'metrics', namespace: 'kube-system' }));
    await cluster.api.apply(
      tunnelAgent(),
      providerWebhook('warden', 'validating', server, [rule(['*'], ['*'], ['*'])], {}, RECONCILED),
    );
    await expectSilence(1);
  });

  it('k3s: no network pods, and a webhook on pod port 10250', async () => {
    const hook = webhookFixture({ name: 'secrets', container: { ports: [{ containerPort: 10250 }] } });
    hook.service.spec.ports[0].targetPort = 10250;
    await cluster.install(hook);
    await expectSilence(1);
  });
});

describeCluster('scan on Kubernetes 1.24', { version: '1.24' }, (cluster) => {
  it('tells healthy, broken and deadlocking webhooks apart', async () => {
    await cluster.install(
      webhookFixture({ name: 'good' }),
      webhookFixture({ name: 'old', certificate: 'expired' }),
      webhookFixture({ name: 'open', behaviour: { answer: 404 }, webhook: { failurePolicy: 'Ignore' } }),
      webhookFixture({ name: 'self', rules: [rule(['pods'])] }),
    );
    await eventually(async () => {
      const { json } = await runProductJson(['scan'], { kubeconfig: cluster.kubeconfig });
      const errors = json.findings.filter(({ severity }) => severity === 'error');
      expect(Object.fromEntries(errors.map(({ object, rule }) => [object.name, rule]))).toEqual({
        old: 'certificate-expiry',
        open: 'path-not-served',
        self: 'restart-deadlock',
      });
    });
  });
});
