// The guard outside the cluster.
import { afterEach, expect, it, onTestFinished } from 'vitest';
import type { Cluster } from '../../support/cluster/cluster.ts';
import { describeCluster, eventually, podObject, rule, webhookFixture } from '../../support/cluster/index.ts';
import { CHART, entriesIn, podHook, RECORD, sampleOf, startGuard, stored } from '../../support/guarding.ts';
import { productCommand, runProduct } from '../../support/product.ts';
import { clockAhead } from '../../support/wrong-clock.ts';

const HEAL = ['--heal', '--grace', '0'];

function toolsFor(cluster: Cluster) {
  const installed: any[] = [];
  afterEach(async () => {
    await cluster.reset();
    await cluster.remove(...installed.splice(0));
  });
  return {
    install: async (...fixtures: any[]) => {
      installed.push(...fixtures);
      await cluster.install(...fixtures);
      return Promise.all(fixtures.map((fixture) => stored(cluster, fixture)));
    },
    guard: async (...flags: string[]) => {
      const guard = await startGuard(cluster.kubeconfig, ...flags);
      onTestFinished(() => void guard.child.kill('SIGKILL'));
      return guard;
    },
    /** Returns once each workload's controller has been refused. */
    deadlock: async (...fixtures: any[]) => {
      await cluster.coldStart();
      for (const { pods } of fixtures) {
        const path = `/api/v1/namespaces/${pods.namespace}/events?fieldSelector=reason%3DFailedCreate`;
        await eventually(async () => (await cluster.api.list(path)).length > 0);
      }
    },
    once: (flags: string[], kubeconfig = cluster.kubeconfig) =>
      runProduct(['guard', '--once', ...flags], { kubeconfig }),
    recordOn: async ({ configuration }: any) => (await cluster.api.get(configuration)).metadata.annotations?.[RECORD],
  };
}

