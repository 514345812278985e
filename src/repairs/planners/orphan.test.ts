import { describe, expect, it } from 'vitest';
import { backendFixture, workloadObject } from '../../../test/support/cluster/fixtures.ts';
import { advice, plan } from '../../../test/support/planning.ts';
import { annotate, labelWithChart, markForHelm, releaseOf, revisionOf } from '../../../test/support/releases.ts';
import { ANSWERED, DAY_MS, failed, liveWebhook, runningPod, without } from '../../../test/support/snapshots.ts';

const REFUSED = failed('the server could not find the requested resource');
const NO_ENDPOINTS = failed('no endpoints available for service "hook"');
const NO_SERVICE = failed('service "hook" not found');
const DELETES = ['delete-orphan'];
const ago = (ms) => new Date(Date.now() - ms).toISOString().replace(/\.\d+/, '');
const RULES = { 'f:webhooks': { 'k:{"name":"hook.example.com"}': { 'f:timeoutSeconds': {} } } };

/** Revision 2 has dropped the configuration, and kept its backend. */
function dropped(...writes) {
  const hook = liveWebhook();
  markForHelm(hook.configuration).metadata.managedFields = [{ manager: 'helm', time: ago(DAY_MS) }, ...writes];
  const current = { ...revisionOf(hook.backend), deployedAt: ago(DAY_MS / 2) };
  return { ...hook, releases: [releaseOf([], { current, earlier: revisionOf(hook.objects, 1) })] };
}

/** What is deleted without a name, and with one. */
const outcome = (objects, options = {}) => [[], ['hook']].map((names) => plan(objects, options, names).actions);

