// The guard as the chart runs it: its exact command, in a pod, under its service account.
import { beforeAll, expect, it } from 'vitest';
import {
  describeCluster,
  eventually,
  podObject,
  rule,
  webhookFixture,
  workloadObject,
} from '../../support/cluster/index.ts';
import { CHART, entriesIn, podHook, RECORD, sampleOf, stored } from '../../support/guarding.ts';
import { productCommand } from '../../support/product.ts';

const NAME = 'app.kubernetes.io/name';
const GUARD = { namespace: 'guard', labels: { 'app.kubernetes.io/component': 'guard' } };
const AGENT = { namespace: 'kube-system', labels: { app: 'agent' } };
const RELEASE = ['doctor', CHART, '-n', 'guard', '--wait', '--timeout', '3m'];
const HEAL = ['--set', 'heal.enabled=true,heal.grace=1s'];

describeCluster('the guard as a pod', { tunnel: 'healthy', programs: ['helm3', 'helm4', 'kubectl'] }, (cluster) => {
  const policy = webhookFixture({
    name: 'policy',
    type: 'mutating',
    rules: [rule(['pods', 'pods/binding', 'events']), rule(['*/*'], ['CREATE', 'UPDATE'], ['apps', 'batch'])],
    webhook: { timeoutSeconds: 5 },
  });
  policy.configuration.metadata.annotations = { 'webhook-doctor/heal': 'true' };
  const hooks = [
    policy,
    podHook('left', ['right'], { workloadKind: 'StatefulSet' }),
    podHook('right', ['left'], { workloadKind: 'DaemonSet' }),
  ];
  const agent = workloadObject({
    name: 'agent',
    namespace: 'kube-system',
    workloadKind: 'DaemonSet',
    container: { args: ['--proxy-server-host=10.0.0.1'] },
  });
  // Its name and its labels are as close to the backend's as they can be.
  const unrelated = workloadObject({ name: 'policy-other', namespace: 'policy' });
  const intruder = podObject('policy-x7k2p', 'policy', { app: 'policy' });
  const configurations = () => Promise.all(hooks.map((hook) => stored(cluster, hook)));
  const guardPod = async () => (await cluster.waitForPods(GUARD))[0];
  const logOf = async (pod: any, event?: string) => entriesIn((await cluster.podProcess(pod)).logs, event);
  const conditionsOfPolicy = async () => (await stored(cluster, policy)).webhooks[0].matchConditions ?? [];
  const isHealing = async () => RECORD in (await stored(cluster, policy)).metadata.annotations;
  let original: any[];
  let guarded: any[];

  async function expectAllBack() {
    for (const { pods } of hooks) await cluster.waitForPods(pods);
    await cluster.waitForPods(AGENT);
    await eventually(async () => expect(await configurations()).toEqual(guarded));
    const [pod] = await cluster.waitForPods({ namespace: 'policy', labels: { app: 'policy-other' } });
    const admitted = (await cluster.reviews({ namespace: 'policy' })).map(({ request }) => request);
    const checked = admitted
      .filter(({ kind }) => kind.kind === 'Pod')
      .map(({ object }) => object.metadata.generateName);
    expect(checked).toContain(pod.metadata.generateName);
    const workloads = await Promise.all(
      ['replicasets', 'daemonsets', 'statefulsets'].map((kind) => cluster.api.list(`/apis/apps/v1/${kind}`)),
    );
    expect(JSON.stringify(workloads)).not.toContain('WebhookDoctorWake');
  }

  /** A cold start whose heal cannot end, since the backend's pod does not get ready. */
  async function stallMidHeal() {
    await cluster.setBehaviour(policy.pods, { state: 'never-ready' });
    await cluster.coldStart(() => cluster.clearReviews());
    await eventually(isHealing);
    await eventually(async () => (await cluster.pods(policy.pods)).length > 0);
    return () => cluster.setBehaviour(policy.pods, {});
  }

  beforeAll(async () => {
    await cluster.createNamespace('guard', { 'pod-security.kubernetes.io/enforce': 'restricted' });
    await cluster.setBehaviour(
      { namespace: 'guard', labels: { [NAME]: 'webhook-doctor' } },
      { command: await productCommand() },
    );
    await cluster.api.apply(agent);
    await cluster.waitForPods(AGENT);
    await cluster.setTunnel({ agent: AGENT });
    await cluster.install(...hooks);
    await eventually(() => cluster.api.apply(unrelated));
    original = await configurations();
  });

  it('observes with no Secrets and no writes, and says that it would be blocked itself', async () => {
    await cluster.helm4(['install', ...RELEASE]);
    const pod = await guardPod();
    const { body } = await cluster.fetchFromPod(pod, 8080, '/metrics');
    expect(sampleOf(body, 'restart_survival', 'state="no"')).toBe(1);
    expect(sampleOf(body, 'callout_state', 'name="policy"', 'state="unknown"')).toBe(1);
    expect(sampleOf(body, 'certificate_expiry_timestamp_seconds', 'name="policy"', '"ca"')).toBeGreaterThan(0);
    expect(sampleOf(body, 'certificate_expiry_timestamp_seconds', '"serving"')).toBeUndefined();
    expect(sampleOf(body, 'guard_blocked', 'name="policy"')).toBe(1);
    expect((await logOf(pod, 'guard-blocked'))[0].patch).toContain('name: policy.example.com');
    const refused = (await logOf(pod)).filter(({ message }) => /forbidden/i.test(message));
    expect(refused.filter(({ message }) => !/secret/i.test(message))).toEqual([]);
    await eventually(async () => {
      const events = await cluster.api.list('/api/v1/namespaces/default/events?fieldSelector=reason%3DGuardBlocked');
      expect(events[0].involvedObject).toMatchObject({ name: 'policy', uid: original[0].metadata.uid });
    });
    expect(await configurations()).toEqual(original);
  });

  it('exempts its own pods once it may heal', async () => {
    await cluster.helm4(['upgrade', ...RELEASE, ...HEAL]);
    await eventually(async () => expect(await conditionsOfPolicy()).toHaveLength(1));
    await eventually(async () => expect(await cluster.pods(GUARD)).toHaveLength(1));
    await eventually(async () => {
      guarded = await configurations();
      expect(guarded[0].metadata).toEqual(original[0].metadata);
    });
    expect(guarded.slice(1)).toEqual(original.slice(1));
  });

  it('brings the cluster back from a cold start, unattended', async () => {
    await cluster.coldStart(() => cluster.clearReviews());
    await expectAllBack();
    const pod = await guardPod();
    const healed = (await logOf(pod, 'healed')).map(({ object }) => object);
    expect(healed).toContain('MutatingWebhookConfiguration/policy');
    expect(healed.filter((object) => /left|right/.test(object))).toHaveLength(1);
    // The webhook was refusing Events while it was down.
    await eventually(async () => {
      const events = await cluster.api.list('/api/v1/namespaces/default/events');
      expect(events.map(({ reason }: any) => reason)).toEqual(expect.arrayContaining(['HealStarted', 'Healed']));
    });
  });

  it('admits no other pod mid-heal, and finishes after it was killed and started elsewhere', async () => {
    const release = await stallMidHeal();
    await expect(cluster.api.create(intruder)).rejects.toThrow('failed calling webhook');
    expect(await cluster.pods({ namespace: 'policy', labels: { app: 'policy-other' } })).toEqual([]);
    const killed = await guardPod();
    await cluster.signalPod(killed, 'SIGKILL');
    await cluster.kubectl(['delete', 'pod', '-n', 'guard', killed.metadata.name, '--force', '--grace-period=0']);
    await eventually(async () => {
      const successor = await guardPod();
      expect(successor.metadata.name).not.toBe(killed.metadata.name);
      expect(await logOf(successor, 'heal-joined')).not.toEqual([]);
    });
    await release();
    await expectAllBack();
  });

  it('finishes when the API server restarts mid-heal', async () => {
    const release = await stallMidHeal();
    const pod = await guardPod();
    await cluster.stopApiServer();
    await eventually(async () => (await cluster.fetchFromPod(pod, 8080, '/readyz')).status === 503);
    expect((await cluster.fetchFromPod(pod, 8080, '/healthz')).status).toBe(200);
    await cluster.startApiServer();
    await release();
    await expectAllBack();
    expect((await cluster.podProcess(pod)).restarts).toBe(0);
  });

  it('keeps its exemption at an ordinary SIGTERM, and puts it back when a sync recreates the configuration', async () => {
    const pod = await guardPod();
    const { metadata } = await cluster.api.get(policy.configuration);
    await cluster.signalPod(pod, 'SIGTERM');
    await eventually(async () => expect(await logOf(pod, 'started')).toHaveLength(2));
    expect(await logOf(pod, 'stopped')).toHaveLength(1);
    expect((await cluster.api.get(policy.configuration)).metadata.resourceVersion).toBe(metadata.resourceVersion);

    await cluster.api.delete(policy.configuration);
    await cluster.api.apply(policy.configuration);
    await eventually(async () => expect((await stored(cluster, policy)).webhooks).toEqual(guarded[0].webhooks));
    const { patch } = await eventually(async () => (await logOf(pod, 'standing-exemption-added'))[0] ?? false);
    const { stdout } = await cluster.kubectl(['patch', '--local', '-f', '-', '-p', patch, '-o', 'json'], {
      input: JSON.stringify(original[0]),
    });
    expect(JSON.parse(stdout).webhooks).toEqual(guarded[0].webhooks);
  });

  it('takes its exemption out when the configuration opts out, and does not fight over it', async () => {
    const optIn = (value: string) =>
      cluster.api.patch(policy.configuration, { metadata: { annotations: { 'webhook-doctor/heal': value } } }, 'merge');
    await optIn('false');
    await eventually(async () => expect(await conditionsOfPolicy()).toEqual([]));
    await optIn('true');
    const pod = await guardPod();
    const revert = [{ op: 'remove', path: '/webhooks/0/matchConditions' }];
    await eventually(async () => {
      if ((await logOf(pod, 'backing-off')).length > 0) return true;
      await cluster.api.patch(policy.configuration, revert, 'json');
      return false;
    });
    // So that the uninstall has something to remove.
    await cluster.api.patch(policy.configuration, { webhooks: guarded[0].webhooks }, 'merge');
  });

  async function expectNoTrace() {
    const { webhooks, metadata } = await stored(cluster, policy);
    expect(webhooks).toEqual(original[0].webhooks);
    expect(metadata.annotations).toEqual(original[0].metadata.annotations);
    expect(metadata.managedFields.map(({ manager }: any) => manager)).not.toContain('webhook-doctor');
    await eventually(async () => {
      const left = Object.keys(await cluster.fingerprint()).filter((key) => /doctor/.test(key));
      expect(left).toEqual([]);
    });
  }

  it('is uninstalled by Helm 4 without a trace', async () => {
    await cluster.helm4(['uninstall', 'doctor', '-n', 'guard', '--wait']);
    await expectNoTrace();
  });

  it('is installed, upgraded and uninstalled by Helm 3 without a trace', async () => {
    const only = [...HEAL, '--set', 'heal.only={policy},heal.limitRole=true'];
    await cluster.helm3(['install', ...RELEASE, ...only]);
    await eventually(async () => expect(await conditionsOfPolicy()).toHaveLength(1));
    const sampled = webhookFixture({ name: 'sampled' });
    await cluster.install(sampled);
    await cluster.helm3(['upgrade', ...RELEASE, ...only, '--set', 'probe.enabled=true,readSecrets=true']);
    await eventually(async () => {
      const { body } = await cluster.fetchFromPod(await guardPod(), 8080, '/metrics');
      expect(sampleOf(body, 'callout_state', 'name="sampled"', 'state="answering"')).toBe(1);
      expect(sampleOf(body, 'certificate_expiry_timestamp_seconds', '"serving"')).toBeGreaterThan(Date.now() / 1000);
      expect(sampleOf(body, 'guard_blocked')).toBeUndefined();
    });
    await cluster.helm3(['uninstall', 'doctor', '-n', 'guard']);
    await expectNoTrace();
  });

  it.each(['helm3', 'helm4'] as const)('leaves no account when %s gives up on the clean-up Job', async (helm) => {
    await cluster.setBehaviour(
      { namespace: 'guard', labels: { [NAME]: 'webhook-doctor' } },
      { state: 'image-pull-failure' },
    );
    await cluster[helm](['install', helm, CHART, '-n', 'guard', ...HEAL]);
    const { code } = await cluster[helm](['uninstall', helm, '-n', 'guard', '--timeout', '3s'], { allowFailure: true });
    expect(code).toBe(1);
    const kinds = 'serviceaccount,clusterrole,clusterrolebinding';
    const { stdout } = await cluster.kubectl(['get', kinds, '-n', 'guard', '-o', 'name']);
    expect(stdout).not.toContain('doctor');
  });
});
