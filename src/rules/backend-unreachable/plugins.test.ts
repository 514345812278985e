import { describe, expect, it } from 'vitest';
import { ANSWERED, failed, findingsOf, liveWebhook, snapshotOf } from '../../../test/support/snapshots.ts';
import { calicoSelects } from '../../analysis/network/calico-selector.ts';
import { withPluginPolicies } from '../../io/cluster/plugin-policies.ts';
import { UserError } from '../../model/errors.ts';

const DROPPED = failed('dial tcp 10.244.0.2:8443: i/o timeout');
const { objects } = liveWebhook();

const AGENT = {
  apiVersion: 'apps/v1',
  kind: 'Deployment',
  metadata: { name: 'agent', namespace: 'kube-system' },
  spec: {
    template: {
      metadata: { labels: { app: 'agent' } },
      spec: { containers: [{ name: 'agent', args: ['--proxy-server-host=cp'] }] },
    },
  },
};

const object =
  (apiVersion, kind, namespace) =>
  (spec, name = 'wall') => ({ apiVersion, kind, metadata: { name, namespace }, spec });
const calico = object('projectcalico.org/v3', 'NetworkPolicy', 'hook');
const calicoGlobal = object('crd.projectcalico.org/v1', 'GlobalNetworkPolicy', undefined);
const native = object('networking.k8s.io/v1', 'NetworkPolicy', 'hook');
const cilium = (spec) => object('cilium.io/v2', 'CiliumNetworkPolicy', 'hook')({ endpointSelector: {}, ...spec });
const ciliumGlobal = (spec) =>
  object('cilium.io/v2', 'CiliumClusterwideNetworkPolicy', undefined)({ endpointSelector: {}, ...spec });

const ALLOW = { action: 'Allow' };
const noPods = calico({ ingress: [{ action: 'Deny', source: { namespaceSelector: 'all()' } }, ALLOW] });
const fromApiServer = cilium({ ingress: [{ fromEntities: ['kube-apiserver'] }] });
const fromAgents = (labels) => cilium({ ingress: [{ fromEndpoints: [{ matchLabels: { app: 'agent', ...labels } }] }] });

const findingWith = (more, options = {}) =>
  findingsOf([...objects, ...more], { probe: DROPPED, ...options }).find(({ rule }) => rule === 'backend-unreachable');

