import { describe, expect, it } from 'vitest';
import { releaseOf } from '../../../test/support/releases.ts';
import { formatRef, refOf } from '../../model/objects.ts';
import { isUnused, useOf } from './hook-use.ts';

const RBAC = 'rbac.authorization.k8s.io/v1';

function make(apiVersion, kind, name, more: any = {}) {
  const namespace = /^Cluster|PolicyBinding$/.test(kind) ? undefined : 'hook';
  return { apiVersion, kind, ...more, metadata: { name, namespace, uid: `${kind}-${name}`, ...more.metadata } };
}

const subject = (name, namespace = 'hook') => ({ kind: 'ServiceAccount', name, namespace });
const binding = (kind, name, target, subjects, metadata = {}) =>
  make(RBAC, kind, name, { roleRef: { kind: target.kind, name: target.metadata.name }, subjects, metadata });
const pod = (spec, more = {}) => make('v1', 'Pod', 'app', { spec, ...more });
const running = (container) => ({ containers: [container] });

const labels = { tier: 'view' };
const account = make('v1', 'ServiceAccount', 'setup', { secrets: [{ name: 'setup-token-x7k2p' }] });
const settings = make('v1', 'ConfigMap', 'setup', { metadata: { labels } });
const clusterRole = make(RBAC, 'ClusterRole', 'setup', { metadata: { labels } });
const role = make(RBAC, 'Role', 'setup');
const clusterBinding = binding('ClusterRoleBinding', 'setup', clusterRole, [subject('setup')]);
const roleBinding = binding('RoleBinding', 'setup', role, [{ kind: 'ServiceAccount', name: 'setup' }]);
const asAccount = { serviceAccountName: 'setup' };
const job = make('batch/v1', 'Job', 'setup', {
  spec: { template: { spec: { ...asAccount, volumes: [{ configMap: { name: 'setup' } }] } } },
  status: { conditions: [{ type: 'Failed', status: 'True' }] },
});
const HOOKS = [account, settings, clusterRole, role, clusterBinding, roleBinding, job];

function use(object, ...others) {
  const events = ['pre-upgrade'];
  const members = HOOKS.map((one) => ({ object: refOf(one), hook: { events, deletePolicies: [] } }));
  const release = releaseOf([], { current: { members } });
  return useOf({ release, object, events, deletes: [], operations: [] }, [...HOOKS, ...others]);
}

const usersOf = (object, ...others) => use(object, ...others).users.map(formatRef);

it('finds no use of hooks that only serve each other', () => {
  expect(HOOKS.filter((object) => !isUnused(use(object)))).toEqual([]);
});

describe('an account, its bindings and their roles', () => {
  const template = { spec: asAccount };

  it.each([
    ['apps/v1', 'Deployment', { spec: { replicas: 0, template } }],
    ['apps/v1', 'StatefulSet', { spec: { template } }],
    ['apps/v1', 'DaemonSet', { spec: { template } }],
    ['apps/v1', 'ReplicaSet', { spec: { template } }],
    ['v1', 'ReplicationController', { spec: { template } }],
    ['v1', 'PodTemplate', { template }],
    ['v1', 'Pod', { spec: { serviceAccount: 'setup' } }],
    ['batch/v1', 'Job', { spec: { suspend: true, template } }],
    ['batch/v1', 'CronJob', { spec: { suspend: true, jobTemplate: { spec: { template } } } }],
    ['example.com/v1', 'Pipeline', { spec: { runAs: 'setup' } }],
    ['v1', 'Secret', { metadata: { annotations: { 'kubernetes.io/service-account.name': 'setup' } } }],
  ])('are used by a %s %s', (apiVersion, kind, content) => {
    for (const object of [account, clusterBinding, roleBinding, clusterRole, role])
      expect(usersOf(object, make(apiVersion, kind, 'app', content))).toEqual([`${kind} hook/app`]);
  });

  it.each([
    ['a pod that has ended', pod(asAccount, { status: { phase: 'Succeeded' } })],
    ['a pod in another namespace', pod(asAccount, { metadata: { namespace: 'other' } })],
    ['a container of that name', pod(running({ name: 'setup' }))],
    ['a status', make('example.com/v1', 'App', 'app', { status: { resources: [{ name: 'setup' }] } })],
    ['a label', make('example.com/v1', 'Monitor', 'app', { spec: { selector: { matchLabels: { app: 'setup' } } } })],
    [
      'the token that every account once got',
      make('v1', 'Secret', 'setup-token-x7k2p', {
        metadata: { annotations: { 'kubernetes.io/service-account.name': 'setup' } },
      }),
    ],
  ])('are not used by %s', (_, other) => {
    expect(isUnused(use(account, other))).toBe(true);
  });

  it('names a controller, and not its pods too', () => {
    const set = make('apps/v1', 'ReplicaSet', 'app', { spec: { template } });
    const ownerReferences = [{ uid: set.metadata.uid, controller: true }];
    expect(usersOf(account, set, pod(asAccount, { metadata: { ownerReferences } }))).toEqual(['ReplicaSet hook/app']);
  });

  it('are used by an ordinary binding in any namespace, but a Role only in its own', () => {
    const elsewhere = (target, subjects = []) =>
      binding('RoleBinding', 'team', target, subjects, { namespace: 'shop' });
    expect(usersOf(clusterRole, elsewhere(clusterRole))).toEqual(['RoleBinding shop/team']);
    expect(usersOf(account, elsewhere(role, [subject('setup')]))).toEqual(['RoleBinding shop/team']);
    expect(usersOf(role, elsewhere(role))).toEqual([]);
  });

  it('are used by a role that aggregates them', () => {
    const view = (tier) =>
      make(RBAC, 'ClusterRole', 'view', { aggregationRule: { clusterRoleSelectors: [{ matchLabels: { tier } }] } });
    expect(usersOf(clusterRole, view('view'))).toEqual(['ClusterRole/view']);
    expect(usersOf(clusterRole, view('edit'))).toEqual([]);
  });

  it.each([[{ kind: 'Group', name: 'ops' }], [{ kind: 'User', name: 'ci' }], [subject('ci', 'tools')]])(
    'may be used by the subject %j',
    (other) => {
      expect(use({ ...clusterBinding, subjects: [other] }).unconfirmed).toEqual([expect.stringContaining(other.name)]);
    },
  );
});

