import { afterEach, expect, it } from 'vitest';
import {
  apiServiceFixture,
  backendFixture,
  base64,
  conversionFixture,
  createCa,
  daysFromNow,
  describeCluster,
  eventually,
  issueCertificate,
  namespaceObject,
  podObject,
  rule,
  servingCertificate,
  tlsSecret,
  webhookFixture,
} from '../../support/cluster/index.ts';
import { admitted, contentsOf, operator, refused } from '../../support/repairing.ts';
import { startWriteProxy } from '../../support/write-proxy.ts';

const EVERYTHING = [rule(['*/*'], ['*'], ['*'])];

describeCluster('fix, for orphans, bundles, certificates and targets', (cluster) => {
  afterEach(() => cluster.reset());

  it('deletes an orphan, changes nothing the second time, and restores it', async () => {
    const { configuration, sample } = webhookFixture({ name: 'gone' });
    await cluster.api.apply(configuration);
    await refused(cluster, sample);
    const before = await contentsOf(cluster, configuration);
    const user = operator(cluster);

    expect((await user.leavesAlone()).json.findings[0].remedy).toMatch(/^\$ webhook-doctor fix gone/m);
    const { json } = await user.fixes(['delete-orphan'], 'gone');
    expect(json.repairs[0].notes.join()).toContain('not proven unwanted');
    expect(json.repairs).toMatchObject([{ object: { kind: configuration.kind, name: 'gone' } }]);
    await admitted(cluster, sample);
    const fingerprint = await cluster.fingerprint();
    for (const names of [[], ['gone']]) expect((await user.leavesAlone(...names)).code).toBe(0);
    expect(await cluster.fingerprint()).toEqual(fingerprint);

    await user.undoes(json.repairs[0].id);
    expect(await contentsOf(cluster, configuration)).toEqual(before);
    await refused(cluster, sample);
  });

  it('restores an orphan for good although its owner has been replaced', async () => {
    const { configuration } = webhookFixture({ name: 'anchored' });
    const role = { apiVersion: 'rbac.authorization.k8s.io/v1', kind: 'ClusterRole', metadata: { name: 'anchor' } };
    const ownedBy = ({ apiVersion, kind, metadata: { name, uid } }) => [{ apiVersion, kind, name, uid }];
    configuration.metadata.ownerReferences = ownedBy(await cluster.api.create(role));
    await cluster.api.apply(configuration);
    const user = operator(cluster);
    await user.fixes(['delete-orphan'], 'anchored');
    await cluster.api.delete(role);
    const successor = await cluster.api.create(role);
    await user.undoes();
    expect((await cluster.api.get(configuration)).metadata.ownerReferences).toEqual(ownedBy(successor));
  });

  it('does not pass a webhook that fails as sound because its finding is silenced', async () => {
    const hook = webhookFixture({ name: 'muted', behaviour: { paths: [] } });
    await cluster.install(hook);
    await refused(cluster, hook.sample);
    const { code, json } = await operator(cluster).leavesAlone('muted', '--ignore', 'path-not-served');
    expect([code, json.unknown]).toMatchObject([1, [{ why: expect.stringContaining('is silenced') }]]);
  });

  it('removes only the dead entry, and puts it back in its place', async () => {
    const live = webhookFixture({ name: 'mixed', type: 'mutating' });
    const dead = webhookFixture({ name: 'dead-entry' });
    live.configuration.webhooks.unshift(dead.webhook);
    await cluster.install(live);
    await refused(cluster, dead.sample);
    const before = await contentsOf(cluster, live.configuration);
    const user = operator(cluster);

    await user.fixes(['delete-orphan'], 'mixed');
    expect((await cluster.api.get(live.configuration)).webhooks).toMatchObject([{ name: 'mixed.example.com' }]);
    await admitted(cluster, dead.sample);
    await user.undoes();
    expect(await contentsOf(cluster, live.configuration)).toEqual(before);
  });

  it('deletes an orphaned APIService, which lets a namespace finish deleting', async () => {
    const { apiService } = apiServiceFixture({ name: 'lost-api' });
    const doomed = namespaceObject('doomed');
    await cluster.api.apply(apiService, doomed);
    await eventually(async () => (await cluster.api.get(apiService)).status.conditions?.[0].status === 'False');
    await cluster.api.delete(doomed);
    await eventually(async () => expect(JSON.stringify(await cluster.api.get(doomed))).toContain('DiscoveryFailed'));
    const before = await contentsOf(cluster, apiService);
    const user = operator(cluster);

    await user.fixes(['delete-orphan'], apiService.metadata.name!);
    await eventually(async () => !(await cluster.api.exists(doomed)));
    await user.undoes();
    expect(await contentsOf(cluster, apiService)).toEqual(before);
    await cluster.remove(apiService);
  });

  it('deletes nothing that is scaled to zero, just being installed, or reconciled by the provider', async () => {
    const resting = webhookFixture({ name: 'resting', replicas: 0 });
    const arriving = webhookFixture({ name: 'arriving' });
    const managed = webhookFixture({ name: 'managed' });
    managed.configuration.metadata.labels = { 'addonmanager.kubernetes.io/mode': 'Reconcile' };
    await cluster.api.apply(resting.objects, arriving.namespace, arriving.configuration, managed.configuration);
    await refused(cluster, managed.sample);
    const user = operator(cluster);

    for (const names of [[], ['resting', 'managed']]) {
      const { code, json } = await user.leavesAlone(...names);
      expect(code).toBe(1);
      const remedies = Object.fromEntries(json.findings.map(({ object, remedy }: any) => [object.name, remedy]));
      expect(remedies).toEqual({
        resting: expect.stringContaining('kubectl scale'),
        ...(names.length === 0 && { arriving: expect.stringContaining('wait for its backend') }),
        managed: expect.stringContaining('cloud provider'),
      });
    }
    expect(await user.text('fix', 'managed', '--fail-open', '--yes')).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('cloud provider'),
    });
  });

  it('takes a wrong, an empty and a placeholder bundle from the Secret, for every kind of callout', async () => {
    const hook = webhookFixture({ name: 'bundle' });
    const conversion = conversionFixture({ name: 'bundle-crd' });
    const api = apiServiceFixture({ name: 'bundle-api' });
    hook.webhook.clientConfig.caBundle = 'Cg==';
    delete conversion.crd.spec.conversion.webhook.clientConfig.caBundle;
    api.apiService.spec.caBundle = base64(createCa().cert);
    await cluster.install(hook, conversion, api);
    await refused(cluster, hook.sample, 'unable to load root certificates');
    await refused(cluster, conversion.sample, 'unknown authority');
    const objects = [hook.configuration, conversion.crd, api.apiService];
    const before = await contentsOf(cluster, ...objects);
    const user = operator(cluster);

    const { json } = await user.fixes(['set-ca-bundle']);
    expect(json.repairs).toHaveLength(3);
    await admitted(cluster, hook.sample);
    await admitted(cluster, conversion.sample);
    await cluster.api.get('/apis/bundle-api.example.com/v1');
    await user.undoes();
    expect(await contentsOf(cluster, ...objects)).toEqual(before);
    await cluster.remove(conversion.crd, api.apiService);
  });

  it('trusts no CA that does not verify the served certificate, and points at an owner', async () => {
    const foreign = webhookFixture({ name: 'foreign', certificate: 'other-ca' });
    const injected = webhookFixture({ name: 'injected' });
    injected.configuration.metadata.annotations = { 'cert-manager.io/inject-ca-from-secret': 'injected/injected-tls' };
    injected.secret.metadata.annotations = { 'cert-manager.io/allow-direct-injection': 'true' };
    delete injected.webhook.clientConfig.caBundle;
    const issued = webhookFixture({ name: 'issued', certificate: 'expired' });
    const issuer = await cluster.api.apply(issued.namespace, {
      apiVersion: 'v1',
      kind: 'ConfigMap',
      metadata: { name: 'issuer', namespace: 'issued' },
    });
    issued.secret.metadata.ownerReferences = [
      { apiVersion: 'v1', kind: 'ConfigMap', name: 'issuer', uid: issuer.metadata.uid },
    ];
    await cluster.install(foreign, injected, issued);

    const { code, json } = await operator(cluster).leavesAlone('foreign', 'injected', 'issued');
    expect(code).toBe(1);
    expect(Object.fromEntries(json.findings.map(({ object, remedy }: any) => [object.name, remedy]))).toEqual({
      foreign: expect.stringContaining("No CA in the backend's Secrets verifies"),
      injected: expect.stringContaining('belongs to the injector'),
      issued: expect.stringContaining('belongs to the controller of ConfigMap issuer'),
    });
  });

  it.each(['wrong-name', 'expired'] as const)(
    'replaces a certificate that is %s, by name only, and shows no key',
    async (certificate) => {
      const hook = webhookFixture({ name: certificate, certificate, replicas: 2 });
      const twin = {
        ...hook.configuration,
        kind: 'MutatingWebhookConfiguration',
        metadata: { name: `${certificate}-twin` },
      };
      await cluster.install(hook);
      await cluster.api.apply(twin);
      await refused(cluster, hook.sample, 'x509');
      const objects = [hook.configuration, twin, hook.secret, hook.workload];
      const before = await contentsOf(cluster, ...objects);
      const user = operator(cluster);

      expect((await user.leavesAlone()).stdout).toContain('only by name');
      const preview = await user.text('fix', certificate, '-v');
      const fixed = await user.fixes(['reissue-certificate'], certificate);
      await admitted(cluster, hook.sample);
      const { data } = await cluster.api.get(hook.secret);
      for (const object of [hook.configuration, twin])
        expect((await cluster.api.get(object)).webhooks[0].clientConfig.caBundle).toBe(data['ca.crt']);

      const listed = await user.json('undo', '--list');
      const undone = await user.undoes();
      expect(await contentsOf(cluster, ...objects)).toEqual(before);
      await refused(cluster, hook.sample, /expired|valid for/);
      const printed = [preview, fixed, listed, undone].map(({ stdout, stderr }) => stdout + stderr).join();
      expect(printed).toContain('tls.key: (hidden)');
      for (const key of [data['tls.key'], hook.secret.data['tls.key']]) {
        for (const form of [key, Buffer.from(key, 'base64').toString()])
          expect(printed).not.toContain(form.slice(100, 130));
      }
    },
  );

  it('renews a certificate near its end with trust throughout, and undo keeps that trust after a later restart', async () => {
    const ca = createCa();
    const names = ['renewed.renewed.svc'];
    const hook = webhookFixture({
      name: 'renewed',
      ca,
      replicas: 2,
      certificate: issueCertificate(ca, { names, notAfter: daysFromNow(3) }),
    });
    await cluster.install(hook);
    const proxy = await startWriteProxy(cluster);
    const failures: string[] = [];
    proxy.intercept = async () => {
      await cluster.api.create(hook.sample, { dryRun: true }).catch(({ message }) => failures.push(message));
    };
    const user = operator(cluster, proxy.kubeconfig);

    await user.fixes(['reissue-certificate'], 'renewed');
    await eventually(() => cluster.kubectl(['rollout', 'restart', 'deployment/renewed', '-n', 'renewed']));
    await cluster.kubectl(['rollout', 'status', 'deployment/renewed', '-n', 'renewed']);
    const { code, json } = await user.json('undo', '--yes');
    expect({ code, why: json.repairs[0].why }).toEqual({ code: 1, why: expect.stringContaining('restartedAt') });
    await cluster.settle();
    await admitted(cluster, hook.sample);
    expect(user.journal()).not.toContain(hook.secret.data['tls.key']);

    // kubectl refuses a second restart within the same second.
    await eventually(() => cluster.kubectl(['rollout', 'restart', 'deployment/renewed', '-n', 'renewed']));
    await user.undoes();
    expect((await cluster.api.get(hook.configuration)).webhooks[0].clientConfig.caBundle).toBe(hook.caBundle);
    expect(failures.filter((message) => message.includes('x509'))).toEqual([]);
    proxy.close();
  });

  it('replaces the certificate of a wildcard webhook that refuses every write to its own backend', async () => {
    const hook = webhookFixture({ name: 'walled', certificate: 'expired', rules: EVERYTHING });
    await cluster.install(hook);
    await refused(cluster, hook.sample, 'expired');
    const objects = [hook.configuration, hook.secret, hook.workload];
    const before = await contentsOf(cluster, ...objects);
    const user = operator(cluster);

    await user.fixes(['exclude-control-plane', 'exempt-pods', 'reissue-certificate'], 'walled');
    await admitted(cluster, hook.sample);
    expect(JSON.stringify((await cluster.api.get(hook.configuration)).webhooks)).not.toContain('passage');
    await user.undoes();
    expect(await contentsOf(cluster, ...objects)).toEqual(before);
  });

  it.each(['Deployment', 'StatefulSet', 'DaemonSet'] as const)(
    'restarts a %s that serves a stale certificate and intercepts its own pods',
    async (workloadKind) => {
      const name = `stale-${workloadKind.toLowerCase()}`;
      const hook = webhookFixture({ name, workloadKind, rules: [rule(['pods'])] });
      await cluster.install(hook);
      const ca = createCa();
      hook.webhook.clientConfig.caBundle = base64(ca.cert);
      await cluster.api.apply(
        tlsSecret(`${name}-tls`, name, servingCertificate(ca, [`${name}.${name}.svc`]), ca),
        hook.configuration,
      );
      await refused(cluster, podObject('app'), 'unknown authority');
      const before = await contentsOf(cluster, hook.configuration, hook.workload);
      const user = operator(cluster);

      await user.fixes(['restart-pods']);
      await admitted(cluster, podObject('app'));
      expect(await contentsOf(cluster, hook.configuration)).toEqual([before[0]]);
      await user.undoes();
      expect(await contentsOf(cluster, hook.configuration, hook.workload)).toEqual(before);
    },
  );

  it('repoints a wrong port unasked, and a wrong namespace by name at the target that belongs with it', async () => {
    const port = webhookFixture({ name: 'port' });
    port.service.spec.ports.push({ name: 'metrics', port: 8080, targetPort: 8080 });
    port.webhook.clientConfig.service.port = 8443;
    const moved = webhookFixture({ name: 'moved' });
    moved.webhook.clientConfig.service.namespace = 'never-created';
    const conversion = conversionFixture({ name: 'converter' });
    conversion.crd.spec.conversion.webhook.clientConfig.service.namespace = 'kube-system';
    const namesake = backendFixture({ name: 'converter', namespace: 'tenant', ca: conversion.ca });
    for (const { metadata } of [moved.configuration, moved.service])
      metadata.labels = { 'app.kubernetes.io/instance': 'a' };
    for (const { metadata } of [conversion.crd, conversion.service])
      metadata.labels = { 'app.kubernetes.io/instance': 'b' };
    await cluster.install(port, moved, conversion, namesake);
    await refused(cluster, conversion.sample, 'conversion webhook');
    const objects = [port.configuration, moved.configuration, conversion.crd];
    const before = await contentsOf(cluster, ...objects);
    const user = operator(cluster);

    expect((await user.json('fix', '--yes')).json.repairs).toMatchObject([
      { object: { name: 'port' }, state: 'verified' },
    ]);
    await user.fixes(['repoint'], 'moved', conversion.crd.metadata.name!);
    for (const { sample } of [port, moved, conversion]) await admitted(cluster, sample);
    expect((await cluster.api.get(conversion.crd)).spec.conversion.webhook.clientConfig.service.namespace).toBe(
      'converter',
    );
    for (const _run of [1, 2]) await user.undoes();
    expect(await contentsOf(cluster, ...objects)).toEqual(before);
    await cluster.remove(conversion.crd);
  });

  it("sends nothing to another team's Service of the same name and CA", async () => {
    const hook = webhookFixture({ name: 'policy', namespace: 'prod' });
    await cluster.install(backendFixture({ name: 'policy', namespace: 'sandbox', ca: hook.ca }));
    await cluster.api.apply(hook.namespace, hook.secret, hook.workload, hook.configuration);
    await refused(cluster, hook.sample);
    for (const names of [[], ['policy']]) {
      const { code, stdout } = await operator(cluster).leavesAlone(...names);
      expect(code).toBe(1);
      expect(stdout).toContain('Deployment prod/policy could be its backend');
    }
    expect(await cluster.reviews({ namespace: 'sandbox' })).toEqual([]);
  });

  it('works while a dead wildcard webhook blocks every other write', async () => {
    const hook = webhookFixture({ name: 'behind', certificate: 'expired' });
    const conversion = conversionFixture({ name: 'behind-crd' });
    conversion.crd.spec.conversion.webhook.clientConfig.caBundle = base64(createCa().cert);
    const wall = webhookFixture({ name: 'wall', type: 'mutating', rules: EVERYTHING });
    await cluster.install(hook, conversion);
    await cluster.api.apply(wall.configuration);
    await refused(cluster, podObject('app'), 'wall.example.com');
    const objects = [wall.configuration, hook.configuration, hook.secret, conversion.crd];
    const before = await contentsOf(cluster, ...objects);
    const user = operator(cluster);

    const blocked = await user.json('fix', 'behind', '--yes');
    expect(blocked.json.repairs[0]).toMatchObject({
      state: 'failed',
      why: expect.stringContaining('wall.example.com'),
    });
    expect(await contentsOf(cluster, ...objects)).toEqual(before);

    await user.fixes(
      ['delete-orphan', 'reissue-certificate', 'set-ca-bundle'],
      'wall',
      'behind',
      conversion.crd.metadata.name!,
    );
    for (const { sample } of [hook, conversion]) await admitted(cluster, sample);
    await user.undoes();
    expect(await contentsOf(cluster, ...objects)).toEqual(before);
    await cluster.remove(wall.configuration, conversion.crd);
  });
});