describeCluster('the guard', (cluster) => {
  const { install, guard, deadlock, once, recordOn } = toolsFor(cluster);

  it('follows changes, heals no backend that crashes or is scaled down, and drops the series of what is gone', async () => {
    const [crashing, idle] = [podHook('crashing', ['crashing']), podHook('idle', ['idle'])];
    const before = await install(crashing, idle);
    const running = await guard(...HEAL, '--interval', '1h');
    await cluster.setBehaviour(crashing.pods, { state: 'crash-loop' });
    await cluster.api.patch(idle.workload, { spec: { replicas: 0 } }, 'merge');
    await eventually(async () => {
      const metrics = await running.metrics();
      expect(sampleOf(metrics, 'findings', 'backend-unavailable', 'active="true"')).toBe(2);
      expect(sampleOf(metrics, 'callout_state', '"crashing"', '"failing"')).toBe(1);
    });
    expect((await once(HEAL)).code).toBe(1);
    expect([await stored(cluster, crashing), await stored(cluster, idle)]).toEqual(before);

    await cluster.reset();
    await eventually(async () => expect(await running.metrics()).not.toMatch(/crashing|idle|backend-unavailable/));
    expect(sampleOf(await running.metrics(), 'heals_total', 'started')).toBe(0);
    expect(running.entries('finding-cleared')).not.toEqual([]);
    expect(await running.stop()).toMatchObject({ code: 0, stdout: '' });
  });

  it("heals by the cluster's clock where its own is a day behind", async () => {
    const hook = podHook('late', ['late']);
    const before = await install(hook);
    await deadlock(hook);
    const options = { kubeconfig: cluster.kubeconfig, env: clockAhead(-86_400_000) };
    const { code, stderr } = await runProduct(['guard', '--once', ...HEAL], options);
    expect([code, entriesIn(stderr, 'clock-differs').length], stderr).toEqual([0, 1]);
    expect(await cluster.readyPods(hook.pods)).not.toEqual([]);
    expect([await stored(cluster, hook)]).toEqual(before);
  });

  it('with --once, heals only what it may, and says by its exit status whether all is well', async () => {
    const named = podHook('named', ['named'], { optIn: false });
    const annotated = podHook('annotated', ['annotated']);
    const managed = podHook('managed', ['managed']);
    managed.configuration.metadata.labels = { 'addonmanager.kubernetes.io/mode': 'Reconcile' };
    const other = podHook('other', ['other'], { optIn: false });
    const all = [named, annotated, managed, other];
    const before = await install(...all);
    await deadlock(...all);
    const up = () => Promise.all(all.map(async ({ pods }) => (await cluster.readyPods(pods)).length));

    const readOnly = await cluster.kubeconfigForUser('reader', [
      { apiGroups: ['*'], resources: ['*'], verbs: ['get', 'list'] },
    ]);
    const refused = await once(HEAL, readOnly);
    expect(refused).toMatchObject({ code: 2, stderr: expect.stringContaining('cannot patch') });
    expect((await once([])).code).toBe(1);
    expect(await up()).toEqual([0, 0, 0, 0]);

    const first = await once(['--heal-only', 'named,managed,mistyped', '--grace', '1s']);
    expect(first.code).toBe(1);
    expect(await up()).toEqual([1, 1, 0, 0]);
    expect(entriesIn(first.stderr, 'no-such-name')[0].message).toContain('mistyped');
    expect(first.stderr).toContain('the cloud provider reconciles its configuration');
    expect(await Promise.all(all.map((fixture) => stored(cluster, fixture)))).toEqual(before);

    await cluster.api.delete(managed.configuration);
    await cluster.api.patch(other.configuration, { metadata: { annotations: { 'webhook-doctor/heal': 'true' } } });
    const last = await once(HEAL);
    expect(last.code).toBe(0);
    expect(entriesIn(last.stderr, 'finished')).toMatchObject([
      {
        message: expect.stringMatching(/^0 of 3 .* Not checked: whether annotated.* Without --probe/),
        unknown: expect.arrayContaining([{ what: 'whether other.example.com answers', why: 'not probed' }]),
      },
    ]);
    expect((await up())[3]).toBe(1);
    expect((await stored(cluster, other)).webhooks).toEqual(before[3].webhooks);
  });

  it('heals once with two replicas, through frozen endpoints, and keeps the edits of others', async () => {
    const rules = [rule(['pods', 'services'], ['CREATE', 'UPDATE']), rule(['endpointslices'], ['UPDATE'], ['*'])];
    const hook = podHook('twice', ['twice'], { rules });
    const [before] = await install(hook);
    const replicas = [await guard(...HEAL), await guard(...HEAL)];
    await cluster.setBehaviour(hook.pods, { state: 'never-ready' });
    await deadlock();
    await eventually(async () => (await cluster.pods(hook.pods)).length > 0);
    const theirs = { name: 'theirs', expression: 'true' };
    const edits = [
      { op: 'add', path: '/webhooks/0/matchConditions/-', value: theirs },
      { op: 'replace', path: '/webhooks/0/timeoutSeconds', value: 7 },
    ];
    await cluster.api.patch(hook.configuration, edits, 'json');
    await cluster.setBehaviour(hook.pods, {});
    await eventually(async () => (await recordOn(hook)) === undefined);
    const { webhooks } = await stored(cluster, hook);
    expect(webhooks).toEqual([{ ...before.webhooks[0], timeoutSeconds: 7, matchConditions: [theirs] }]);
    await eventually(() => cluster.api.create(podObject('later', 'twice'), { dryRun: true }));
    await eventually(() => expect(replicas.flatMap(({ entries }) => entries('healed'))).toHaveLength(1));
    expect(replicas.flatMap(({ entries }) => entries('heal-reverted'))).toEqual([]);
  });

  it('heals a webhook on every write of the cluster, Leases and statuses included', async () => {
    const hook = podHook('all', [], { rules: [rule(['*/*'], ['*'], ['*'])], webhook: { namespaceSelector: {} } });
    const [before] = await install(hook);
    await deadlock();
    const { code, stderr } = await once(HEAL);
    expect({ code, stderr }).toEqual({ code: 0, stderr: expect.stringContaining('"healed"') });
    expect(await stored(cluster, hook)).toEqual(before);
    await eventually(() => cluster.api.create(podObject('later'), { dryRun: true }));
  });

  it('restores at the deadline, and when it is stopped with no successor', async () => {
    const hook = podHook('late', ['late']);
    const [before] = await install(hook);
    await cluster.setBehaviour(hook.pods, { state: 'image-pull-failure' });
    await deadlock(hook);
    const patient = await guard(...HEAL);
    await patient.logged('heal-started');
    expect(sampleOf(await eventually(patient.metrics), 'heals_total', 'started')).toBe(1);
    expect((await patient.stop()).code).toBe(0);
    expect(await stored(cluster, hook)).toEqual(before);

    await deadlock(hook);
    const { code, stderr } = await once([...HEAL, '--heal-timeout', '3s']);
    expect(code).toBe(1);
    expect(entriesIn(stderr, 'heal-expired')[0].message).toContain('Deployment late/late');
    expect(await stored(cluster, hook)).toEqual(before);
  });

  it('backs off from a controller that keeps reverting it', async () => {
    // No pod starts, however quick the guard is, as if the controller always won.
    const hook = podHook('fought', ['fought']);
    await install(hook);
    await deadlock(hook);
    const labels = { 'pod-security.kubernetes.io/enforce': 'restricted' };
    await cluster.api.patch(hook.namespace, { metadata: { labels } }, 'merge');
    const running = await guard(...HEAL);
    const revert = [{ op: 'remove', path: '/webhooks/0/matchConditions' }];
    await running.logged('heal-started');
    await cluster.api.patch(hook.configuration, revert, 'json');
    await running.logged('heal-started', 2);
    await cluster.api.patch(
      hook.configuration,
      [...revert, { op: 'remove', path: '/metadata/annotations/webhook-doctor~1restore' }],
      'json',
    );
    expect((await running.logged('backing-off')).message).toContain('Pause what reverts it');
    expect((await running.logged('not-healed')).message).toContain('backing off');
    await eventually(async () => sampleOf(await running.metrics(), 'heal_backing_off', '"fought"') === 1);
    expect(running.entries('heal-started')).toHaveLength(2);
    expect(await recordOn(hook)).toBeUndefined();
  });

  it('leaves a newer record alone, and discards a broken one with what is left of its heal', async () => {
    const [newer, broken] = [webhookFixture({ name: 'newer' }), webhookFixture({ name: 'broken' })];
    const [, clean] = await install(newer, broken);
    for (const [{ configuration }, record] of [
      [newer, '{"version":2}'],
      [broken, '{"version":1'],
    ] as const) {
      const conditions = [{ name: 'webhook-doctor/heal-0a1b2c3d', expression: 'false' }];
      const patch = [
        { op: 'add', path: '/metadata/annotations', value: { [RECORD]: record } },
        { op: 'add', path: '/webhooks/0/matchConditions', value: conditions },
      ];
      await cluster.api.patch(configuration, patch, 'json');
    }
    const before = await cluster.api.get(newer.configuration);
    const { code, stderr } = await once(HEAL);
    expect(code).toBe(0);
    expect(entriesIn(stderr, 'record-newer')[0].message).toContain('has version 2');
    expect(await cluster.api.get(newer.configuration)).toEqual(before);
    expect((await stored(cluster, broken)).webhooks).toEqual(clean.webhooks);
    expect(await recordOn(broken)).toBeUndefined();
  });

  it('with --probe, finds what only a call shows', async () => {
    await install(webhookFixture({ name: 'deaf', behaviour: { listening: false } }));
    expect((await once([])).code).toBe(0);
    const { code, stderr } = await once(['--probe']);
    expect(code).toBe(1);
    expect(entriesIn(stderr, 'finding')).toMatchObject([{ rule: 'backend-unreachable', active: true }]);
  });
});

