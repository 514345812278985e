import { describe, expect, it } from 'vitest';
import { cniDaemonSet, rule, workloadObject } from '../../../test/support/cluster/fixtures.ts';
import { plan } from '../../../test/support/planning.ts';
import {
  failed,
  findingsOf,
  lintFindingsOf,
  liveWebhook,
  snapshotOf,
  without,
} from '../../../test/support/snapshots.ts';
import { smallestCut } from '../../analysis/restart/deadlocks.ts';
import { withExemption } from '../../analysis/restart/exemption.ts';
import { planHeal } from '../../repairs/planners/heal.ts';
import { runRules } from '../run.ts';

const causes = (findings) =>
  findings
    .filter(({ rule }) => rule === 'restart-deadlock')
    .map(({ cause, active }) => `${cause}${active ? ' now' : ''}`);
const cycles = (objects, options = {}) => causes(findingsOf(objects, options));
const heal = (objects, options = {}) =>
  planHeal(snapshotOf(objects, options), { isDue: () => true, canEdit: () => true }).steps;
const only = (...values) => ({
  namespaceSelector: { matchExpressions: [{ key: 'kubernetes.io/metadata.name', operator: 'In', values }] },
});

/** The objects of a webhook whose one pod has not started. */
function pending(hook, status = {}) {
  hook.pod.status = { phase: 'Pending', ...status };
  return without(hook.objects, 'EndpointSlice');
}

function exempt(hook, objects, options = {}) {
  const { exemptions } = smallestCut(snapshotOf(objects, options));
  Object.assign(hook.webhook, exemptions.reduce(withExemption, hook.webhook));
  return exemptions;
}

describe('a webhook on the updates of Nodes', () => {
  const NOT_READY = { key: 'node.kubernetes.io/not-ready', effect: 'NoSchedule' };
  const gate = (options = {}) => liveWebhook({ rules: [rule(['nodes'], ['UPDATE'])], ...options });
  const node = (taints, ready = 'True', name = 'fresh') => ({
    apiVersion: 'v1',
    kind: 'Node',
    metadata: { name },
    spec: { taints },
    status: { conditions: [{ type: 'Ready', status: ready }] },
  });
  const unscheduled = (hook) => {
    delete hook.pod.spec.nodeName;
    return pending(hook, { conditions: [{ type: 'PodScheduled', status: 'False', reason: 'Unschedulable' }] });
  };

  it('is predicted to deadlock, until the node controllers are exempt', () => {
    const hook = gate();
    expect(cycles(hook.objects)).toEqual(['nodes']);
    expect(causes(lintFindingsOf(hook.objects))).toEqual(['nodes']);
    expect(exempt(hook, hook.objects)).toMatchObject([{ steps: ['untaint'] }]);
    expect(findingsOf(hook.objects)).toEqual([]);
  });

  it.each([NOT_READY.key, 'node.cloudprovider.kubernetes.io/uninitialized'])('holds while a node keeps %s', (key) => {
    const objects = [...unscheduled(gate()), node([{ ...NOT_READY, key }])];
    expect(findingsOf(objects)).toMatchObject([{ cause: 'nodes', active: true }]);
    expect(
      plan(objects)
        .repairs[0].steps.at(-1)
        .objects.map(({ kind }) => kind),
    ).toEqual(['Deployment', 'Node']);
    expect(heal(objects)).toMatchObject([{ exemptions: [{ steps: ['untaint'] }] }]);
  });

  it.each([
    ['is really not ready', node([NOT_READY], 'False')],
    ['has a taint of its own too', node([NOT_READY, { key: 'gpu', effect: 'NoSchedule' }])],
    ['is only full', node([])],
  ])('does not hold where the node %s', (_, other) => {
    expect(cycles([...unscheduled(gate()), other])).toEqual(['nodes']);
  });

  it.each([
    ['fails open', { webhook: { failurePolicy: 'Ignore' } }],
    ['gets only deletions', { rules: [rule(['nodes'], ['DELETE'])] }],
    ['has pods that tolerate the taint', { podSpec: { tolerations: [{ operator: 'Exists' }] } }],
    [
      'gets only what people send',
      {
        webhook: {
          matchConditions: [{ name: 'people', expression: '!request.userInfo.username.startsWith("system:")' }],
        },
      },
    ],
  ])('is silent if it %s', (_, options) => {
    expect(cycles(gate(options).objects)).toEqual([]);
  });

  it('gets no selector before 1.28, and fix says why', () => {
    const objects = [...unscheduled(gate()), node([NOT_READY])];
    expect(plan(objects, { kubeVersion: '1.27' })).toMatchObject({
      actions: [],
      remedies: expect.stringContaining('cannot be tied to the node controller'),
    });
  });
});