describe('a ConfigMap', () => {
  const named = { name: 'setup' };

  it.each([
    ['a variable', running({ env: [{ valueFrom: { configMapKeyRef: named } }] })],
    ['an init container', { initContainers: [{ envFrom: [{ configMapRef: named }] }] }],
    ['an ephemeral container', { ephemeralContainers: [{ envFrom: [{ configMapRef: named }] }] }],
    ['a volume that nothing mounts', { volumes: [{ configMap: named }] }],
    ['a projected volume', { volumes: [{ projected: { sources: [{ configMap: named }] } }] }],
    ['an argument', running({ args: ['--configmap=$(NAMESPACE)/setup'] })],
  ])('is used through %s', (_, spec) => {
    expect(usersOf(settings, pod(spec))).toEqual(['Pod hook/app']);
  });

  it('is not used through a Secret of its name, or a longer name', () => {
    const spec = running({ args: ['--configmap=setup-2'], envFrom: [{ secretRef: named }] });
    expect(isUnused(use(settings, pod(spec)))).toBe(true);
  });

  it.each([
    [named, 1],
    [{ selector: { matchLabels: labels } }, 1],
    [{ ...named, namespace: 'other' }, 0],
  ])('is the parameter %j of %d policies', (paramRef, total) => {
    const policy = make('admissionregistration.k8s.io/v1', 'ValidatingAdmissionPolicyBinding', 'limits', {
      spec: { paramRef },
    });
    expect(usersOf(settings, policy)).toHaveLength(total);
  });

  it.each([
    [undefined, false],
    [['setup'], false],
    [['other'], true],
  ])('with a workload that may get the ConfigMaps %j is unused: %s', (resourceNames, expected) => {
    const rules = [{ apiGroups: [''], resources: ['configmaps'], verbs: ['get'], resourceNames }];
    const reader = make(RBAC, 'Role', 'reader', { rules });
    const others = [reader, binding('RoleBinding', 'reader', reader, [subject('default')]), pod({})];
    expect(isUnused(use(settings, ...others))).toBe(expected);
  });

  it('may be read from another namespace, by a binding in its own', () => {
    const reader = make(RBAC, 'Role', 'reader', {
      rules: [{ apiGroups: [''], resources: ['configmaps'], verbs: ['watch'] }],
    });
    const bound = binding('RoleBinding', 'reader', reader, [subject('default', 'gateway')]);
    const gateway = pod({});
    expect(isUnused(use(settings, reader, bound, gateway))).toBe(true);
    gateway.metadata.namespace = 'gateway';
    expect(isUnused(use(settings, reader, bound, gateway))).toBe(false);
  });
});

it('counts a pod that waits for a Job, and what would be deleted with its owner', () => {
  expect(usersOf(job, pod({ initContainers: [{ args: ['job', 'setup'] }] }))).toEqual(['Pod hook/app']);
  const metadata = { ownerReferences: [{ uid: job.metadata.uid }] };
  expect(usersOf(job, make('v1', 'Secret', 'made', { metadata }))).toEqual(['Secret hook/made']);
  expect(usersOf(job, pod({}, { metadata, status: { phase: 'Failed' } }))).toEqual([]);
});
