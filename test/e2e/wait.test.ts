import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { loadAll } from 'js-yaml';
import { afterEach, expect, it } from 'vitest';
import {
  APPLICATION_API,
  apiServiceFixture,
  conversionFixture,
  describeCluster,
  eventually,
  rule,
  scratchFolder,
  webhookFixture,
} from '../support/cluster/index.ts';
import { application, FLUX, kustomization, marked, resourceEntry } from '../support/incidents/gitops.ts';
import { productCommand, runProduct, runProductJson, spawnProduct } from '../support/product.ts';

const asYaml = (objects: object[]) => objects.map((object) => JSON.stringify(object)).join('\n---\n');

function chartOf(templates: Record<string, string>) {
  const folder = scratchFolder();
  mkdirSync(join(folder, 'templates'));
  writeFileSync(join(folder, 'Chart.yaml'), 'apiVersion: v2\nname: hook\nversion: 1.0.0\n');
  for (const [name, text] of Object.entries(templates)) writeFileSync(join(folder, 'templates', name), text);
  return folder;
}

describeCluster('wait', { tunnel: 'healthy', programs: ['helm3', 'helm4'] }, (cluster) => {
  const wait = (args: string[], more = {}) =>
    runProductJson(['wait', ...args], { kubeconfig: cluster.kubeconfig, ...more });
  const once = (args: string[], more = {}) => wait([...args, '--timeout', '0'], more);
  const start = async (args: string[]) => {
    const run = await spawnProduct(['wait', ...args], { kubeconfig: cluster.kubeconfig });
    const says = (text: string) =>
      eventually(() => {
        expect(run.output.stderr).toContain(text);
        expect(run.child.exitCode).toBeNull();
      });
    return { ...run, says };
  };
  const errorsOf = ({ findings }: any) =>
    findings.filter(({ severity }: any) => severity === 'error').map(({ rule }: any) => rule);
  const well = webhookFixture({ name: 'well' });
  afterEach(() => cluster.reset());

  it('fails a rollout that helm --wait passes behind a broken tunnel, and passes it once the tunnel heals', async () => {
    const hook = webhookFixture({ name: 'rollout' });
    await cluster.setTunnel('bad-gateway');
    const chart = chartOf({ 'all.yaml': asYaml(hook.objects.slice(1)) });
    await cluster.helm3(['install', 'rollout', chart, '-n', 'rollout', '--create-namespace', '--wait']);
    await cluster.waitForEndpoints(hook.service);

    const failed = await wait(['--release', 'rollout', '--timeout', '1s']);
    expect(failed.code).toBe(1);
    expect(errorsOf(failed.json)).toEqual(['backend-unreachable']);
    expect(failed.json.findings.filter(({ rule }: any) => /certificate|ca-bundle/.test(rule))).toEqual([]);
    expect(failed.json.callouts).toMatchObject([{ webhook: 'rollout.example.com', state: 'failing' }]);
    const scanned = await runProductJson(['scan'], { kubeconfig: cluster.kubeconfig });
    expect(failed.json.findings).toEqual(scanned.json.findings);

    const error = await cluster.api.create(hook.sample, { dryRun: true }).catch(({ message }) => message);
    expect(error).toContain('502 Bad Gateway');
    const explained = await runProductJson(['explain', error], { kubeconfig: cluster.kubeconfig });
    expect(errorsOf(explained.json)).toEqual(['backend-unreachable']);

    await cluster.api.apply(FLUX, {
      apiVersion: 'helm.toolkit.fluxcd.io/v2',
      kind: 'HelmRelease',
      metadata: { name: 'driver', namespace: 'flux-system' },
      spec: { releaseName: 'rollout', storageNamespace: 'rollout' },
    });
    const driven = await once(['--release', 'driver']);
    expect(driven.json.callouts).toMatchObject([{ webhook: 'rollout.example.com', state: 'failing' }]);

    const waiting = await start(['--release', 'rollout', '-n', 'rollout']);
    await waiting.says('502 Bad Gateway');
    await cluster.setTunnel('healthy');
    expect(await waiting.done).toMatchObject({ code: 0, stdout: expect.stringContaining('3 times in a row') });
  });

  it('waits for a configuration, then its webhooks, rules and bundle, across an API server restart', async () => {
    await cluster.install({ ...well, objects: well.backend });
    const stage = (fields: object) =>
      cluster.api.apply({ ...well.configuration, webhooks: [{ ...well.webhook, ...fields }] });
    const waiting = await start(['well']);
    await waiting.says('nothing has this name yet');
    await cluster.api.apply({ ...well.configuration, webhooks: [] });
    await waiting.says('it has no webhooks yet');
    await stage({ rules: [] });
    await waiting.says('it has no rules');
    await stage({ clientConfig: { service: well.webhook.clientConfig.service } });
    await waiting.says('unknown authority');
    await cluster.stopApiServer();
    await waiting.says('Waiting for the API server');
    await cluster.startApiServer();
    await cluster.clearReviews();
    await stage({});
    expect((await waiting.done).code).toBe(0);
    expect((await cluster.reviews({ namespace: 'well' })).length).toBeGreaterThanOrEqual(3);
  });

  it('never passes an empty selection, a dead fail-open webhook, a forbidden probe or a masked one', async () => {
    const dead = webhookFixture({
      name: 'dead',
      behaviour: { listening: false },
      webhook: { failurePolicy: 'Ignore' },
    });
    await cluster.install(well, dead);
    await cluster.settle();
    const reader = await cluster.kubeconfigForUser('reader', [
      { apiGroups: ['*'], resources: ['*'], verbs: ['get', 'list'] },
    ]);
    const before = await cluster.fingerprint();
    const [empty, partly, open, forbidden] = await Promise.all([
      once(['-l', 'team=none']),
      once(['well', 'absent']),
      once(['dead.example.com', '--fail-on', 'never']),
      once(['well'], { kubeconfig: reader }),
    ]);
    expect([empty, partly, open, forbidden].map(({ code }) => code)).toEqual([1, 1, 1, 1]);
    expect(empty.json.unknown).toMatchObject([{ what: '-l team=none' }]);
    expect(partly.json.unknown).toContainEqual({ what: 'absent', why: 'nothing has this name yet' });
    expect(errorsOf(open.json)).toEqual(['backend-unreachable']);
    expect(forbidden.json.callouts).toMatchObject([{ state: 'unknown', why: expect.stringContaining('forbidden') }]);
    expect(await cluster.fingerprint()).toEqual(before);

    const webhook = { ...dead.webhook, failurePolicy: 'Fail', objectSelector: well.webhook.objectSelector };
    await cluster.api.apply({ ...dead.configuration, kind: 'MutatingWebhookConfiguration', webhooks: [webhook] });
    await cluster.settle();
    const masked = await once(['well']);
    expect(masked.code).toBe(1);
    expect(masked.json.callouts).toMatchObject([{ state: 'unknown', why: expect.stringContaining('masked') }]);
    expect(masked.json.findings.filter(({ severity }: any) => severity === 'error')).toMatchObject([
      { webhook: 'dead.example.com' },
    ]);
  });

  it('selects by labels and by manifests, and refuses a bad selector and a user who may not list', async () => {
    await cluster.api.apply({ ...well.configuration, metadata: { name: 'well', labels: { team: 'a' } } });
    await cluster.settle();
    const grown = { ...well.configuration, webhooks: [well.webhook, { ...well.webhook, name: 'new.example.com' }] };
    const [labelled, declared, upgraded, bad, nobody] = await Promise.all([
      wait(['-l', 'team in (a,b)']),
      wait(['-f', '-'], { input: asYaml(well.objects) }),
      once(['-f', '-'], { input: asYaml([grown]) }),
      runProduct(['wait', '-l', 'team in a'], { kubeconfig: cluster.kubeconfig }),
      cluster.kubeconfigForUser('nobody', []).then((kubeconfig) => runProduct(['wait', 'well'], { kubeconfig })),
    ]);
    for (const passed of [labelled, declared]) {
      expect(passed).toMatchObject({
        code: 0,
        json: { findings: [], unknown: [], callouts: [{ state: 'answering' }] },
      });
    }
    expect(upgraded.code).toBe(1);
    expect(upgraded.json.unknown[0]).toMatchObject({ what: 'new.example.com' });
    expect(bad).toMatchObject({ code: 2, stderr: expect.stringContaining('is no label selector') });
    expect(nobody).toMatchObject({ code: 2, stderr: expect.stringContaining('no permission to list') });
  });

  it('takes what an Application or a Kustomization applies, and waits for no more than that', async () => {
    const configuration = (name: string) => ({ ...well.configuration, metadata: { name } });
    const spent = marked(configuration('spent'), { annotations: { 'helm.sh/hook': 'post-install' } });
    const app = application('by-argo', [well.configuration, spent]);
    app.status.resources.push(resourceEntry(configuration('skipped'), { status: undefined }));
    const late = [well.configuration, apiServiceFixture({ name: 'late' }).apiService];
    await cluster.api.apply(well.configuration, APPLICATION_API, FLUX);
    await cluster.api.apply(app, kustomization('by-flux', well.backend), kustomization('unfinished', late));
    await cluster.settle();
    const [argo, flux, unfinished] = await Promise.all(
      ['by-argo', 'by-flux', 'unfinished'].map((name) => wait(['--release', name, '--timeout', '3s'])),
    );
    for (const passed of [argo, flux]) {
      expect(passed).toMatchObject({ json: { unknown: [], callouts: [{ webhook: 'well.example.com' }] }, code: 0 });
    }
    expect(unfinished.code).toBe(1);
    expect(unfinished.json.unknown).toContainEqual({
      what: 'APIService/v1.late.example.com',
      why: 'it does not exist yet',
    });
  });

  it('dry-runs the sample of the user where no made-up object would do', async () => {
    const server = await cluster.startServer();
    const matchConditions = [{ name: 'special', expression: 'object.metadata.name == "special"' }];
    const clientConfig = { url: server.url, caBundle: server.caBundle };
    await cluster.api.apply(
      webhookFixture({ name: 'picky', rules: [rule(['configmaps'])], webhook: { matchConditions, clientConfig } })
        .configuration,
    );
    await cluster.settle();
    const sample = { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'special', namespace: 'default' } };
    const input = asYaml([sample, { ...sample, metadata: { name: 'idle' } }]);
    const [without, given] = await Promise.all([once(['picky']), wait(['picky', '--sample', '-'], { input })]);
    expect([without.code, given.code]).toEqual([1, 0]);
    expect(given.json.unknown).toMatchObject([{ what: 'the sample ConfigMap default/idle' }]);
    expect(await cluster.api.exists(sample)).toBe(false);

    const printJob = ['wait', 'picky', '--print-job', '--image', 'registry.example/doctor:1', '--sample', '-'];
    const printed = await runProduct(printJob, { kubeconfig: cluster.kubeconfig, input });
    const objects = loadAll(printed.stdout).filter(Boolean) as any[];
    await cluster.api.apply(...objects.slice(0, -1));
    const { serviceAccountName, containers } = objects.at(-1).spec.template.spec;
    const args = containers[0].args.map((arg: string) => arg.replace('/samples/samples.json', '-'));
    const kubeconfig = await cluster.kubeconfigForServiceAccount('default', serviceAccountName);
    expect((await runProduct(args, { kubeconfig, input: objects.at(-2).data['samples.json'] })).code).toBe(0);
  });

  it("prints a Job whose command passes under the Job's own service account, for each kind of callout", async () => {
    const fixtures = [
      webhookFixture({ name: 'job-open', type: 'mutating', webhook: { failurePolicy: 'Ignore' } }),
      webhookFixture({ name: 'job-delete', rules: [rule(['podtemplates'], ['DELETE'])] }),
      webhookFixture({ name: 'job-update', rules: [rule(['serviceaccounts/*', 'limitranges'], ['UPDATE'])] }),
      webhookFixture({ name: 'job-custom', rules: [rule(['widgets'], ['CREATE'], ['job-convert.example.com'])] }),
      conversionFixture({ name: 'job-convert' }),
      apiServiceFixture({ name: 'job-api' }),
    ];
    await cluster.createNamespace('ops', { 'pod-security.kubernetes.io/enforce': 'restricted' });
    await cluster.install(...fixtures);
    const names = fixtures.map(({ objects }) => objects.at(-1)!.metadata.name);
    const printed = await runProduct(
      ['wait', ...names, '--print-job', '--image', 'registry.example/doctor:1', '-n', 'ops'],
      {
        kubeconfig: cluster.kubeconfig,
      },
    );
    const objects = loadAll(printed.stdout).filter(Boolean) as any[];
    const { spec } = objects.at(-1).spec.template;
    await cluster.api.apply(...objects.slice(0, -1));
    await cluster.api.create(
      { apiVersion: 'v1', kind: 'Pod', metadata: { name: 'job', namespace: 'ops' }, spec },
      { dryRun: true },
    );
    const kubeconfig = await cluster.kubeconfigForServiceAccount('ops', spec.serviceAccountName);
    const { code, json } = await runProductJson([...spec.containers[0].args, '--timeout=30s'], { kubeconfig });
    expect(json.callouts.map(({ state }: any) => state)).toEqual(fixtures.map(() => 'answering'));
    expect(code).toBe(0);

    await cluster.setBehaviour(fixtures[0].pods, { answer: 404 });
    const failed = await runProductJson([...spec.containers[0].args, '--timeout=0'], { kubeconfig });
    expect([failed.code, errorsOf(failed.json)]).toEqual([1, ['path-not-served']]);
  });

  it('gates a real Helm release with that Job as its hook', async () => {
    const hook = webhookFixture({ name: 'gated' });
    const manifests = asYaml(hook.objects.slice(1));
    const args = ['wait', '-f', '-', '-n', 'gated', '--print-job', '--image', 'registry.example/doctor:1', '--timeout'];
    const chart = async (timeout: string) =>
      chartOf({
        'all.yaml': manifests,
        'wait.yaml': (await runProduct([...args, timeout], { input: manifests })).stdout,
      });
    const jobPods = { namespace: 'gated', labels: { 'app.kubernetes.io/name': 'webhook-doctor-wait' } };
    await cluster.setBehaviour(jobPods, { command: await productCommand() });
    await cluster.helm4(['install', 'gated', await chart('1m'), '-n', 'gated', '--create-namespace']);
    expect((await cluster.reviews({ namespace: 'gated' })).at(-1)!.request.userInfo.username).toContain(
      'webhook-doctor-wait',
    );
    expect(await cluster.api.list('/apis/rbac.authorization.k8s.io/v1/namespaces/gated/roles')).toEqual([]);

    await cluster.setTunnel('bad-gateway');
    const upgrade = await cluster.helm4(['upgrade', 'gated', await chart('1s'), '-n', 'gated'], { allowFailure: true });
    expect(upgrade.stderr).toContain('post-upgrade hooks failed');
  });

  it('proves a converter behind a denial through the proxy, but only with a certificate that verifies', async () => {
    const converter = conversionFixture({ name: 'denied' });
    const rules = [{ ...rule(['widgets'], ['CREATE'], ['denied.example.com']), apiVersions: ['*'] }];
    await cluster.install(converter);
    await cluster.install(webhookFixture({ name: 'strict', rules, behaviour: { answer: 'deny' } }));
    const { name } = converter.crd.metadata;
    expect((await wait([name, '--timeout', '20s'])).code).toBe(0);

    const { clientConfig } = converter.crd.spec.conversion.webhook;
    clientConfig.caBundle = well.caBundle;
    await cluster.api.apply(converter.crd);
    expect((await once([name])).code).toBe(1);

    converter.crd.spec.conversion.webhook.clientConfig = await cluster
      .startServer({})
      .then(({ url, caBundle }) => ({ url, caBundle }));
    await cluster.api.apply(converter.crd);
    const { code, stdout } = await runProduct(['wait', name, '--timeout', '0'], { kubeconfig: cluster.kubeconfig });
    expect([code, stdout]).toEqual([1, expect.stringContaining('--sample FILE')]);
  });
});