describe.each([
  ['ConfigMap', 'configmaps', 'configMapRef'],
  ['Secret', 'secrets', 'secretRef'],
])('a webhook on the %s that its backend needs', (kind, resource, field) => {
  const gate = (options = {}, optional = false) => {
    const hook = liveWebhook({ rules: [rule([resource])], ...options });
    hook.workload.spec.template.spec.containers[0].envFrom = [{ [field]: { name: 'settings', optional } }];
    return hook;
  };

  it('is deadlocked while that is missing, and gets an exemption for its creation alone', () => {
    const hook = gate();
    const objects = pending(hook);
    expect(findingsOf(objects).filter(({ active }) => active)).toMatchObject([
      { cause: 'settings', remedy: expect.stringContaining(`Then create ${kind} hook/settings.`) },
    ]);
    expect(plan(objects).repairs).toMatchObject([{ callouts: [], steps: [{ action: 'update' }] }]);
    expect(heal(objects)[0]?.waitsFor.map((subject) => subject.kind)).toEqual(['Service', 'Deployment']);
    expect(plan(objects, { kubeVersion: '1.27' }).remedies).toContain(`fail open until ${kind} hook/settings exists`);
    exempt(hook, objects);
    expect(hook.webhook.matchConditions[0].expression).toContain('request.name == "settings"');
    expect(cycles(objects)).toEqual([]);
  });

  it('is silent where nothing waits for it, or it is not known to be missing', () => {
    const present = { apiVersion: 'v1', kind, metadata: { name: 'settings', namespace: 'hook' } };
    expect(cycles([...pending(gate()), present])).toEqual([]);
    expect(cycles(pending(gate({}, true)))).toEqual([]);
    expect(cycles(pending(gate({ webhook: only('shop') })))).toEqual([]);
    expect(cycles(pending(gate()), { forbidden: [kind] })).toEqual([]);
    expect(cycles(gate().objects)).toEqual([]);
    expect(causes(lintFindingsOf(gate().objects))).toEqual([]);
  });

  it('is predicted from manifests only for the Secret of a Certificate', () => {
    const metadata = { name: 'settings', namespace: 'hook' };
    const issued = {
      apiVersion: 'cert-manager.io/v1',
      kind: 'Certificate',
      metadata,
      spec: { secretName: 'settings' },
    };
    expect(causes(lintFindingsOf([...gate().objects, issued]))).toEqual(kind === 'Secret' ? ['settings'] : []);
  });
});

describe.each([true, false])('a webhook on a chained plugin with hostNetwork: %s', (hostNetwork) => {
  const agent = cniDaemonSet('agent', 'mesh');
  Object.assign(agent.spec.template.spec, { hostNetwork });
  agent.spec.template.spec.containers[0].env = [{ name: 'CHAINED', value: 'true' }];
  const gate = (namespace = 'mesh') => liveWebhook({ rules: [rule(['pods'])], webhook: only(namespace) });
  const noSandbox = (name) => ({
    apiVersion: 'v1',
    kind: 'Event',
    metadata: { name: 'sandbox', namespace: 'hook' },
    involvedObject: { kind: 'Pod', name, namespace: 'hook' },
    reason: 'FailedCreatePodSandBox',
  });
  const agentOn = (nodeName) => ({
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: { name: 'agent-x', namespace: 'mesh', labels: { app: 'agent' } },
    spec: { nodeName },
    status: { phase: 'Running', conditions: [{ type: 'Ready', status: 'True' }] },
  });

  it('is deadlocked once a sandbox fails on a node without the agent', () => {
    const hook = gate();
    const objects = [...pending(hook), agent, noSandbox(hook.pod.metadata.name)];
    expect(findingsOf(objects)).toMatchObject([{ cause: 'chained-plugin', active: true }]);
    expect(cycles([...objects, agentOn('node-2')])).toEqual(['chained-plugin now']);
    expect(cycles([...objects, agentOn('node-1')])).toEqual([]);
    expect(heal(objects)).toMatchObject([{ exemptions: [{ subject: { name: 'agent' } }] }]);
    exempt(hook, objects);
    expect(cycles(objects)).toEqual([]);
  });

  it('is predicted where the pods are enrolled in its mesh', () => {
    const hook = gate();
    hook.workload.spec.template.metadata.labels['mesh.example/dataplane-mode'] = 'ambient';
    expect(cycles([...hook.objects, agent])).toEqual(['chained-plugin']);
  });

  it('is unknown without a sign that the pods need it, and silent if it lets the agent start', () => {
    const objects = [...pending(gate()), agent, noSandbox('another-pod')];
    expect(cycles(objects)).toEqual([]);
    expect(
      runRules(snapshotOf(objects))
        .unknown.map(({ why }) => why)
        .join(),
    ).toContain('DaemonSet mesh/agent');
    const other = gate('shop');
    expect(cycles([...pending(other), agent, noSandbox(other.pod.metadata.name)])).toEqual([]);
  });
});