describe('a registration that its release has dropped', () => {
  it('is deleted unasked once its path is refused', () => {
    const { objects, releases } = dropped();
    expect(outcome(objects, { releases, probe: REFUSED })).toEqual([DELETES, DELETES]);
  });

  it('is deleted unasked once the backend has another CA, unless that may pass or someone wants it', () => {
    const { objects, releases, webhook, configuration } = dropped();
    const actions = () =>
      plan(objects, { releases, probe: failed('x509: certificate signed by unknown authority') }).actions;
    expect(actions()).toEqual(['restart-pods']);
    webhook.clientConfig.caBundle = liveWebhook().caBundle;
    expect(actions()).toEqual(DELETES);
    annotate(configuration, { 'helm.sh/resource-policy': 'keep' });
    expect(actions()).toEqual(['set-ca-bundle']);
    annotate(configuration, { 'helm.sh/resource-policy': '', 'cert-manager.io/inject-ca-from': 'hook/serving' });
    expect(actions()).toEqual([]);
  });

  it('needs its name if the Application does not list it as requiring pruning', () => {
    const { objects, configuration, backend } = liveWebhook();
    annotate(configuration, {
      'argocd.argoproj.io/tracking-id': `hook:admissionregistration.k8s.io/${configuration.kind}:hook/hook`,
    });
    const under = (more) =>
      plan(objects, { releases: [releaseOf(backend, { tool: 'argocd', ...more })], probe: REFUSED }).actions;
    const extraneous = revisionOf([configuration]).members.map(({ object }) => object);
    expect(under({ extraneous })).toEqual(DELETES);
    expect(under({ extraneous: [] })).toEqual([]);
    expect(under({ extraneous, policy: { syncOptions: ['Prune=confirm'] } })).toEqual([]);
  });

  it('is deleted unasked once its Service was dropped too, but not while the release holds that', () => {
    const { objects, releases, workload, configuration, service } = dropped();
    const left = without(objects, 'Service', 'EndpointSlice');
    const renamed = [releaseOf([workload], { earlier: revisionOf([configuration, service], 1) })];
    const neverHeld = [releaseOf([workload], { earlier: revisionOf([configuration], 1) })];
    expect(plan(left, { releases: neverHeld, probe: NO_SERVICE }).actions).toEqual([]);
    expect(plan(left, { releases: renamed, probe: NO_SERVICE }).actions).toEqual(DELETES);
    expect(plan(left, { releases, probe: NO_SERVICE }).actions).toEqual([]);
    expect(plan(without(left, 'Deployment', 'Pod'), { releases, probe: NO_SERVICE }).actions).toEqual([]);
  });

  it.each([
    ['no pod is ready', NO_ENDPOINTS],
    ['the call times out', failed('context deadline exceeded')],
    ['the backend is overloaded', failed('the server is currently unable to handle the request')],
    ['some pods still serve its path', { ...REFUSED, intermittent: true }],
    ['the backend wants credentials', failed('the server has asked for the client to provide credentials')],
    ['it answers', ANSWERED],
  ])('needs its name while %s', (_, probe) => {
    const { objects, releases } = dropped();
    expect(outcome(objects, { releases, probe })).toEqual([[], DELETES]);
  });

  it('leaves a passing outage its own cause', () => {
    const { objects, releases } = dropped();
    const { causes } = advice(without(objects, 'Pod', 'EndpointSlice'), { releases, probe: NO_ENDPOINTS });
    expect(causes).toEqual(['backend-unavailable: no-pods', 'orphaned-webhook: dropped']);
  });

  it('stays while its release is being upgraded, even by name', () => {
    const { objects } = dropped();
    expect(outcome(objects, { releases: [releaseOf([], { state: 'changing' })], probe: REFUSED })).toEqual([[], []]);
  });

  const lastApplied = {
    'f:metadata': { 'f:annotations': { 'f:kubectl.kubernetes.io/last-applied-configuration': {} } },
  };
  it.each([
    ['kept under Helm', { 'helm.sh/resource-policy': 'keep' }, []],
    ['kept under Argo CD', { 'argocd.argoproj.io/sync-options': 'Validate=false, Prune=false' }, []],
    ['kept under Flux', { 'kustomize.toolkit.fluxcd.io/prune': 'disabled' }, []],
    ['applied unchanged', {}, [{ manager: 'kubectl-client-side-apply', time: ago(0), fieldsV1: lastApplied }]],
    ['applied server-side', {}, [{ manager: 'Terraform', operation: 'Apply', time: ago(0) }]],
    ['ignored under Flux', { 'kustomize.toolkit.fluxcd.io/ssa': 'Ignore' }, []],
    ['applied server-side unchanged', {}, [{ manager: 'ci-pipeline', operation: 'Apply', fieldsV1: RULES }]],
    ['edited by another tool', {}, [{ manager: 'OpenAPI-Generator', time: ago(0), fieldsV1: RULES }]],
    ['edited', {}, [{ manager: 'kubectl-edit', time: ago(0), fieldsV1: RULES }]],
  ])('is wanted if it was %s since', (_, annotations, writes) => {
    const { objects, releases, configuration } = dropped(...writes);
    annotate(configuration, annotations);
    const unmaintained = writes.length === 0 ? ['orphaned-webhook: dropped'] : [];
    expect(advice(objects, { releases, probe: ANSWERED }).causes).toEqual(unmaintained);
    expect(outcome(without(objects, 'Pod', 'EndpointSlice'), { releases, probe: NO_ENDPOINTS })).toEqual([[], []]);
    expect(outcome(objects, { releases, probe: REFUSED })).toEqual([[], DELETES]);
  });

  const bundle = { 'f:webhooks': { 'k:{"name":"hook.example.com"}': { 'f:clientConfig': { 'f:caBundle': {} } } } };
  it.each([
    ['a label', { manager: 'kubectl-label', time: ago(0), fieldsV1: { 'f:metadata': { 'f:labels': { 'f:a': {} } } } }],
    ['a bundle that a Job patched in', { manager: 'kubectl-patch', time: ago(0), fieldsV1: bundle }],
    ['an edit before the upgrade', { manager: 'kubectl-edit', time: ago(DAY_MS - 1000), fieldsV1: RULES }],
    ['a write of this program', { manager: 'webhook-doctor', time: ago(0), fieldsV1: RULES }],
  ])('is not made wanted by %s', (_, write) => {
    const { objects, releases } = dropped(write);
    expect(plan(objects, { releases, probe: REFUSED }).actions).toEqual(DELETES);
  });
});

it('deletes one with older chart labels and a refused path, unless it was applied again after the upgrade', () => {
  const { objects, configuration, workload } = liveWebhook();
  labelWithChart(configuration, '1.0.0').metadata.creationTimestamp = ago(3 * DAY_MS);
  labelWithChart(workload, '2.0.0').metadata.managedFields = [{ manager: 'kubectl', time: ago(DAY_MS) }];
  const appliedAt = (time) => {
    configuration.metadata.managedFields = [{ manager: 'kubectl', operation: 'Apply', time }];
    return outcome(objects, { probe: REFUSED });
  };
  expect(appliedAt(ago(2 * DAY_MS))).toEqual([DELETES, DELETES]);
  expect(appliedAt(ago(0))).toEqual([[], DELETES]);
});