describeCluster('the guard before Kubernetes 1.28', { version: '1.24', programs: ['helm3'] }, (cluster) => {
  const { install, deadlock, once } = toolsFor(cluster);

  it('heals by a selector, says who could use it, and restores the selector and its owner', async () => {
    const hook = podHook('old', ['old']);
    const [before] = await install(hook);
    await deadlock(hook);
    const { code, stderr } = await once(HEAL);
    expect(code).toBe(0);
    expect(entriesIn(stderr, 'heal-started')[0].openTo[0]).toContain('app=old');
    expect(await cluster.readyPods(hook.pods)).toHaveLength(1);
    expect(await stored(cluster, hook)).toEqual(before);
  });

  it('takes its selector out of a configuration that has lost the record', async () => {
    const hook = podHook('stripped', ['stripped']);
    const [before] = await install(hook);
    await cluster.setBehaviour(hook.pods, { state: 'image-pull-failure' });
    await deadlock(hook);
    const guard = await startGuard(cluster.kubeconfig, '--heal', '--grace', '0', '--heal-timeout=4s');
    await guard.logged('heal-started');
    await cluster.api.patch(hook.configuration, { metadata: { annotations: { [RECORD]: null } } });
    await guard.logged('heal-expired');
    expect((await stored(cluster, hook)).webhooks).toEqual(before.webhooks);
    await guard.stop();
  });

  it('as a pod, prints the exemption for its own pods but does not add it, since any pod could claim it', async () => {
    const pods = { namespace: 'guard' };
    await cluster.createNamespace('guard');
    await cluster.setBehaviour(pods, { command: await productCommand() });
    const hook = podHook('wide', ['wide', 'guard']);
    const [before] = await install(hook);
    await cluster.helm3(['install', 'doctor', CHART, '-n', 'guard', '--set', 'heal.enabled=true']);
    const [pod] = await cluster.waitForPods(pods);
    const [{ message, patch }] = entriesIn((await cluster.podProcess(pod)).logs, 'guard-blocked');
    expect(message).toContain('Anyone can use it');
    expect(patch).toContain('operator: NotIn');
    expect(await stored(cluster, hook)).toEqual(before);
  });
});
