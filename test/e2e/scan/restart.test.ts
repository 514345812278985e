// Each verdict is compared with a real cold start: the prediction, what really came back, and the cure.
import { afterEach, expect, it } from 'vitest';
import { analyseRestart } from '../../../src/analysis/restart/analysis.ts';
import { deadlocksOf, smallestCut } from '../../../src/analysis/restart/deadlocks.ts';
import { controlPlaneExemption, type Exemption, withExemption } from '../../../src/analysis/restart/exemption.ts';
import { readCluster } from '../../../src/io/cluster/read.ts';
import { connect } from '../../../src/io/kube/connect.ts';
import { webhooksOf } from '../../../src/model/callout.ts';
import { Snapshot } from '../../../src/model/snapshot.ts';
import type { Cluster } from '../../support/cluster/cluster.ts';
import {
  cniDaemonSet,
  describeCluster,
  eventually,
  podObject,
  rule,
  webhookFixture,
  workloadObject,
} from '../../support/cluster/index.ts';
import { runProductJson } from '../../support/product.ts';

const PODS = [rule(['pods'])];
const SLOW = { timeoutMs: 90_000 };

/** A fail-closed webhook on these rules, in these namespaces alone. */
function hook(name: string, namespaces: string[], rules = PODS, { webhook, ...options }: any = {}) {
  const matchExpressions = [{ key: 'kubernetes.io/metadata.name', operator: 'In', values: namespaces }];
  const entry = { namespaceSelector: { matchExpressions }, timeoutSeconds: 2, ...webhook };
  return webhookFixture({ name, rules, webhook: entry, ...options });
}

async function read(cluster: Cluster) {
  return new Snapshot(await readCluster(connect({ kubeconfig: cluster.kubeconfig })));
}

function namesOf(deadlocks: { callout: { name: string } }[]) {
  return deadlocks.map(({ callout }) => callout.name.replace('.example.com', '')).sort();
}

async function activeDeadlocks(cluster: Cluster) {
  return namesOf(deadlocksOf(await read(cluster)).filter(({ active }) => active));
}

function predictedBack(snapshot: Snapshot) {
  const { nodes } = analyseRestart(snapshot);
  return nodes
    .flatMap(({ type, outcome, object }) => (type === 'service' && outcome === 'comes-back' ? [object!.name] : []))
    .sort();
}

/** Those with a ready pod that their Service lists. */
async function reallyBack(cluster: Cluster, fixtures: any[]) {
  const slices = await cluster.api.list('/apis/discovery.k8s.io/v1/endpointslices');
  const listed = slices
    .flatMap(({ endpoints }: any) => endpoints ?? [])
    .filter(({ conditions }: any) => conditions.ready);
  const back = await Promise.all(
    fixtures.map(async ({ pods, service }) => {
      const ready = await cluster.readyPods(pods);
      const isListed = ready.some((pod: any) =>
        listed.some(({ targetRef }: any) => targetRef?.uid === pod.metadata.uid),
      );
      return isListed ? [String(service.metadata.name)] : [];
    }),
  );
  return back.flat().sort();
}

async function exempt(cluster: Cluster, exemptions: Exemption[]) {
  for (const exemption of exemptions) {
    const { kind, name } = exemption.configuration;
    const configuration = await cluster.api.get({
      apiVersion: 'admissionregistration.k8s.io/v1',
      kind,
      metadata: { name },
    });
    configuration.webhooks = configuration.webhooks.map((entry: any) => withExemption(entry, exemption));
    await cluster.api.replace(configuration);
  }
  await cluster.settle();
}

/** Ends the controllers' back-off, which would only make the test slow. */
async function wake(cluster: Cluster, fixtures: any[]) {
  const patch = { metadata: { annotations: { 'example.com/woken': String(Date.now()) } } };
  for (const { workload, service } of fixtures) {
    const sets = await cluster.api.list(`/apis/apps/v1/namespaces/${workload.metadata.namespace}/replicasets`);
    const targets = sets.map((set: any) => ({ ...set, apiVersion: 'apps/v1', kind: 'ReplicaSet' }));
    for (const target of [workload, ...targets, ...(service ? [service] : [])])
      await cluster.api.patch(target, patch, 'merge');
  }
}

