// Random backends, with the webhooks that they serve and the budgets that guard them.
import fc from 'fast-check';
import type { Manifest } from '../cluster/api.ts';
import { rule, webhookFixture } from '../cluster/fixtures.ts';

const HOSTNAME = 'kubernetes.io/hostname';
const ZONE = 'topology.kubernetes.io/zone';

export const NODE_LABELS = ['a', 'a', 'b', 'b', 'c', 'c'].map((zone) => ({ [ZONE]: zone }));
export const NODE_NAMES = NODE_LABELS.map((_, index) => `node-${index + 1}`);

const RULES = {
  create: rule(['pods']),
  bind: rule(['pods/binding']),
  evict: rule(['pods/eviction']),
  delete: rule(['pods'], ['DELETE']),
};

const backend = fc.record({
  kind: fc.constantFrom(
    'Deployment',
    'Deployment',
    'Deployment',
    'Deployment',
    'StatefulSet',
    'StatefulSet',
    'DaemonSet',
    'Pod',
  ),
  replicas: fc.constantFrom(1, 1, 2, 2, 3),
  /** `drawn` prefers the nodes that will go, and `pinned` allows no others. */
  placement: fc.constantFrom('any', 'drawn', 'drawn', 'drawn', 'drawn', 'pinned', 'apart', 'apart-by-zone'),
  budgets: fc.constantFrom<object[]>(
    [],
    [],
    [],
    [],
    [{ minAvailable: 1 }],
    [{ minAvailable: 1 }],
    [{ maxUnavailable: 1 }],
    [{ minAvailable: '50%' }],
    [{ maxUnavailable: '34%' }],
    [{ maxUnavailable: 0 }],
    [{ maxUnavailable: 1 }, { minAvailable: 0 }],
  ),
  failurePolicy: fc.constantFrom('Fail', 'Fail', 'Fail', 'Fail', 'Ignore'),
  write: fc.constantFrom<keyof typeof RULES>('create', 'create', 'create', 'bind', 'evict', 'delete'),
  blocks: fc.constantFrom('none', 'self', 'other', 'other', 'both'),
});

type Drawn = typeof backend extends fc.Arbitrary<infer T> ? T : never;

export interface Member {
  name: string;
  /** The same for the two backends that may intercept each other. */
  pair: number;
  drawn: Drawn;
  fixture: ReturnType<typeof webhookFixture>;
  budgets: Manifest[];
  /** How many ready pods it starts with. */
  pods: number;
}

function affinityOf(name: string, { placement }: Drawn, going: string[]): object {
  const term = { matchExpressions: [{ key: HOSTNAME, operator: 'In', values: going }] };
  if (placement === 'any') return {};
  if (placement === 'pinned')
    return { nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms: [term] } } };
  const nodeAffinity = { preferredDuringSchedulingIgnoredDuringExecution: [{ weight: 100, preference: term }] };
  if (placement === 'drawn') return { nodeAffinity };
  const apart = { labelSelector: { matchLabels: { app: name } }, topologyKey: placement === 'apart' ? HOSTNAME : ZONE };
  return { nodeAffinity, podAntiAffinity: { requiredDuringSchedulingIgnoredDuringExecution: [apart] } };
}

function memberOf(name: string, other: string, pair: number, given: Drawn, going: string[]): Member {
  const isDaemon = given.kind === 'DaemonSet';
  const drawn: Drawn = isDaemon && given.placement !== 'pinned' ? { ...given, placement: 'any' } : given;
  const { kind, replicas, failurePolicy, write, blocks } = drawn;
  const targets = { none: ['nowhere'], self: [name], other: [other], both: [name, other] }[blocks];
  const fixture = webhookFixture({
    name,
    replicas,
    workloadKind: kind === 'Pod' ? 'Deployment' : kind,
    podSpec: { affinity: affinityOf(name, drawn, going) },
    behaviour: { denyLabel: 'example.com/checked-by' },
    webhook: { failurePolicy, timeoutSeconds: 5 },
  });
  if (kind === 'StatefulSet') fixture.workload.spec.podManagementPolicy = 'Parallel';
  if (kind === 'Pod') {
    const { metadata, spec } = fixture.workload.spec.template;
    Object.assign(fixture.workload, { apiVersion: 'v1', kind, metadata: { ...metadata, name, namespace: name }, spec });
  }
  // The first webhook denies the sample, which shows that the backend answers.
  fixture.configuration.webhooks.push({
    ...fixture.webhook,
    name: `pods.${fixture.webhook.name}`,
    rules: [RULES[write]],
    objectSelector: {},
    namespaceSelector: { matchExpressions: [{ key: 'kubernetes.io/metadata.name', operator: 'In', values: targets }] },
  });
  const budgets = drawn.budgets.map((limit, index) => ({
    apiVersion: 'policy/v1',
    kind: 'PodDisruptionBudget',
    metadata: { name: `${name}-${index}`, namespace: name },
    spec: { selector: { matchLabels: { app: name } }, ...limit },
  }));
  const daemons = drawn.placement === 'pinned' ? going.length : NODE_NAMES.length;
  return { name, pair, drawn, fixture, budgets, pods: isDaemon ? daemons : kind === 'Pod' ? 1 : replicas };
}

/** The nodes that go, and pairs of backends to meet that. */
export function layoutOf(seed: number, pairs: number): { going: string[]; members: Member[] } {
  const nodes = fc.shuffledSubarray(NODE_NAMES, { minLength: 1, maxLength: 3 });
  const layout = fc.tuple(nodes, fc.array(fc.tuple(backend, backend), { minLength: pairs, maxLength: pairs }));
  const [going, drawn] = fc.sample(fc.noBias(layout), { seed, numRuns: 1 })[0]!;
  const members = drawn.flatMap(([first, second], pair) => {
    const [a, b] = [`s${seed}-p${pair}a`, `s${seed}-p${pair}b`];
    return [memberOf(a, b, pair, first, going), memberOf(b, a, pair, second, going)];
  });
  return { going, members };
}