describe("a network plugin's policy", () => {
  it.each([
    [[AGENT, noPods], /Calico's NetworkPolicy hook\/wall denies calls from the tunnel's agents/],
    [[calicoGlobal({ types: ['Ingress'] })], /GlobalNetworkPolicy.wall, no rule allows calls from the control plane/],
    [
      [calico({ order: 2, ingress: [ALLOW] }, 'late'), calico({ order: 1, ingress: [{ action: 'Deny' }] })],
      /wall denies/,
    ],
    [[calico({ ingress: [{ ...ALLOW, source: { nets: ['10.0.0.0/8'] } }] })], /no rule is known to allow/],
    [
      [
        calicoGlobal({ order: 2000, ingress: [{ action: 'Deny' }] }),
        native({ ingress: [{ from: [{ ipBlock: { cidr: '10.0.0.0/8' } }] }] }, 'open'),
      ],
      /wall may deny/,
    ],
    [
      [cilium({ ingress: [{ fromEndpoints: [{ matchLabels: { 'reserved:remote-node': '' } }] }] })],
      /is known to allow/,
    ],
    [[AGENT, fromApiServer], /CiliumNetworkPolicy hook\/wall, no rule allows calls from the tunnel's agents/],
    [[AGENT, fromAgents({})], /no rule allows/],
    [
      [fromApiServer, ciliumGlobal({ ingressDeny: [{ toPorts: [{ ports: [{ port: '8443' }] }] }] })],
      /Clusterwide.* denies/,
    ],
  ])('is named where it stops the call: %#', (more, sentence) => {
    const { message, remedy } = findingWith(more);
    expect(message).toMatch(sentence);
    expect(remedy).toMatch(/kubectl edit \w+\.[\w.]+\/wall/);
  });

  it.each([
    ['denies only pods, and there is no tunnel', [noPods]],
    ['selects other pods', [calico({ selector: 'app == "other"' })]],
    ['covers only egress', [calico({ egress: [{ action: 'Deny' }] })]],
    ['denies another port', [calico({ ingress: [{ action: 'Deny', destination: { ports: ['80:90'] } }, ALLOW] })]],
    [
      'comes after a NetworkPolicy that allows',
      [calicoGlobal({ ingress: [{ action: 'Deny' }] }), native({ ingress: [{}] }, 'open')],
    ],
    ['allows the API server', [fromApiServer, native({}, 'wall')]],
    [
      'allows its label',
      [cilium({ ingress: [{ fromEndpoints: [{ matchLabels: { 'reserved:kube-apiserver': '' } }] }] })],
    ],
    ['allows the agents', [AGENT, fromAgents({ 'k8s:io.kubernetes.pod.namespace': 'kube-system' })]],
    ['isolates nothing', [cilium({ ingress: [{}], enableDefaultDeny: { ingress: false } })]],
    ["is Kubernetes' own and admits the agents", [AGENT, native({ ingress: [{ from: [{ namespaceSelector: {} }] }] })]],
  ])('is not blamed where it %s', (_, more) => {
    expect(JSON.stringify(findingWith(more))).not.toMatch(/\bwall/);
  });

  it('is the whole remedy for a dropped call, and not for a refused one', () => {
    const wall = [cilium({ ingress: [{}] })];
    const probe = failed('dial tcp 10.244.0.2:8443: connect: connection refused');
    expect(findingWith(wall).remedy).not.toContain('firewall');
    expect(findingWith(wall, { probe }).remedy).toContain('Check that the backend serves HTTPS');
  });

  it('says what could not be evaluated', () => {
    expect(findingWith([calico({ selector: 'app ~ x' })]).evidence.join()).toMatch(
      /not evaluated: whether .*wall selects/,
    );
  });

  it('is read only after a failure on the network, and is an open question if that is refused', async () => {
    const resources = [
      {
        group: 'cilium.io',
        kind: 'CiliumNetworkPolicy',
        resource: 'ciliumnetworkpolicies',
        namespaced: true,
        versions: ['v2'],
      },
    ];
    const asked = [];
    const list = async (_, { namespace }) => {
      asked.push(namespace);
      throw new UserError('not for you');
    };
    const read = (probe) => withPluginPolicies({ list } as any, snapshotOf(objects, { probe, resources }));
    await read(ANSWERED);
    await read(failed('x509: certificate signed by unknown authority'));
    expect(asked).toEqual([]);
    const { gaps } = (await read(DROPPED)).data;
    expect(asked).toEqual(['hook']);
    expect(findingWith([], { resources, gaps }).evidence.join()).toMatch(
      /CiliumNetworkPolicy .* not known: not for you/,
    );
  });
});

it.each([
  ['a == "x" && !has(b)', true],
  ["a != 'x' || b in {'1', '2'}", false],
  ['has(a) || has(b) && has(c)', true],
  ['has(b) && has(c) || has(a)', true],
  ['(has(a) || has(b)) && has(c)', false],
  ['!(b not in {"1"})', false],
  ['a starts with "x" && a ends with "x" && a contains "x"', true],
  ['a == "x" &&', undefined],
])("reads Calico's selector %s", (selector, expected) => {
  expect(calicoSelects(selector, { a: 'x' })).toBe(expected);
});

it('names the pods and their nodes, and no platform where none is known', () => {
  const { evidence, remedy } = findingWith([]);
  expect(evidence.join()).toContain('(pod hook-5d4f-0 on node node-1)');
  expect(remedy).not.toMatch(/EKS|GKE|AKS|k3s/);
});
