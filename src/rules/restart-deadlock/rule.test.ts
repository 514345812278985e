import { describe, expect, it } from 'vitest';
import {
  apiServiceFixture,
  cniDaemonSet,
  conversionFixture,
  rule,
  workloadObject,
} from '../../../test/support/cluster/fixtures.ts';
import { restartLineOf } from '../../../test/support/restart-line.ts';
import {
  ANSWERED,
  failed,
  findingsOf,
  lintFindingsOf,
  liveWebhook,
  runningPod,
  snapshotOf,
  without,
} from '../../../test/support/snapshots.ts';
import { calloutsOf } from '../../model/callout.ts';
import { runRules } from '../run.ts';

const NAME = 'kubernetes.io/metadata.name';
const AGENT = { container: { args: ['--proxy-server-host=10.0.0.1'] } };

function hook(name: string, namespaces: string[], { webhook, ...options }: any = {}) {
  const namespaceSelector = { matchExpressions: [{ key: NAME, operator: 'In', values: namespaces }] };
  return liveWebhook({ name, rules: [rule(['pods'])], webhook: { namespaceSelector, ...webhook }, ...options });
}

function verdicts(objects: any[], options = {}) {
  return findingsOf(objects, options).map(
    (found) => `${found.rule} ${found.object.name} ${found.cause}${found.active ? ' now' : ''}`,
  );
}

const afterColdStart = (objects: any[]) => without(objects, 'Pod', 'EndpointSlice');
const secondsAgo = (seconds: number) => new Date(Date.now() - seconds * 1000).toISOString();

