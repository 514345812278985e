import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterEach, expect, it } from 'vitest';
import {
  apiServiceFixture,
  conversionFixture,
  describeCluster,
  eventually,
  type Fixture,
  openDefinition,
  rule,
  webhookFixture,
} from '../../support/cluster/index.ts';
import { annotated, asHook, configMap, job } from '../../support/delivering.ts';
import { writeChart, writeManifests } from '../../support/generated-charts.ts';
import { runProductJson } from '../../support/product.ts';

const INJECTED = { 'cert-manager.io/inject-ca-from': 'elsewhere/serving' };

const withoutNamespace = ({ objects }: Fixture) => objects.slice(1);
const ofRule = ({ json }: any, id: string) => json.findings.filter(({ rule }: any) => rule === id);
const changed = ({ json }: any) => json.changes.filter(({ action }: any) => action !== 'unchanged');

describeCluster('plan and the delivery rules in a cluster', { programs: ['helm3', 'helm4', 'kubectl'] }, (cluster) => {
  const run = (...args: string[]) => runProductJson(args, { kubeconfig: cluster.kubeconfig, programs: ['helm4'] });
  const helm = (tool: 'helm3' | 'helm4', verb: string, name: string, ...rest: string[]) =>
    cluster[tool]([verb, name, ...rest, '-n', name], { allowFailure: true });

  async function install(tool: 'helm3' | 'helm4', name: string, chart: string, ...rest: string[]) {
    await cluster.createNamespace(name);
    await cluster[tool](['install', name, chart, '-n', name, ...rest]);
  }

  afterEach(() => cluster.reset());

  it("finds nothing to change in a release as it stands, with the release's own values, and writes nothing", async () => {
    const chart = writeChart({ templates: withoutNamespace(webhookFixture({ name: 'same' })) });
    writeFileSync(
      join(chart, 'templates/map.yaml'),
      'apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: given\ndata:\n  word: {{ .Values.word }}-x\n',
    );
    await install('helm4', 'same', chart, '--set', 'word=swordfish', '--wait');

    const versions = async () =>
      (await cluster.api.list('/api/v1/namespaces/same/secrets')).map(({ metadata }) => metadata.resourceVersion);
    const before = await versions();
    const same = await run('plan', '--release', 'same', '--to', chart);
    expect([changed(same), same.json.findings, same.json.changes.length]).toEqual([[], [], 5]);
    const other = await run('plan', '--release', 'same', '--to', chart, '--set', 'word=other');
    expect(changed(other)).toMatchObject([{ action: 'update', object: { name: 'given' } }]);
    expect(same.stdout + other.stdout).not.toContain('swordfish');
    expect(await versions()).toEqual(before);
  });

  it('foresees a restart deadlock with another release', async () => {
    const guarding = (name: string, other: string) =>
      webhookFixture({
        name,
        rules: [rule(['pods'])],
        webhook: { namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': other } } },
      });
    const [left, right] = [guarding('left', 'right'), guarding('right', 'left')];
    await install('helm4', 'left', writeChart({ templates: left.backend.slice(1) }), '--wait');
    await cluster.install(right);

    const next = writeChart({ templates: withoutNamespace(left) }, '2.0.0');
    expect(ofRule(await run('lint', next, '-n', 'left'), 'restart-deadlock')).toEqual([]);
    const planned = await run('plan', '--release', 'left', '--to', next);
    expect(ofRule(planned, 'restart-deadlock')[0]).toMatchObject({ severity: 'error', active: false });

    await helm('helm4', 'upgrade', 'left', next);
    await cluster.settle();
    await cluster.coldStart();
    await eventually(async () =>
      expect(JSON.stringify(await cluster.api.list('/apis/apps/v1/namespaces/left/replicasets'))).toContain(
        'right.example.com',
      ),
    );
  });

  it('foresees that an uninstall orphans what was registered at run time', async () => {
    const hook = webhookFixture({ name: 'runtime' });
    await install('helm3', 'runtime', writeChart({ templates: hook.backend.slice(1) }));
    await cluster.api.create(hook.configuration);
    const planned = await run('plan', '--release', 'runtime', '--uninstall');
    expect(planned.json.findings).toMatchObject([{ rule: 'orphaned-webhook', object: { name: 'runtime' } }]);

    await helm('helm3', 'uninstall', 'runtime');
    await eventually(() => expect(cluster.api.create(hook.sample, { dryRun: true })).rejects.toThrow('not found'));
  });

  it('sees the owner reference that keeps Argo CD from pruning, and that Flux prunes all the same', async () => {
    const hook = webhookFixture({ name: 'gitops' });
    await cluster.api.apply(
      openDefinition('argoproj.io', 'Application', 'v1alpha1'),
      openDefinition('kustomize.toolkit.fluxcd.io', 'Kustomization'),
    );
    await cluster.kubectl(['apply', '-f', writeManifests(hook.objects)]);
    const members = withoutNamespace(hook).map(({ apiVersion, kind, metadata }) => ({
      group: apiVersion.includes('/') ? apiVersion.split('/')[0] : '',
      kind,
      ...metadata,
    }));
    await cluster.api.apply(
      {
        apiVersion: 'argoproj.io/v1alpha1',
        kind: 'Application',
        metadata: { name: 'by-argo', namespace: 'default' },
        spec: { syncPolicy: { automated: { prune: true } } },
        status: {
          sync: { status: 'Synced' },
          resources: members,
          conditions: [
            {
              type: 'RepeatedResourceWarning',
              message: 'Resource /Service/gitops/gitops appeared 2 times among application resources.',
            },
          ],
        },
      },
      {
        apiVersion: 'kustomize.toolkit.fluxcd.io/v1',
        kind: 'Kustomization',
        metadata: { name: 'by-flux', namespace: 'default' },
        spec: { prune: true },
        status: {
          inventory: {
            entries: members.map(({ namespace = '', name, group, kind }) => ({
              id: [namespace, name, group, kind].join('_'),
            })),
          },
        },
      },
    );
    const next = writeManifests(hook.backend.slice(1));
    const planOf = (release: string) => run('plan', '--release', release, '--to', next);
    expect(changed(await planOf('by-argo'))).toMatchObject([{ action: 'delete' }]);

    const tracking = {
      'argocd.argoproj.io/tracking-id':
        'by-argo:admissionregistration.k8s.io/ValidatingWebhookConfiguration:gitops/gitops',
    };
    await cluster.api.patch(hook.configuration, { metadata: { annotations: tracking } });
    expect(ofRule(await run('scan', '--no-probe'), 'duplicate-resource')).toMatchObject([
      { object: { kind: 'Service', name: 'gitops' } },
    ]);

    const { uid } = (await cluster.api.get(hook.namespace)).metadata;
    await cluster.api.patch(hook.configuration, {
      metadata: { ownerReferences: [{ apiVersion: 'v1', kind: 'Namespace', name: 'gitops', uid }] },
    });
    const [argo, flux] = await Promise.all([planOf('by-argo'), planOf('by-flux')]);
    expect(changed(argo)).toMatchObject([{ action: 'left-behind', why: expect.stringContaining('owner reference') }]);
    expect(argo.json.findings).toMatchObject([
      { rule: 'orphaned-webhook', owner: { tool: 'argocd', name: 'by-argo' } },
    ]);
    expect([changed(flux), flux.json.findings]).toMatchObject([[{ action: 'delete' }], []]);
  });

  it('finds the hook that blocks a second uninstall under Helm 3', async () => {
    const failing = job('clean', 'stuck');
    failing.spec.template.metadata = { annotations: { 'harness.test/behaviour': '{"exitCode":1}' } };
    const hooks = [asHook(failing, 'pre-delete', 'hook-succeeded')];
    await install(
      'helm3',
      'stuck',
      writeChart({ templates: [...withoutNamespace(webhookFixture({ name: 'stuck' })), ...hooks] }),
    );
    const scan = async () => ofRule(await run('scan', '--no-probe'), 'hook-leftover');
    expect(await scan()).toEqual([]);

    await helm('helm3', 'uninstall', 'stuck');
    expect((await helm('helm3', 'uninstall', 'stuck')).stderr).toContain('"clean" already exists');
    expect(await scan()).toMatchObject([{ severity: 'error', active: true, object: { kind: 'Job', name: 'clean' } }]);
    expect(changed(await run('plan', '--release', 'stuck', '--uninstall'))).toContainEqual(
      expect.objectContaining({ action: 'conflict' }),
    );

    await cluster.api.delete(failing, { propagationPolicy: 'Background' });
    expect(await scan()).toEqual([]);
  });

  it('names the injected bundles that Helm 3 overwrites, and no other', async () => {
    const [hook, converter, api] = [
      webhookFixture({ name: 'twice' }),
      conversionFixture({ name: 'twice' }),
      apiServiceFixture({ name: 'twice' }),
    ];
    api.apiService.spec.group = 'api.example.com';
    api.apiService.metadata.name = 'v1.api.example.com';
    const places: [any, string, (object: any) => any][] = [
      [hook.configuration, '/webhooks/0/clientConfig', ({ webhooks }) => webhooks[0].clientConfig],
      [converter.crd, '/spec/conversion/webhook/clientConfig', ({ spec }) => spec.conversion.webhook.clientConfig],
      [api.apiService, '/spec', ({ spec }) => spec],
    ];
    for (const [object, , holder] of places) holder(object).caBundle = '';
    const chart = writeChart({
      templates: [...hook.backend.slice(1), ...places.map(([object]) => annotated(object, INJECTED))],
    });
    await install('helm3', 'twice', chart, '--wait');
    for (const [object, path] of places) {
      await cluster.api.patch(
        `${await cluster.api.pathOf(object)}?fieldManager=injector`,
        [{ op: 'add', path: `${path}/caBundle`, value: hook.caBundle }],
        'json',
      );
    }
    const commands = [
      ['scan', '--no-probe'],
      ['plan', '--release', 'twice', '--to', chart],
      ['lint', chart, '-n', 'twice', '--via', 'helm3'],
    ];
    const results = await Promise.all(commands.map((args) => run(...args)));

    expect(await helm('helm3', 'upgrade', 'twice', chart)).toMatchObject({ code: 0 });
    const lost = [];
    for (const [object, , holder] of places)
      if (!holder(await cluster.api.get(object)).caBundle) lost.push(object.kind);
    await cluster.remove(api.apiService, converter.crd);
    expect(lost).toContain(hook.configuration.kind);
    for (const result of results)
      expect(new Set(ofRule(result, 'field-conflict').map(({ object }: any) => object.kind))).toEqual(new Set(lost));
  });

  it.each([
    ['helm3', false],
    ['helm4', true],
  ] as const)('knows whether %s applies an Issuer before its webhook can answer', async (tool, races) => {
    const name = `race-${tool}`;
    const group = `${name}.example.com`;
    const hook = webhookFixture({
      name,
      type: 'mutating',
      rules: [rule(['issuers'], ['CREATE'], [group])],
      behaviour: { state: 'never-ready' },
    });
    // The API server takes a moment to see a new webhook, so an object that is slow to be admitted comes in between.
    const kinds = ['Filler', 'Issuer'];
    await cluster.api.apply(kinds.map((kind) => openDefinition(group, kind)));
    const { url, caBundle } = await cluster.startServer({ behaviour: { delayMs: 1000 } });
    const webhook = { clientConfig: { url, caBundle } };
    await cluster.api.apply(
      webhookFixture({ name: 'slow', rules: [rule(['fillers'], ['CREATE'], [group])], webhook }).configuration,
    );
    await cluster.settle();
    const chart = writeChart({
      templates: [
        ...withoutNamespace(hook),
        configMap('x', 'a', name),
        ...kinds.map((kind) => ({ apiVersion: `${group}/v1`, kind, metadata: { name: 'x' } })),
      ],
    });
    expect(ofRule(await run('lint', chart, '-n', name, '--via', tool), 'startup-race')).toHaveLength(Number(races));
    await cluster.createNamespace(name);
    const { stderr } = await helm(tool, 'install', name, chart);
    expect(stderr.includes('failed calling webhook'), stderr).toBe(races);
  });

  it.each([0, 1])(
    'knows whether a rollout with maxUnavailable %i refuses the rest of the upgrade',
    async (maxUnavailable) => {
      const name = `rolling-${maxUnavailable}`;
      const group = `${name}.example.com`;
      const kinds = ['Filler', 'Issuer'];
      const hook = webhookFixture({ name, rules: [rule(['issuers'], ['CREATE'], [group])] });
      await cluster.api.apply(kinds.map((kind) => openDefinition(group, kind)));
      // An object that is slow to be admitted gives the controllers time to stop the pod.
      const { url, caBundle } = await cluster.startServer({ behaviour: { delayMs: 4000 } });
      const webhook = { clientConfig: { url, caBundle } };
      await cluster.api.apply(
        webhookFixture({ name: 'slow', rules: [rule(['fillers'], ['CREATE'], [group])], webhook }).configuration,
      );
      hook.workload.spec.strategy = { rollingUpdate: { maxSurge: 1, maxUnavailable } };
      await install('helm4', name, writeChart({ templates: withoutNamespace(hook) }), '--wait');

      hook.workload.spec.template.spec.nodeSelector = { never: 'there' };
      const custom = kinds.map((kind) => ({ apiVersion: `${group}/v1`, kind, metadata: { name: 'x' } }));
      const next = writeChart({ templates: [...withoutNamespace(hook), ...custom] }, '2.0.0');
      expect(ofRule(await run('plan', '--release', name, '--to', next), 'startup-race')).toHaveLength(maxUnavailable);
      const { stderr } = await helm('helm4', 'upgrade', name, next);
      expect(stderr.includes('failed calling webhook'), stderr).toBe(maxUnavailable === 1);
    },
  );

  it.each([true, false])('knows whether lookup keeps the certificate, with keep=%s', async (keep) => {
    const name = `lookup-${keep}`;
    const { workload, service, configuration, secret } = webhookFixture({ name });
    configuration.webhooks[0].clientConfig.caBundle = '{{ $crt }}';
    const chart = writeChart({ templates: [workload, service] });
    const template = `{{- $old := (lookup "v1" "Secret" .Release.Namespace (printf "%s" "${secret.metadata.name}")).data -}}
{{- $new := genSelfSignedCert "hook" nil (list "${name}.${name}.svc") 365 }}
{{- $crt := b64enc $new.Cert }}{{ $key := b64enc $new.Key }}
{{- if and .Values.keep .Release.IsUpgrade $old }}{{ $crt = get $old "tls.crt" }}{{ $key = get $old "tls.key" }}{{ end }}
${JSON.stringify({ ...secret, stringData: undefined, data: { 'tls.crt': '{{ $crt }}', 'tls.key': '{{ $key }}' } })}
---
${JSON.stringify(configuration)}
`;
    writeFileSync(join(chart, 'templates/tls.yaml'), template);
    const values = ['--set', `keep=${keep}`];
    const served = async () =>
      (await cluster.api.list(`/api/v1/namespaces/${name}/secrets`)).find(
        ({ metadata }) => metadata.name === secret.metadata.name,
      )?.data['tls.crt'];
    await install('helm4', name, chart, ...values);
    const installed = await served();
    await cluster.helm4(['upgrade', name, chart, '-n', name, ...values]);
    expect((await served()) === installed).toBe(keep);
    const linted = await run('lint', chart, '-n', name, ...values);
    expect([ofRule(linted, 'unstable-certificate').length, linted.json.unknown]).toEqual([keep ? 0 : 1, []]);
  });

  it('names the CRD that Helm did not upgrade, before and after its converter is renamed', async () => {
    const name = 'renamed';
    const { crd, secret, workload, service, sample } = conversionFixture({ name });
    const versionWith = (serviceName: string, version: string) => {
      const definition = structuredClone(crd);
      definition.spec.conversion.webhook.clientConfig.service.name = serviceName;
      const renamed = { ...service, metadata: { ...service.metadata, name: serviceName } };
      return writeChart({ templates: [secret, workload, renamed], crds: [definition] }, version);
    };
    await install('helm4', name, versionWith('before', '1.0.0'), '--wait');
    const next = versionWith(name, '2.0.0');
    const errors = ({ json }: any) =>
      json.findings.filter(({ severity, object }: any) => severity === 'error' && object.name.includes(name));
    const stale = [
      { rule: 'version-skew', object: { name: crd.metadata.name }, message: expect.stringContaining('crds/') },
    ];
    expect(errors(await run('plan', '--release', name, '--to', next))).toMatchObject(stale);

    await cluster.helm4(['upgrade', name, next, '-n', name]);
    const create = () =>
      cluster.kubectl(['create', '--dry-run=server', '-f', '-'], { input: JSON.stringify(sample), allowFailure: true });
    const { stderr } = await create();
    expect(stderr).toContain('conversion webhook for');
    expect(errors(await run('scan'))).toMatchObject(stale);
    expect(errors(await run('explain', stderr))).toMatchObject(stale);

    await cluster.kubectl(['apply', '--server-side', '--force-conflicts', '-f', join(next, 'crds')]);
    await eventually(async () => expect((await create()).stderr).toBe(''));
    expect(errors(await run('scan'))).toEqual([]);
  });
});
