import { describe, expect, it } from 'vitest';
import { cniDaemonSet, workloadObject } from '../../../test/support/cluster/fixtures.ts';
import { nodeObject } from '../../../test/support/restart-line.ts';
import {
  ANSWERED,
  findingsOf,
  lintFindingsOf,
  liveWebhook,
  runningPod,
  snapshotOf,
  without,
} from '../../../test/support/snapshots.ts';
import { keyOf } from '../../model/objects.ts';
import { diagnose } from '../../report/diagnose.ts';

const NODE = nodeObject('node-1', { pool: 'new', host: 'node-1' });
const ENFORCE = 'pod-security.kubernetes.io/enforce';
const HARDENED = {
  allowPrivilegeEscalation: false,
  capabilities: { drop: ['ALL'] },
  runAsNonRoot: true,
  seccompProfile: { type: 'RuntimeDefault' },
};

const told = (objects: any[], options = {}) =>
  findingsOf(objects, options).map(({ rule, cause, severity, active }) =>
    [rule === 'backend-cannot-start' ? cause : rule, severity, active ? 'now' : []].flat().join(' '),
  );
const trial = ({ workload }: any, state: string, more = {}): any => ({
  probe: ANSWERED,
  podTrials: { [keyOf(workload)]: { state, detail: 'admission webhook "a.b" denied the request: no', ...more } },
});
const configMap = (name: string, keyNames: string[] = [], namespace = 'hook') => ({
  apiVersion: 'v1',
  kind: 'ConfigMap',
  metadata: { name, namespace },
  keyNames,
});
const term = (app: string) => ({
  requiredDuringSchedulingIgnoredDuringExecution: [{ labelSelector: { matchLabels: { app } }, topologyKey: 'host' }],
});

function enforcing(level: string, options = {}) {
  const hook = liveWebhook(options);
  hook.namespace.metadata.labels = { [ENFORCE]: level };
  return hook;
}

describe('admission', () => {
  it('goes by the dry run, and is less sure of one that was made as somebody else', () => {
    const hook = enforcing('restricted');
    expect(told(hook.objects, trial(hook, 'admitted'))).toEqual([]);
    expect(told(hook.objects, trial(hook, 'refused'))).toEqual(['refused error']);
    expect(told(hook.objects, trial(hook, 'refused', { doubt: 'who asks' }))).toEqual(['refused warning']);
  });

  it.each([
    ['restricted', {}, ['refused error']],
    ['restricted', { container: { securityContext: HARDENED } }, []],
    ['restricted', { webhook: { failurePolicy: 'Ignore' } }, ['refused warning']],
    ['baseline', {}, []],
    ['baseline', { podSpec: { hostPID: true } }, ['refused error']],
    ['privileged', { podSpec: { hostPID: true } }, []],
  ])('reads Pod Security at %s for %j', (level, options, expected) => {
    const { objects } = enforcing(level, options);
    expect(told(objects)).toEqual(expected);
    expect(lintFindingsOf(objects)).toHaveLength(expected.length);
  });

  it('allows for what a mutating webhook gave the real pod', () => {
    const { objects, pod } = enforcing('restricted');
    pod.spec.containers[0].securityContext = HARDENED;
    expect(told(objects)).toEqual([]);
  });

  it.each([
    [{ serviceAccountName: 'gone' }, ['refused error']],
    [{ priorityClassName: 'gone' }, ['refused error']],
    [{ priorityClassName: 'system-cluster-critical' }, []],
  ])('looks up %j', (podSpec, expected) => {
    const { objects } = liveWebhook({ podSpec });
    expect(told(objects)).toEqual(expected);
    expect(told(objects, { forbidden: ['ServiceAccount', 'PriorityClass'] })).toEqual([]);
  });

  it('is the one cause once the pods are gone', () => {
    const { objects } = enforcing('restricted');
    expect(told(without(objects, 'Pod', 'EndpointSlice'))).toEqual(['refused error now']);
  });
});