describe('a registration with neither a backend nor a record', () => {
  function leftover(age = DAY_MS) {
    const { configuration, namespace } = liveWebhook();
    configuration.metadata.creationTimestamp = ago(age);
    return [configuration, namespace];
  }
  const absent = { releases: [releaseOf([], { state: 'absent', current: undefined })] };

  it.each([
    ['is old', leftover(), {}],
    ['is new', leftover(0), {}],
    ['has lost its namespace', leftover().slice(0, 1), {}],
    ['has the ownership annotations of a release', [markForHelm(leftover()[0]), leftover()[1]], absent],
    ['may belong to a release that cannot be read', leftover(), { forbidden: ['Secret'] }],
  ])('is deleted only by name if it %s', (_, objects, options) => {
    expect(outcome(objects, options)).toEqual([[], DELETES]);
    expect(plan(objects, options, ['hook']).repairs[0].notes.join()).toContain('not proven unwanted');
    expect(plan(objects, options).remedies).toMatch(/^\$ webhook-doctor fix hook$/m);
    const { offered, remedies } = advice(objects, options);
    expect(offered).toEqual(['hook']);
    expect(remedies).not.toContain('Deliver');
  });

  it('is deleted unasked where the record says that the release was uninstalled', () => {
    const [configuration, namespace] = leftover();
    const releases = [releaseOf([configuration], { state: 'uninstalled' })];
    expect(plan([markForHelm(configuration), namespace], { releases }).actions).toEqual(DELETES);
  });

  it('stays even by name if its owner is unknown', () => {
    const [configuration, namespace] = leftover();
    const releases = [releaseOf([], { state: 'unknown', current: undefined })];
    expect(outcome([markForHelm(configuration), namespace], { releases })).toEqual([[], []]);
  });

  const other = (more = {}) => backendFixture({ name: 'policy', namespace: 'hook', ...more }).workload;
  const ownedBy = (kind) => [{ apiVersion: 'example.com/v1', kind, name: 'policy', controller: true }];
  const withOwner = (object, kind) => ({ ...object, metadata: { ...object.metadata, ownerReferences: ownedBy(kind) } });
  it.each([
    ['a Deployment of another name', other()],
    ['one scaled to zero', other({ replicas: 0 })],
    ["a custom controller's ReplicaSet", withOwner({ ...other({ replicas: 0 }), kind: 'ReplicaSet' }, 'Rollout')],
    ['a ReplicationController', { ...other(), apiVersion: 'v1', kind: 'ReplicationController' }],
    ["a custom controller's pod", withOwner(runningPod(other()), 'CloneSet')],
  ])('is no orphan beside %s', (_, workload) => {
    expect(advice([...leftover(), workload])).toMatchObject({
      causes: ['backend-unavailable: no-service'],
      offered: [],
    });
    expect(outcome([...leftover(), workload])).toEqual([[], []]);
  });

  it('is no orphan beside a workload that has a Service for its metrics alone', () => {
    const { workload, service } = backendFixture({ name: 'policy', namespace: 'hook' });
    workload.spec.template.spec.volumes = [];
    expect(advice([...leftover(), workload, service]).causes).toEqual(['orphaned-webhook: backend-gone']);
    service.spec.ports = [{ port: 8080 }];
    expect(advice([...leftover(), workload, service]).causes).toEqual(['backend-unavailable: no-service']);
  });

  const terminating = runningPod(other());
  terminating.metadata.deletionTimestamp = ago(0);
  it.each([
    [
      'a workload with no port and no Secret',
      workloadObject({ name: 'batch', namespace: 'hook', container: { ports: [] } }),
    ],
    ['a pod that is being deleted', terminating],
    ["a Job's pod", withOwner(runningPod(other()), 'Job')],
  ])('is one beside %s', (_, workload) => {
    expect(advice([...leftover(), workload]).causes).toEqual(['orphaned-webhook: backend-gone']);
  });
});