describe('restart-deadlock', () => {
  it.each([
    ['pods', 'CREATE', ''],
    ['pods/binding', 'CREATE', ''],
    ['serviceaccounts/token', 'CREATE', ''],
    ['pods/status', 'UPDATE', ''],
    ['endpointslices', 'UPDATE', 'discovery.k8s.io'],
  ])('predicts a webhook that blocks its own %s', (resource, operation, group) => {
    const { objects } = hook('own', ['own'], { rules: [rule([resource], [operation], [group])] });
    for (const found of [findingsOf(objects), lintFindingsOf(objects)]) {
      expect(found).toMatchObject([{ rule: 'restart-deadlock', severity: 'error', active: false, cause: 'self' }]);
      expect(found[0].evidence.at(-1)).toContain(`${operation} of ${resource}`);
      expect(found[0].remedy).toContain('name: webhook-doctor/start-own-');
      expect(found[0].blocks[0]).toContain(`Would fail: ${operation} of ${resource}`);
      expect(found[0].message).toContain('Once all pods are gone');
    }
  });

  it.each([
    ['fails open', { webhook: { failurePolicy: 'Ignore' } }],
    ['calls a URL', { webhook: { clientConfig: { url: 'https://policy.example.com' } } }],
    ['leaves its namespace out', { namespace: 'system' }],
    ['selects other pods', { webhook: { objectSelector: { matchLabels: { inject: 'true' } } } }],
    ['gets only evictions', { rules: [rule(['pods/eviction'])] }],
    ['gets only the workloads, which outlast a restart', { rules: [rule(['*'], ['*'], ['apps'])] }],
    [
      'gets tokens that its pods do without',
      { rules: [rule(['serviceaccounts/token'])], podSpec: { automountServiceAccountToken: false } },
    ],
    ['gets bindings that its pods do without', { rules: [rule(['pods/binding'])], podSpec: { nodeName: 'node-1' } }],
    [
      'skips controllers',
      {
        webhook: {
          matchConditions: [
            { name: 'a', expression: '!("system:serviceaccounts:kube-system" in request.userInfo.groups)' },
          ],
        },
      },
    ],
  ])('is silent on one that %s', (_, options) => {
    const { objects } = hook('own', ['own'], options);
    expect(verdicts(objects)).toEqual([]);
    expect(restartLineOf(snapshotOf(objects))).toMatch(/every backend comes back|no backend runs/);
  });

  it('names each webhook on a cycle, and what is stuck behind it as no more than that', () => {
    const ring = [
      hook('a', ['b']),
      hook('b', ['c']),
      hook('c', ['a', 'late', 'convert', 'api']),
      hook('late', ['nowhere']),
    ];
    const others = [conversionFixture({ name: 'convert' }), apiServiceFixture({ name: 'api' })];
    const objects = afterColdStart([...ring, ...others].flatMap((fixture) => fixture.objects));
    expect(verdicts(objects).sort()).toEqual(['a', 'b', 'c'].map((name) => `restart-deadlock ${name} mutual now`));
    const found = findingsOf(objects);
    for (const name of ['late', 'convert', 'api']) expect(found[0].blocks.join()).toContain(`Service ${name}/${name}`);
    const [first, ...rest] = found;
    expect(first.remedy).not.toContain('is enough');
    for (const { remedy } of rest) expect(remedy).toContain(`An exemption on ${first.webhook} is enough.`);
    const causes = [...runRules(snapshotOf(objects)).causes];
    expect(causes).toHaveLength(6);
    for (const [id, { webhook }] of causes) {
      expect(webhook).toBe(found.find((each) => id.endsWith(`#${each.webhook}`))?.webhook ?? first.webhook);
    }
    expect(restartLineOf(snapshotOf(objects))).toBe('Restart: 3 backends deadlock, 3 stay down behind others.');

    const snapshot = snapshotOf(objects);
    const callouts = calloutsOf(snapshot).filter(({ service }) => service?.namespace === 'late');
    expect(new Set(runRules(snapshot, { callouts }).findings.map((finding) => finding.rule))).toEqual(
      new Set(['restart-deadlock']),
    );
  });

  it('lets a Service come back through any of its workloads that runs', () => {
    const own = hook('own', ['own'], {
      webhook: { objectSelector: { matchExpressions: [{ key: 'spare', operator: 'DoesNotExist' }] } },
    });
    const spare = structuredClone(own.workload);
    spare.metadata.name = 'spare';
    spare.spec.template.metadata.labels.spare = 'true';
    expect(verdicts([...own.objects, spare])).toEqual([]);
    spare.spec.replicas = 0;
    expect(verdicts([...own.objects, spare])).toEqual(['restart-deadlock own self']);
  });

  it('follows a webhook that is served as an aggregated API', () => {
    const api = apiServiceFixture({ name: 'api' });
    const service = { namespace: 'default', name: 'kubernetes', path: '/apis/api.example.com/v1/reviews' };
    const { configuration } = hook('front', ['api'], { webhook: { clientConfig: { service } } });
    expect(lintFindingsOf([...api.objects, configuration]).map((found) => found.rule)).toContain('restart-deadlock');
  });

  describe('through infrastructure', () => {
    const cni = cniDaemonSet('wires', 'infra');
    const agent = workloadObject({ name: 'link', namespace: 'infra', ...AGENT });
    const changed = (change: (spec: any) => void) => {
      const copy = structuredClone(cni);
      change(copy.spec.template.spec);
      return copy;
    };

    it.each([
      ['the network plugin', [cni], {}, 'network'],
      ['the tunnel agent', [agent], {}, 'tunnel'],
      ['a plugin whose taint it does not tolerate', [cni], { podSpec: { hostNetwork: true } }, 'network'],
    ])('finds a cycle through %s', (_, infrastructure, options, cause) => {
      const { objects } = hook('policy', ['infra'], options);
      expect(verdicts([...objects, ...infrastructure.flatMap((each) => [each, runningPod(each)])])).toEqual([
        `restart-deadlock policy ${cause}`,
      ]);
      expect(verdicts(afterColdStart([...objects, ...infrastructure]))).toEqual([
        `restart-deadlock policy ${cause} now`,
      ]);
    });

    it('shows every cycle that one webhook closes', () => {
      const [{ evidence }] = lintFindingsOf([...hook('policy', ['policy', 'infra']).objects, cni, agent]);
      for (const part of [
        'Deployment policy/policy needs policy.',
        'the network plugin DaemonSet infra/wires',
        'the tunnel agent Deployment infra/link',
      ]) {
        expect(evidence.join('\n')).toContain(part);
      }
    });

    it('sees it hold for a DaemonSet that the taint keeps off every node', () => {
      const policy = hook('policy', ['infra'], { workloadKind: 'DaemonSet' });
      policy.workload.status = { observedGeneration: 1, desiredNumberScheduled: 0 };
      expect(verdicts(afterColdStart([...policy.objects, cni]))).toEqual(['restart-deadlock policy network now']);
    });

    it('finds that a backend on the host network still needs the plugin, for the tunnel', () => {
      const { objects } = hook('policy', ['infra'], {
        podSpec: { hostNetwork: true, tolerations: [{ operator: 'Exists' }] },
      });
      expect(verdicts([...objects, cni])).toEqual([]);
      const elsewhere = workloadObject({ name: 'link', namespace: 'edge', ...AGENT });
      expect(verdicts([...objects, cni, elsewhere], { probe: ANSWERED })).toEqual(['restart-deadlock policy network']);
    });

    it('finds that a Service without a selector needs the tunnel, and no plugin', () => {
      const policy = hook('policy', ['infra']);
      delete policy.service.spec.selector;
      expect(verdicts([...policy.objects, cni], { probe: ANSWERED })).toEqual([]);
      expect(verdicts([...policy.objects, agent], { probe: ANSWERED })).toEqual(['restart-deadlock policy tunnel']);
    });

    it.each([
      [
        'only reads the CNI folders',
        changed((spec) => spec.containers[0].volumeMounts.forEach((mount: any) => (mount.readOnly = true))),
      ],
      ['is chained to another plugin', changed((spec) => delete spec.hostNetwork)],
      [
        'is only named like one',
        workloadObject({ name: 'calico-node', namespace: 'infra', workloadKind: 'DaemonSet' }),
      ],
      ['runs on no node', { ...cni, status: { observedGeneration: 1, desiredNumberScheduled: 0 } }],
    ])('takes for no plugin a DaemonSet that %s', (_, daemonSet) => {
      expect(verdicts([...hook('policy', ['infra']).objects, daemonSet])).toEqual([]);
    });

    describe('with a plugin that is chained to another', () => {
      const plugin = (namespace: string, container: object, paths: string[]) =>
        workloadObject({
          name: 'plugin',
          namespace,
          workloadKind: 'DaemonSet',
          container,
          podSpec: { hostNetwork: true, volumes: paths.map((path, at) => ({ name: `v${at}`, hostPath: { path } })) },
        });
      const folders = ['/opt/cni/bin', '/etc/cni/net.d'];
      const main = plugin('infra', {}, [...folders, '/run/xtables.lock']);
      const addOns = Object.entries({
        'a setting': plugin('mesh', { env: [{ name: 'CHAINED_CNI_PLUGIN', value: 'true' }] }, folders),
        'a flag': plugin('mesh', { args: ['--cni-chaining-mode=generic-veth'] }, [...folders, '/lib/modules']),
        'writing no configuration': plugin('mesh', {}, ['/opt/cni/bin']),
      });

      it.each(addOns)('finds the cycle through the main one, by %s', (_, addOn) => {
        expect(verdicts([...hook('policy', ['infra']).objects, main, addOn])).toEqual([
          'restart-deadlock policy network',
        ]);
      });

      it.each(addOns)('does not know whether pods wait for it, by %s', (_, addOn) => {
        for (const others of [[], [main], [cni]]) {
          const snapshot = snapshotOf([...hook('policy', ['mesh']).objects, addOn, ...others]);
          const { findings, unknown } = runRules(snapshot);
          expect(findings.filter(({ severity }) => severity !== 'info')).toEqual([]);
          expect(unknown).toContainEqual({
            what: 'whether the pod network comes back from a restart',
            why: expect.stringContaining('DaemonSet mesh/plugin may stay down'),
          });
          expect(restartLineOf(snapshot)).toBe('Restart: 1 backend could not be checked.');
        }
      });

      it.each([{ args: ['--cni-chaining-mode=none'] }, { env: [{ name: 'CHAINED_CNI_PLUGIN', value: 'false' }] }])(
        'takes %j for no sign of it',
        (container) => {
          expect(verdicts([...hook('policy', ['infra']).objects, plugin('infra', container, folders)])).toEqual([
            'restart-deadlock policy network',
          ]);
        },
      );
    });

    it('promises nothing while the only tunnel agent is scaled to zero, unless calls get through', () => {
      const off = workloadObject({ name: 'link', namespace: 'infra', replicas: 0, ...AGENT });
      const objects = [...hook('policy', ['infra']).objects, off];
      const broken = { probe: failed('proxy error from 127.0.0.1:6443 while dialing 10.244.0.2:8443, code 502') };
      expect(restartLineOf(snapshotOf(objects, broken))).toBe(
        'Restart: 1 backend stays down behind another. The control-plane tunnel has no agent: Deployment infra/link asks for no pod.',
      );
      expect(restartLineOf(snapshotOf(objects))).toBe('Restart: 1 backend could not be checked.');
      expect(runRules(snapshotOf(objects)).unknown.map(({ why }) => why)).toEqual([
        expect.stringContaining('infra/link'),
      ]);
      expect(verdicts(objects)).toEqual([]);
      expect(restartLineOf(snapshotOf(objects, { probe: ANSWERED }))).toBe('Restart: every backend comes back.');
    });

    it('does not know which of two plugins matters', () => {
      const { findings, unknown } = runRules(snapshotOf([...hook('policy', ['infra']).objects, cni, cniDaemonSet()]));
      expect(findings.filter(({ severity }) => severity === 'error')).toEqual([]);
      expect(unknown.map(({ what }) => what)).toContain('whether the pod network comes back from a restart');
    });
  });

  describe('is not active for a backend that is', () => {
    it.each<[string, (own: any) => any[]]>([
      [
        'crashing',
        (own) => {
          own.pod.status = {
            phase: 'Running',
            containerStatuses: [{ name: 'main', state: { waiting: { reason: 'CrashLoopBackOff' } } }],
          };
          return without(own.objects, 'EndpointSlice');
        },
      ],
      [
        'scaled to zero',
        (own) => {
          own.workload.spec.replicas = 0;
          return afterColdStart(own.objects);
        },
      ],
      [
        'young',
        (own) => {
          own.workload.metadata.creationTimestamp = secondsAgo(2);
          return afterColdStart(own.objects);
        },
      ],
      [
        'too large for any node',
        (own) => {
          delete own.pod.spec.nodeName;
          own.pod.status = {
            phase: 'Pending',
            conditions: [
              { type: 'PodScheduled', status: 'False', reason: 'Unschedulable', message: 'Insufficient cpu' },
            ],
          };
          return without(own.objects, 'EndpointSlice');
        },
      ],
    ])('%s', (_, stage) => {
      const found = findingsOf(stage(hook('own', ['own'], { rules: [rule(['pods', 'pods/*'], ['*'])] })));
      expect(found.find((each) => each.rule === 'restart-deadlock')).toMatchObject({
        active: false,
        message: expect.stringContaining('down now for another reason'),
      });
      expect(found.map((each) => each.rule)).toContain('backend-unavailable');
    });

    it('unreadable, unless its controller says so', () => {
      const own = hook('own', ['own']);
      const isActive = () =>
        findingsOf(own.objects, { forbidden: ['Pod', 'EndpointSlice'] }).find(
          (each) => each.rule === 'restart-deadlock',
        ).active;
      expect(isActive()).toBe(false);
      own.workload.status = {
        conditions: [
          { type: 'ReplicaFailure', status: 'True', message: 'failed calling webhook "own.example.com": no endpoints' },
        ],
      };
      expect(isActive()).toBe(true);
    });
  });

  it.each([
    [
      'a condition that it cannot decide',
      { matchConditions: [{ name: 'a', expression: 'authorizer.group("").resource("pods").check("get").allowed()' }] },
      [],
    ],
    ['a namespace that it cannot read', { namespaceSelector: { matchLabels: { checked: 'true' } } }, ['Namespace']],
  ])('lists as unknown %s', (_, webhook, forbidden) => {
    const snapshot = snapshotOf(hook('own', ['own'], { webhook }).objects, { forbidden });
    const { findings, unknown } = runRules(snapshot);
    expect(findings.filter(({ severity }) => severity === 'error')).toEqual([]);
    expect(unknown.filter(({ what }) => what.includes('after a restart'))).toHaveLength(1);
    expect(restartLineOf(snapshot)).toBe('Restart: 1 backend could not be checked.');
  });

  it('says so when a plugin may have gone unseen', () => {
    const snapshot = snapshotOf(hook('policy', ['infra']).objects, { forbidden: ['DaemonSet'] });
    expect(runRules(snapshot).unknown).toContainEqual({
      what: expect.stringContaining('network plugin'),
      why: 'no permission to read DaemonSet',
    });
    expect(restartLineOf(snapshot)).toContain('as far as could be read');
    const dump = snapshotOf(hook('policy', ['infra']).objects, { origin: 'dump' });
    expect(runRules(dump).unknown.map(({ why }) => why)).toContain('the dump may lack some DaemonSets');
  });
});