describe('scheduling', () => {
  const pinned = () => liveWebhook({ podSpec: { nodeSelector: { pool: 'old' } } }).objects;
  const taint = (key: string) => nodeObject('node-1', {}, { taints: [{ key, effect: 'NoSchedule' }] });

  it('fires for a pool that is gone, a cordon and a taint', () => {
    expect(told([...pinned(), NODE])).toEqual(['no-node error']);
    for (const node of [nodeObject('node-1', {}, { unschedulable: true }), taint('dedicated')]) {
      expect(told([...liveWebhook().objects, node])).toEqual(['no-node error']);
      expect(told([...liveWebhook().objects, node, nodeObject('node-2')])).toEqual([]);
    }
  });

  it('is silent for a taint that passes, a toleration that admission adds, and nodes that were not all read', () => {
    const { objects, pod } = liveWebhook();
    expect(told([...objects, taint('node.kubernetes.io/not-ready')])).toEqual([]);
    pod.spec.tolerations = [{ key: 'dedicated', operator: 'Exists' }];
    expect(told([...objects, taint('dedicated')])).toEqual([]);
    const coverage = snapshotOf([]).data.coverage.filter(({ kind }) => kind !== 'Node');
    expect(told([...pinned(), NODE], { coverage })).toEqual([]);
  });

  it('lists a pool that may scale from zero as unknown', () => {
    const objects = [...pinned(), NODE, configMap('cluster-autoscaler-status', [], 'kube-system')];
    expect(told(objects)).toEqual([]);
    expect(diagnose(snapshotOf(objects, { probe: ANSWERED }))).toMatchObject({
      unknown: [{ why: expect.stringContaining('autoscaler') }],
      restart: { survives: 'unknown' },
    });
  });

  it('counts the pods of others, and not its own', () => {
    const other = runningPod(workloadObject({ name: 'db', namespace: 'hook' }));
    const having = (affinity: object) => [...liveWebhook({ podSpec: { affinity } }).objects, NODE];
    expect(told(having({ podAntiAffinity: term('hook') }))).toEqual([]);
    expect(told([...having({ podAntiAffinity: term('db') }), other])).toEqual(['no-node error']);
    expect(told([...having({ podAffinity: term('db') }), other])).toEqual([]);
    expect(told(having({ podAffinity: term('db') }))).toEqual(['no-node error']);
  });

  it('leaves pods that are unschedulable now to backend-unavailable', () => {
    const { objects, pod } = liveWebhook({ podSpec: { nodeSelector: { pool: 'old' } } });
    pod.status = { phase: 'Pending', conditions: [{ type: 'PodScheduled', status: 'False' }] };
    expect(told([...without(objects, 'EndpointSlice'), NODE])).toEqual(['backend-unavailable error now']);
  });
});

describe('what it mounts', () => {
  const variable = (configMapKeyRef: object) => ({ env: [{ name: 'A', valueFrom: { configMapKeyRef } }] });

  it.each([
    [{ envFrom: [{ configMapRef: { name: 'gone' } }] }, ['missing-config error']],
    [{ envFrom: [{ configMapRef: { name: 'gone', optional: true } }] }, []],
    [{ envFrom: [{ secretRef: { name: 'gone' } }] }, ['missing-secret error']],
    [variable({ name: 'settings', key: 'level' }), []],
    [variable({ name: 'settings', key: 'other' }), ['missing-config error']],
  ])('judges %j', (container, expected) => {
    expect(told([...liveWebhook({ container }).objects, configMap('settings', ['level'])])).toEqual(expected);
  });

  it('only warns of a ConfigMap that manifests leave out of their own namespace', () => {
    const { objects } = liveWebhook({ container: { envFrom: [{ configMapRef: { name: 'gone' } }] } });
    expect(lintFindingsOf(objects)).toMatchObject([{ cause: 'missing-config', severity: 'warning' }]);
    expect(lintFindingsOf(without(objects, 'Namespace'))).toEqual([]);
  });
});

it('follows the network plugin, and lets another workload stand in', () => {
  const plugin: any = cniDaemonSet();
  plugin.spec.template.spec.serviceAccountName = 'gone';
  expect(findingsOf([...liveWebhook().objects, plugin])).toMatchObject([
    { message: expect.stringContaining('DaemonSet kube-system/cni, the network plugin') },
  ]);
  const { objects, workload } = liveWebhook();
  const spare = structuredClone(workload);
  spare.metadata.name = 'spare';
  spare.spec.template.spec.serviceAccountName = 'gone';
  expect(told([...objects, spare])).toEqual([]);
});

describe('the closing line', () => {
  const closing = (objects: any[], options: object) => {
    const { summary, restart } = diagnose(snapshotOf(objects, options));
    return `${restart?.survives}: ${summary[0] as string}`;
  };

  it('says yes only when all was shown', () => {
    const hook = liveWebhook();
    const objects = [...hook.objects, NODE];
    expect(closing(objects, trial(hook, 'admitted'))).toBe('yes: Restart: every backend comes back.');
    expect(closing(objects, trial(hook, 'refused'))).toBe('no: Restart: 1 backend cannot start.');
    expect(closing(objects, {})).toBe(
      'unknown: Restart: no obstacle was found. Not checked: the admission of pods (no dry run).',
    );
    expect(closing(objects, { ...trial(hook, 'admitted'), forbidden: ['Node'] })).toMatch(/^unknown: .*the nodes/);
  });

  it('does not say it of a backend that crashes, even where the finding is silenced', () => {
    const hook = liveWebhook();
    hook.configuration.metadata.annotations = { 'webhook-doctor/ignore': 'backend-unavailable' };
    hook.pod.status = { containerStatuses: [{ name: 'main', state: { waiting: { reason: 'CrashLoopBackOff' } } }] };
    const objects = [...without(hook.objects, 'EndpointSlice'), NODE];
    expect(closing(objects, { ...trial(hook, 'admitted'), probe: undefined })).toBe(
      'no: Restart: 1 backend is down already.',
    );
  });
});