async function expectAllBack(cluster: Cluster, fixtures: any[], others: any[] = []) {
  await eventually(async () => {
    await wake(cluster, [...fixtures, ...others]);
    await eventually(async () => expect(await reallyBack(cluster, fixtures)).toHaveLength(fixtures.length), {
      timeoutMs: 3000,
    });
  }, SLOW);
}

async function removeAll(cluster: Cluster, fixtures: any[]) {
  await cluster.reset();
  await cluster.remove(...fixtures);
}

describeCluster('restarts', (cluster) => {
  afterEach(() => cluster.reset());

  it('predicts what a cold start leaves down, sees it happen, and cures it', { timeout: 240_000 }, async () => {
    const long = 'a-name-so-long-that-the-server-cuts-its-pods-names';
    const everyStep = [
      rule(['pods', 'pods/binding', 'serviceaccounts/token']),
      rule(['pods/status'], ['UPDATE']),
      rule(['endpointslices'], ['*'], ['*']),
    ];
    const cycles = [
      hook('self', ['self', 'behind'], PODS, { type: 'mutating' }),
      hook('ring-a', ['ring-b']),
      hook('ring-b', ['ring-c']),
      hook('ring-c', ['ring-a']),
      hook(long, [long], [rule(['pods/binding'])]),
      hook('token', ['token'], [rule(['serviceaccounts/token'])]),
      hook('status', ['status'], [rule(['pods/status'], ['UPDATE'])]),
      hook('slices', ['slices'], [rule(['endpointslices'], ['UPDATE'], ['discovery.k8s.io'])]),
      hook('daemon', ['daemon'], everyStep, { workloadKind: 'DaemonSet' }),
      hook('stateful', ['stateful'], everyStep, { workloadKind: 'StatefulSet', type: 'mutating' }),
    ];
    const behind = hook('behind', ['nowhere']);
    const notByControllers = { name: 'people', expression: '!request.userInfo.username.startsWith("system:")' };
    const twins = hook('twins', ['twins'], PODS, { webhook: { objectSelector: { matchLabels: { checked: 'yes' } } } });
    twins.workload.spec.template.metadata.labels.checked = 'yes';
    const spare = structuredClone(twins.workload);
    spare.metadata.name = 'spare';
    spare.spec.template.metadata.labels.checked = 'no';
    const safe = [
      twins,
      hook('open', ['open'], PODS, { webhook: { failurePolicy: 'Ignore' } }),
      hook('chained', ['open']),
      hook('people', ['people'], PODS, { webhook: { matchConditions: [notByControllers] } }),
      hook('tokenless', ['tokenless'], [rule(['serviceaccounts/token'])], {
        podSpec: { automountServiceAccountToken: false },
      }),
      hook(
        'near',
        ['near'],
        [
          rule(['pods/eviction']),
          rule(['pods', 'endpoints'], ['UPDATE']),
          rule(['deployments', 'replicasets'], ['*'], ['apps']),
        ],
      ),
    ];
    const all = [...cycles, behind, ...safe];
    const named = (fixtures: any[]) => fixtures.map(({ service }) => String(service.metadata.name)).sort();
    await cluster.api.apply(twins.namespace, spare);
    await cluster.install(...all);
    await cluster.settle();

    const before = await read(cluster);
    expect(namesOf(deadlocksOf(before))).toEqual(named(cycles));
    expect(deadlocksOf(before).filter(({ active }) => active)).toEqual([]);
    expect(predictedBack(before)).toEqual(named(safe));

    await cluster.coldStart();
    await eventually(async () => expect(await activeDeadlocks(cluster)).toEqual(named(cycles)), SLOW);
    await eventually(async () => expect(await reallyBack(cluster, all)).toEqual(named(safe)), SLOW);

    // In its first seconds, a pod that lacks its token looks like any that is starting.
    const errors = await eventually(async () => {
      const { json } = await runProductJson(['scan'], { kubeconfig: cluster.kubeconfig });
      const found = json.findings.filter(({ severity }: any) => severity === 'error');
      expect(found.map((each: any) => [each.rule, each.active, each.object.name]).sort()).toEqual(
        named(cycles).map((name) => ['restart-deadlock', true, name]),
      );
      return found;
    }, SLOW);
    expect(errors.find(({ object }: any) => object.name === 'self').blocks.join()).toContain('Service behind/behind');
    const inOne = await runProductJson(['scan', '-n', 'ring-b', '--no-probe'], { kubeconfig: cluster.kubeconfig });
    expect(inOne.json.findings).toContainEqual(
      expect.objectContaining({ rule: 'restart-deadlock', active: true, webhook: 'ring-b.example.com' }),
    );
    expect(await reallyBack(cluster, all)).toEqual(named(safe));

    const { exemptions, unbroken } = smallestCut(await read(cluster), { activeOnly: true });
    expect(unbroken).toEqual([]);
    expect(exemptions.filter(({ webhook }) => webhook.startsWith('ring-'))).toHaveLength(1);
    await exempt(cluster, exemptions);
    await expectAllBack(cluster, all);
    expect(deadlocksOf(await read(cluster))).toEqual([]);
    await removeAll(cluster, [...all, spare]);
  });

  it('keeps impostors out of an exemption, which outlasts a rollout', { timeout: 120_000 }, async () => {
    const gate = hook('gate', ['gate'], [rule(['pods', 'nodes'], ['CREATE', 'DELETE'])], {
      behaviour: { answer: 'deny' },
    });
    await cluster.install(gate);
    await exempt(cluster, smallestCut(await read(cluster)).exemptions);

    const [pod] = await cluster.readyPods(gate.pods);
    const { generateName, labels, ownerReferences } = pod.metadata;
    const copy = {
      ...podObject('copy', 'gate'),
      metadata: { namespace: 'gate', generateName, labels, ownerReferences },
    };
    await expect(cluster.api.create(copy as any, { dryRun: true })).rejects.toThrow('denied the request');
    // The condition must not fail where there is no object, or no namespace.
    await expect(cluster.api.delete(`/api/v1/namespaces/gate/pods/${pod.metadata.name}`)).rejects.toThrow(
      'denied the request',
    );
    const node = { apiVersion: 'v1', kind: 'Node', metadata: { name: 'new' } };
    await expect(cluster.api.create(node, { dryRun: true })).rejects.toThrow('denied the request');

    const similar = workloadObject({ name: 'gate-bcdf', namespace: 'gate' });
    const bareSet = { ...workloadObject({ name: 'gate-v2', namespace: 'gate' }), kind: 'ReplicaSet' };
    await cluster.api.apply(similar, bareSet);
    for (const impostor of [similar, bareSet]) {
      await eventually(async () =>
        expect(JSON.stringify((await cluster.api.get(impostor)).status)).toContain('denied the request'),
      );
    }

    await cluster.api.patch(
      gate.workload,
      { spec: { template: { metadata: { annotations: { rollout: '2' } } } } },
      'merge',
    );
    await eventually(async () => {
      const pods = await cluster.readyPods(gate.pods);
      expect(pods.map(({ metadata }: any) => metadata.annotations.rollout)).toContain('2');
    });
    await removeAll(cluster, [gate, similar, bareSet]);
  });

  it('lets Leases and Nodes past a dead wildcard webhook, and nothing else', async () => {
    const wild = webhookFixture({ name: 'wild', replicas: 0, rules: [rule(['*/*'], ['*'], ['*'])] });
    await cluster.api.apply(...wild.objects);
    const renew = () =>
      cluster.api.patch(
        '/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases/node-1',
        { spec: { leaseDurationSeconds: 41 } },
        'merge',
      );
    const register = (...as: string[]) =>
      cluster.kubectl(['create', '--dry-run=server', '-f', '-', ...as], {
        input: JSON.stringify({ apiVersion: 'v1', kind: 'Node', metadata: { name: 'new' } }),
      });
    const asNode = ['--as', 'system:node:new', '--as-group', 'system:nodes', '--as-group', 'system:masters'];
    await eventually(() => expect(renew()).rejects.toThrow('failed calling webhook'));
    await expect(register(...asNode)).rejects.toThrow('failed calling webhook');
    const { json } = await runProductJson(['scan'], { kubeconfig: cluster.kubeconfig });
    expect(json.findings).toContainEqual(expect.objectContaining({ rule: 'blocks-control-plane', active: true }));

    const snapshot = await read(cluster);
    await exempt(cluster, [controlPlaneExemption(snapshot, webhooksOf(snapshot)[0]!)!]);
    await eventually(renew);
    await register(...asNode);
    await expect(register()).rejects.toThrow('failed calling webhook');
    await expect(cluster.api.create(wild.sample, { dryRun: true })).rejects.toThrow('failed calling webhook');
    await removeAll(cluster, [wild]);
  });

  it('finds a cycle through the network plugin, unless the backend can do without it', {
    timeout: 180_000,
  }, async () => {
    const cni = cniDaemonSet('wires', 'plumbing');
    const tolerations = [{ key: 'node.kubernetes.io/not-ready', operator: 'Exists' }];
    const onPort = (port: number, fixture: any) => {
      fixture.workload.spec.template.spec.containers[0].ports[0].containerPort = port;
      fixture.service.spec.ports[0].targetPort = port;
      return fixture;
    };
    const ordinary = hook('ordinary', ['plumbing']);
    const intolerant = onPort(9001, hook('intolerant', ['plumbing'], PODS, { podSpec: { hostNetwork: true } }));
    const tolerant = onPort(
      9002,
      hook('tolerant', ['plumbing'], PODS, { podSpec: { hostNetwork: true, tolerations } }),
    );
    const all = [intolerant, ordinary, tolerant];
    await cluster.createNamespace('plumbing');
    await cluster.api.apply(cni);
    const plugin = { namespace: 'plumbing', labels: { app: 'wires' } };
    await cluster.waitForPods(plugin, 2);
    await cluster.requireCni(plugin);
    await cluster.install(...all);
    await cluster.settle();
    expect(predictedBack(await read(cluster))).toEqual(['tolerant']);

    await cluster.coldStart();
    await eventually(async () => expect(await activeDeadlocks(cluster)).toEqual(['intolerant', 'ordinary']), SLOW);
    await eventually(async () => expect(await reallyBack(cluster, all)).toEqual(['tolerant']), SLOW);

    await exempt(cluster, smallestCut(await read(cluster), { activeOnly: true }).exemptions);
    await expectAllBack(cluster, all, [{ workload: cni }]);
    await removeAll(cluster, [...all, cni]);
  });
});