describe('a webhook on the Job that writes its caBundle', () => {
  const RBAC = 'rbac.authorization.k8s.io/v1';
  const jobOf = (options = {}, annotations = {}) => {
    const { metadata, spec } = workloadObject({
      name: 'patch',
      namespace: 'hook',
      podSpec: { serviceAccountName: 'patch' },
      ...options,
    });
    const template = { ...spec.template, metadata: { labels: { app: 'patch' } } };
    return { apiVersion: 'batch/v1', kind: 'Job', metadata: { ...metadata, annotations }, spec: { template } };
  };
  const grant = (account, resource = 'validatingwebhookconfigurations') => [
    {
      apiVersion: RBAC,
      kind: 'ClusterRole',
      metadata: { name: account },
      rules: [{ apiGroups: ['*'], resources: [resource], verbs: ['update'] }],
    },
    {
      apiVersion: RBAC,
      kind: 'ClusterRoleBinding',
      metadata: { name: account },
      roleRef: { kind: 'ClusterRole', name: account },
      subjects: [{ kind: 'ServiceAccount', name: account, namespace: 'hook' }],
    },
  ];
  const gate = (app = 'patch') => {
    const hook = liveWebhook({ rules: [rule(['pods'])], webhook: { objectSelector: { matchLabels: { app } } } });
    delete hook.webhook.clientConfig.caBundle;
    return hook;
  };
  const linted = (hook, ...more) => causes(lintFindingsOf([...hook.objects, ...more]));

  it('is predicted from manifests, until the Job is exempt under its own account', () => {
    const hook = gate();
    const task = [jobOf({}, { 'helm.sh/hook': 'post-install' }), ...grant('patch')];
    expect(linted(hook, ...task)).toEqual(['bundle-job']);
    exempt(hook, [...without(hook.objects, 'Pod'), ...task], { origin: 'manifests' });
    expect(hook.webhook.matchConditions[0].expression).toContain('object.spec.serviceAccountName == "patch"');
    expect(linted(hook, ...task)).toEqual([]);
  });

  it('is silent where the Job is not in the way, or not the writer', () => {
    expect(linted(gate('other'), jobOf(), ...grant('patch'))).toEqual([]);
    expect(linted(gate(), jobOf({}, { 'helm.sh/hook': 'pre-install' }), ...grant('patch'))).toEqual([]);
    expect(linted(gate(), jobOf(), ...grant('patch', '*'))).toEqual([]);
    expect(linted(gate(), jobOf(), ...grant('patch'), ...grant('default'))).toEqual([]);
    const trusting = gate();
    trusting.webhook.clientConfig.caBundle = trusting.caBundle;
    expect(linted(trusting, jobOf(), ...grant('patch'))).toEqual([]);
  });

  it('is deadlocked in a cluster while the Job has no pod', () => {
    const options = { probe: failed('x509: certificate signed by unknown authority') };
    const job = jobOf({ container: { args: ['--webhook-name=hook'] } });
    const objects = [...gate().objects, job];
    expect(findingsOf(objects, options)).toMatchObject([{ cause: 'bundle-job', active: true }]);
    expect(
      plan(objects, options)
        .repairs[0].steps.at(-1)
        .objects.map(({ kind }) => kind),
    ).toContain('Job');
    expect(heal(objects, options)).toMatchObject([{ waitsFor: [{ kind: 'Service' }] }]);
    expect(cycles([...gate().objects, { ...job, status: { succeeded: 1 } }], options)).toEqual([]);
    expect(cycles([...gate().objects, jobOf()], options)).toEqual([]);
  });
});
