import { describe, expect, it } from 'vitest';
import { backendFixture, webhookFixture, workloadObject } from '../../../test/support/cluster/fixtures.ts';
import { linted, releaseOf } from '../../../test/support/releases.ts';
import { ANSWERED, findingsOf, liveWebhook, without } from '../../../test/support/snapshots.ts';
import { absencesIn } from '../../analysis/backends/logged-absence.ts';
import { refOf } from '../../model/objects.ts';

const RBAC = 'rbac.authorization.k8s.io/v1';

function granting(rule: object, more: object = {}) {
  const rules = [
    { apiGroups: ['admissionregistration.k8s.io'], resources: ['validatingwebhookconfigurations'], ...rule },
  ];
  const subjects = [{ kind: 'ServiceAccount', name: 'default', namespace: 'hook' }];
  return [
    { apiVersion: RBAC, kind: 'ClusterRole', metadata: { name: 'hook' }, rules, ...more },
    {
      apiVersion: RBAC,
      kind: 'ClusterRoleBinding',
      metadata: { name: 'hook' },
      roleRef: { kind: 'ClusterRole', name: 'hook' },
      subjects,
    },
  ];
}

describe('in manifests', () => {
  const updates = granting({ resourceNames: ['hook'], verbs: ['update'] });
  const severities = (objects) => linted('webhook-missing', objects).findings.map(({ severity }) => severity);
  const unknown = (objects) =>
    linted('webhook-missing', objects)
      .unknown.map(({ what }) => what)
      .filter((what) => what.includes('run time'));

  it('takes a named permission as a hint, and an argument as well as a warning', () => {
    const told = (...args) => backendFixture({ name: 'hook', container: { args } }).objects;
    expect(severities([...told('--webhook-service-name=hook'), ...updates])).toEqual(['info']);
    expect(severities([...told('--webhook-name', 'hook'), ...updates])).toEqual(['warning']);
  });

  it('is silent where it is delivered', () => {
    const both = granting({
      resources: ['mutatingwebhookconfigurations', 'validatingwebhookconfigurations'],
      resourceNames: ['hook'],
      verbs: ['update'],
    });
    const objects = [...webhookFixture({ name: 'hook' }).objects, ...both];
    expect([severities(objects), unknown(objects)]).toEqual([[], []]);
  });

  it('does not pass what a controller may register, through an aggregated role too', () => {
    const { objects } = backendFixture({ name: 'hook' });
    const [role, binding] = granting({ verbs: ['create'] });
    const part = { ...role, metadata: { name: 'part', labels: { part: 'yes' } } };
    const whole = { ...role, rules: [], aggregationRule: { clusterRoleSelectors: [{ matchLabels: { part: 'yes' } }] } };
    expect(unknown([...objects, role, binding])).toEqual([expect.stringContaining('Deployment hook/hook')]);
    expect(unknown([...objects, whole, part, binding])).toHaveLength(1);
  });

  it("does not pass what a Job's script registers", () => {
    const { metadata, spec } = workloadObject({
      name: 'hook',
      container: { args: ['echo "kind: MutatingWebhookConfiguration" | apply'] },
    });
    expect(unknown([{ apiVersion: 'batch/v1', kind: 'Job', metadata, spec }])).toEqual([
      expect.stringContaining('Job hook/hook'),
    ]);
  });
});

describe('on a cluster', () => {
  const { objects, configuration, pod } = liveWebhook();
  const rest = without(objects, configuration.kind);
  const asHook = (hook) =>
    releaseOf([], {
      current: {
        members: [{ object: refOf(configuration), hook: { events: ['post-install'], deletePolicies: [], ...hook } }],
      },
    });

  it('reports what a release holds and the cluster lacks', () => {
    const found = [
      { rule: 'webhook-missing', severity: 'error', object: refOf(configuration), owner: { name: 'hook' } },
    ];
    expect(findingsOf(rest, { releases: [releaseOf([configuration])] })).toMatchObject(found);
    expect(findingsOf(rest, { releases: [asHook({ lastRun: 'Succeeded' })] })).toMatchObject(found);
  });

  it.each([
    ['an install in progress', { releases: [releaseOf([configuration], { state: 'changing' })] }],
    ['a hook that has not run', { releases: [asHook({})] }],
    [
      'a hook that its policy deleted',
      { releases: [asHook({ lastRun: 'Succeeded', deletePolicies: ['hook-succeeded'] })] },
    ],
    ['a kind that was not read', { releases: [releaseOf([configuration])], forbidden: [configuration.kind] }],
  ])('is silent on %s', (_, options) => {
    expect(findingsOf(rest, options)).toEqual([]);
  });

  it('keeps to the namespace under examination', () => {
    const releases = [releaseOf(objects)];
    expect(findingsOf(rest, { releases }, { namespace: 'hook' })).toHaveLength(1);
    expect(findingsOf(rest, { releases }, { namespace: 'other' })).toEqual([]);
  });

  it('believes a log only while the configuration is absent', () => {
    const loggedAbsences = [{ pod: refOf(pod), configuration: refOf(configuration) }];
    expect(findingsOf(rest, { loggedAbsences })).toMatchObject([{ rule: 'webhook-missing', cause: 'sought' }]);
    expect(findingsOf(objects, { loggedAbsences, probe: ANSWERED })).toEqual([]);
  });

  it.each([
    'mutatingwebhookconfiguration.admissionregistration.k8s.io "a.example.com" not found',
    String.raw`{"error":"mutatingwebhookconfigurations.admissionregistration.k8s.io \"a.example.com\" not found"}`,
    String.raw`MutatingWebhookConfiguration.admissionregistration.k8s.io \\\"a.example.com\\\" not found`,
  ])('reads %s', (line) => {
    expect(absencesIn(`${line}\n${line}`)).toMatchObject([
      { kind: 'MutatingWebhookConfiguration', name: 'a.example.com' },
    ]);
  });
});
