import { once } from 'node:events';
import { existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { connect } from 'node:tls';
import { afterEach, expect, it } from 'vitest';
import { connect as connectCluster } from '../../src/io/kube/connect.ts';
import { portForward } from '../../src/io/kube/port-forward.ts';
import {
  apiServiceFixture,
  behaviourAnnotations,
  cniDaemonSet,
  conversionFixture,
  describeCluster,
  eventually,
  podObject,
  rule,
  scratchFolder,
  selectorlessService,
  servingCertificate,
  tlsSecret,
  webhookFixture,
  workloadObject,
} from '../support/cluster/index.ts';

const submit = (cluster, object) => cluster.api.create(object, { dryRun: true });
const refusal = (cluster, object, text) => eventually(() => expect(submit(cluster, object)).rejects.toThrow(text));
const nodeScript = (script) => ({ command: [process.execPath, '-e', script] });

async function servedCertificate(cluster, { metadata }) {
  const client = connectCluster({ kubeconfig: cluster.kubeconfig }, {});
  const socket = await portForward(client, { namespace: metadata.namespace, pod: metadata.name, port: 8443 });
  const tls = connect({ socket, rejectUnauthorized: false });
  await once(tls, 'secureConnect');
  const served = tls.getPeerX509Certificate().toString();
  tls.destroy();
  return served;
}

describeCluster('the test cluster', { programs: ['kubectl', 'helm3'] }, (cluster) => {
  afterEach(() => cluster.reset());

  it('has no route out', async () => {
    const pod = podObject('routes');
    pod.metadata.annotations = behaviourAnnotations({ command: ['ip', '-4', 'route', 'show', 'table', 'all'] });
    Object.assign(pod.spec, { hostNetwork: true, restartPolicy: 'Never' });
    await cluster.api.create(pod);
    await eventually(async () => expect((await cluster.api.get(pod)).status.phase).toBe('Succeeded'));
    const routes = (await cluster.podProcess(pod)).logs.trim().split('\n');
    expect(routes).toContainEqual(expect.stringContaining('10.244.0.0/16'));
    expect(routes.filter((route) => !route.includes(' dev lo '))).toEqual([]);
  });

  it('really calls a webhook, which answers as it is told', async () => {
    const hook = webhookFixture({ name: 'called', type: 'mutating', webhook: { timeoutSeconds: 5 } });
    await cluster.install(hook);
    await submit(cluster, hook.sample);
    expect(await cluster.reviews({ namespace: 'called' })).toMatchObject([
      { path: '/mutate', request: { name: 'called', dryRun: true } },
    ]);
    await cluster.setBehaviour(hook.pods, { answer: 'mutate' });
    expect((await submit(cluster, hook.sample)).metadata.annotations).toEqual({ 'harness.test/mutated': 'true' });
    for (const [behaviour, text] of [
      [{ denyLabel: 'example.com/checked-by=called' }, 'denied the request'],
      [{ paths: ['/other'] }, 'could not find the requested resource'],
      [{ answer: 502 }, 'an error on the server'],
      [{ answer: 'not-a-review' }, 'received invalid webhook response'],
      [{ listening: false }, 'connection refused'],
      [{ state: 'crash-loop' }, 'no endpoints available'],
    ]) {
      await cluster.setBehaviour(hook.pods, behaviour);
      await refusal(cluster, hook.sample, text);
    }
  });

  it('has a fingerprint that a write changes and a dry run does not', async () => {
    const { sample } = webhookFixture({ name: 'written' });
    const before = await eventually(async () => {
      const fingerprint = await cluster.fingerprint();
      await submit(cluster, sample);
      expect(await cluster.fingerprint()).toEqual(fingerprint);
      return fingerprint;
    });
    await cluster.api.create(sample);
    const added = Object.keys(await cluster.fingerprint()).filter((key) => !(key in before));
    expect(added).toContain('/registry/configmaps/default/written');
  });

  it('serves logs, and the certificate that a pod started with', async () => {
    const hook = webhookFixture({ name: 'stale', certificate: 'expired', behaviour: { logs: 'one\ntwo\n' } });
    await cluster.install(hook);
    await cluster.api.apply(tlsSecret('stale-tls', 'stale', servingCertificate(hook.ca, ['stale.stale.svc'])));
    await refusal(cluster, hook.sample, 'certificate has expired');
    const [pod] = await cluster.pods(hook.pods);
    expect(await servedCertificate(cluster, pod)).toBe(hook.certificate.cert);
    expect((await cluster.kubectl(['logs', '-n', 'stale', pod.metadata.name, '--tail=1'])).stdout).toBe('two\n');
    await cluster.api.delete(pod);
    await eventually(() => submit(cluster, hook.sample));
  });

  it('backs conversion webhooks, aggregated APIs and bare addresses', async () => {
    const conversion = conversionFixture({ name: 'convert', workloadKind: 'StatefulSet' });
    const aggregated = apiServiceFixture({ name: 'readings', workloadKind: 'DaemonSet' });
    await cluster.install(conversion, aggregated);
    await cluster.api.create(conversion.sample);
    expect(await cluster.reviews({ path: '/convert' })).not.toEqual([]);
    await eventually(() => cluster.api.list('/apis/readings.example.com/v1/readings'));
    await cluster.remove(conversion, aggregated);

    const { ip, port, url, caBundle } = await cluster.startServer({ names: ['bare.default.svc'] });
    await cluster.api.apply(selectorlessService('bare', 'default', { ip, port }));
    for (const [path, target] of [
      ['/url', { url: `${url}/url` }],
      ['/service', { service: { name: 'bare', namespace: 'default', path: '/service' } }],
    ]) {
      const hook = webhookFixture({ name: 'bare', webhook: { clientConfig: { ...target, caBundle } } });
      await cluster.api.apply(hook.configuration);
      await eventually(async () => {
        await submit(cluster, hook.sample);
        expect(await cluster.reviews({ server: ip, path })).not.toEqual([]);
      });
    }
  });

  it('serves the certificate that a chart generates', async () => {
    const hook = webhookFixture({ name: 'charted', namespace: 'default' });
    hook.secret.data = { 'tls.crt': '{{ b64enc $pair.Cert }}', 'tls.key': '{{ b64enc $pair.Key }}' };
    hook.webhook.clientConfig.caBundle = '{{ b64enc $ca.Cert }}';
    const issue = '{{ $ca := genCA "ca" 9 }}{{ $pair := genSignedCert "hook" nil (list "charted.default.svc") 9 $ca }}';
    const documents = hook.objects.filter(({ kind }) => kind !== 'Namespace').map((object) => JSON.stringify(object));
    const chart = scratchFolder();
    mkdirSync(`${chart}/templates`);
    writeFileSync(`${chart}/Chart.yaml`, 'apiVersion: v2\nname: charted\nversion: 1.0.0\n');
    writeFileSync(`${chart}/templates/all.yaml`, [issue, ...documents].join('\n---\n'));
    await cluster.helm3(['install', 'charted', chart, '--wait']);
    await cluster.setBehaviour(hook.pods, { answer: 'deny' });
    await refusal(cluster, hook.sample, 'denied the request');
  });

  it('limits a user to the rules given', async () => {
    const rules = [{ apiGroups: [''], resources: ['nodes'], verbs: ['list'] }];
    const options = { kubeconfig: await cluster.kubeconfigForUser('reader', rules), allowFailure: true };
    expect((await cluster.kubectl(['get', 'nodes', '-o', 'name'], options)).stdout).toBe('node/node-1\nnode/node-2\n');
    expect((await cluster.kubectl(['get', 'secrets'], options)).stderr).toContain('Forbidden');
  });

  it('runs a real process in each replica, under its service account', async () => {
    const behaviour = nodeScript(`
      const read = (name) => fs.readFileSync('/var/run/secrets/kubernetes.io/serviceaccount/' + name, 'utf8');
      const { KUBERNETES_SERVICE_HOST: host, KUBERNETES_SERVICE_PORT: port } = process.env;
      const options = { host, port, path: '/api/v1/nodes', ca: read('ca.crt'), headers: { authorization: 'Bearer ' + read('token') } };
      http.createServer((_, response) => https.get(options, (answer) => answer.pipe(response))).listen(8080);
      console.log(process.argv[1]);`);
    const container = {
      args: ['in-$(NAMESPACE)'],
      env: [{ name: 'NAMESPACE', valueFrom: { fieldRef: { fieldPath: 'metadata.namespace' } } }],
      readinessProbe: { httpGet: { port: 8080 } },
    };
    const workload = workloadObject({ name: 'real', namespace: 'default', replicas: 2, behaviour, container });
    await cluster.api.apply(workload);
    const [pod] = await cluster.waitForPods({ namespace: 'default', labels: { app: 'real' } }, 2);
    expect(await cluster.podProcess(pod)).toMatchObject({ logs: 'in-default\n', restarts: 0 });

    await cluster.signalPod(pod, 'SIGKILL');
    await eventually(async () => (await cluster.podProcess(pod)).restarts === 1);
    const { body } = await eventually(() => cluster.fetchFromPod(pod, 8080, '/'));
    expect(body).toContain('system:serviceaccount:default:default');

    const { pid } = await cluster.podProcess(pod);
    expect(existsSync(`/proc/${pid}`)).toBe(true);
    await cluster.api.delete(workload);
    await eventually(() => !existsSync(`/proc/${pid}`));
  });

  it('ends a Job as its pod ends', async () => {
    for (const [name, behaviour, outcome] of [
      ['passes', {}, 'Complete'],
      ['fails', nodeScript('process.exit(3)'), 'Failed'],
    ]) {
      const { template } = workloadObject({ name, behaviour, podSpec: { restartPolicy: 'Never' } }).spec;
      const job = { apiVersion: 'batch/v1', kind: 'Job', metadata: { name }, spec: { template, backoffLimit: 0 } };
      await cluster.api.create(job);
      await eventually(async () => (await cluster.api.get(job)).status.conditions.some(({ type }) => type === outcome));
    }
  });

  it('deadlocks a self-blocking webhook on a cold start', async () => {
    const hook = webhookFixture({ name: 'self', rules: [rule(['pods'], ['*'])] });
    await cluster.install(hook);
    await cluster.coldStart();
    await eventually(async () => {
      const [replicaSet] = await cluster.api.list('/apis/apps/v1/namespaces/self/replicasets');
      expect(replicaSet.status.conditions[0].message).toContain('failed calling webhook "self.example.com"');
    });
    expect(await cluster.pods(hook.pods)).toEqual([]);
    await cluster.api.delete(hook.configuration);
    await cluster.waitForPods(hook.pods);
  });

  it('asks for tokens and reports status as a node, and retries when that is refused', async () => {
    const rules = [rule(['serviceaccounts/token', 'pods/status'], ['*'])];
    const namespaceSelector = { matchLabels: { 'kubernetes.io/metadata.name': 'retried' } };
    const hook = webhookFixture({ name: 'strict', rules, webhook: { namespaceSelector } });
    await cluster.createNamespace('retried');
    await cluster.install(hook);
    await cluster.setBehaviour(hook.pods, { answer: 'deny' });
    await cluster.api.create(podObject('waiting', 'retried'));
    await eventually(async () => {
      const requests = (await cluster.reviews({ namespace: 'strict' })).map(({ request }) => request);
      const byNode = requests.filter(({ userInfo }) => userInfo.username.startsWith('system:node:'));
      expect(new Set(byNode.map(({ subResource }) => subResource))).toEqual(new Set(['token', 'status']));
    });
    expect(await cluster.readyPods({ namespace: 'retried' })).toEqual([]);
    await cluster.setBehaviour(hook.pods, {});
    await cluster.waitForPods({ namespace: 'retried' });
  });

  it('holds pods back until a CNI pod runs', async () => {
    const hook = webhookFixture({ name: 'held', podSpec: { tolerations: [{ operator: 'Exists' }] } });
    await cluster.requireCni({ namespace: 'kube-system', labels: { app: 'cni' } });
    await cluster.api.apply(hook.backend);
    await eventually(async () => {
      const [pod] = await cluster.pods(hook.pods);
      expect(pod.status.containerStatuses[0].state.waiting.reason).toBe('ContainerCreating');
    });
    await cluster.api.apply(cniDaemonSet());
    await cluster.waitForPods(hook.pods);
    await cluster.coldStart(async () => {
      expect((await cluster.api.get('/api/v1/nodes/node-1')).spec.taints).toHaveLength(1);
    });
    await cluster.waitForPods(hook.pods);
    await cluster.waitForPods({ namespace: 'called' });
  });

  it('puts a tunnel in the way, which may need an agent', async () => {
    const hook = webhookFixture({ name: 'tunnelled' });
    await cluster.install(hook);
    await cluster.setTunnel('bad-gateway');
    await refusal(cluster, hook.sample, 'code 502: 502 Bad Gateway');
    await cluster.setTunnel('healthy');
    await submit(cluster, hook.sample);
    await cluster.setTunnel({ agent: { namespace: 'kube-system', labels: { app: 'agent' } } });
    await refusal(cluster, hook.sample, 'code 502: 502 Bad Gateway');
    await cluster.api.apply(workloadObject({ name: 'agent', namespace: 'kube-system' }));
    await eventually(() => submit(cluster, hook.sample));
  });
});

describeCluster('the test cluster on Kubernetes 1.24', { version: '1.24', tunnel: 'healthy' }, (cluster) => {
  it('starts, calls a webhook, forwards a port and comes back from a cold start', async () => {
    expect((await cluster.api.get('/version')).gitVersion).toMatch(/^v1\.24\./);
    const hook = webhookFixture({ name: 'old', behaviour: { answer: 'deny' } });
    await cluster.install(hook);
    await refusal(cluster, hook.sample, 'denied the request');
    await cluster.coldStart();
    const [pod] = await cluster.waitForPods(hook.pods);
    expect(await servedCertificate(cluster, pod)).toBe(hook.certificate.cert);
  });
});