describeCluster('restarts behind a tunnel, on Kubernetes 1.24', { version: '1.24', tunnel: 'healthy' }, (cluster) => {
  it('finds the cycle through the agent, and cures it with selectors', { timeout: 180_000 }, async () => {
    const agent = workloadObject({
      name: 'link',
      namespace: 'edge',
      container: { args: ['--proxy-server-host=10.0.0.1'] },
    });
    const policy = hook('policy', ['edge']);
    const binder = hook('binder', ['binder', 'elsewhere'], [rule(['pods', 'pods/binding'])]);
    await cluster.createNamespace('edge');
    await cluster.api.apply(agent);
    await cluster.setTunnel({ agent: { namespace: 'edge', labels: { app: 'link' } } });
    await cluster.install(policy, binder);
    await cluster.settle();
    expect(namesOf(deadlocksOf(await read(cluster)))).toEqual(['binder', 'policy']);

    await cluster.coldStart();
    await eventually(async () => expect(await activeDeadlocks(cluster)).toEqual(['binder', 'policy']), SLOW);
    // The backend runs, and still cannot be called.
    await cluster.waitForPods(policy.pods, 1);
    const stranger = podObject('stranger', 'edge');
    await expect(cluster.api.create(stranger, { dryRun: true })).rejects.toThrow('502');

    const { exemptions } = smallestCut(await read(cluster), { activeOnly: true });
    expect(exemptions.map(({ addition }) => addition.field).sort()).toEqual(['namespaceSelector', 'objectSelector']);
    await exempt(cluster, exemptions);
    await expectAllBack(cluster, [policy, binder], [{ workload: agent }]);
    await cluster.setBehaviour(policy.pods, { answer: 'deny' });
    await eventually(
      () => expect(cluster.api.create(stranger, { dryRun: true })).rejects.toThrow('denied the request'),
      SLOW,
    );
  });
});
