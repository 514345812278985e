import { describe, expect, it } from 'vitest';
import {
  apiServiceFixture,
  conversionFixture,
  namespaceObject,
  workloadObject,
} from '../../../test/support/cluster/fixtures.ts';
import { annotate, labelWithChart, markForHelm, releaseOf, revisionOf } from '../../../test/support/releases.ts';
import { ANSWERED, DAY_MS, failed, findingsOf, liveWebhook, snapshotOf } from '../../../test/support/snapshots.ts';
import { judgeOrphan } from '../../analysis/orphans/verdict.ts';
import { calloutsOf } from '../../model/callout.ts';
import { runRules } from '../run.ts';

const REFUSED = failed('the server rejected our request for an unknown reason');
const ARGO = { tool: 'argocd', namespace: 'argocd', policy: { automated: true, selfHeal: true, prune: true } } as const;
const TRACKING = {
  'argocd.argoproj.io/tracking-id': 'hook:admissionregistration.k8s.io/ValidatingWebhookConfiguration:hook/hook',
};

const causes = (objects, options = {}) => findingsOf(objects, options).map(({ rule, cause }) => `${rule}: ${cause}`);
const orphans = (objects, options = {}) => causes(objects, options).filter((cause) => cause.startsWith('orphaned'));

function aged(object, ms = DAY_MS) {
  object.metadata.creationTimestamp = new Date(Date.now() - ms).toISOString();
  return object;
}

function writtenBy(configuration, manager, fields, time = new Date().toISOString()) {
  const fieldsV1 = {
    'f:webhooks': { 'k:{"name":"hook.example.com"}': Object.fromEntries(fields.map((field) => [`f:${field}`, {}])) },
  };
  configuration.metadata.managedFields = [{ manager, time, fieldsV1 }];
}

describe('without a backend', () => {
  it.each([
    ['an admission webhook', liveWebhook().configuration],
    ['a conversion webhook', conversionFixture({ name: 'hook' }).crd],
    ['an APIService', apiServiceFixture({ name: 'hook' }).apiService],
  ])('%s whose namespace is gone is one at any age, and nothing else', (_, registration) => {
    expect(findingsOf([aged(registration, 0)])).toMatchObject([
      { rule: 'orphaned-webhook', cause: 'backend-gone', severity: 'error', active: true },
    ]);
  });

  it('never advises deleting a CRD', () => {
    const [{ remedy }] = findingsOf([conversionFixture({ name: 'hook' }).crd]);
    expect(remedy).not.toMatch(/^\$ .*(delete|fix)/m);
  });

  it('needs age while its namespace exists', () => {
    const { configuration, namespace } = liveWebhook();
    expect(causes([namespace, aged(configuration, 60_000)])).toEqual(['backend-unavailable: no-service']);
    expect(causes([namespace, aged(configuration)])).toEqual(['orphaned-webhook: backend-gone']);
  });

  it('counts a Service without any workload as gone', () => {
    const { configuration, namespace, service } = liveWebhook();
    expect(causes([namespace, service, aged(configuration)])).toEqual(['orphaned-webhook: backend-gone']);
    expect(orphans([namespace, service, configuration, workloadObject({ name: 'other', namespace: 'hook' })])).toEqual(
      [],
    );
  });

  it('is none while its workload is there, even at zero', () => {
    const { configuration, namespace, service, workload } = liveWebhook({ replicas: 0 });
    expect(orphans([namespace, aged(configuration), workload])).toEqual([]);
    expect(orphans([namespace, markForHelm(configuration), workload, service], { releases: [releaseOf([])] })).toEqual(
      [],
    );
  });

  it('is none while a release beside it is being installed, or another object owns it', () => {
    const { configuration, namespace } = liveWebhook();
    expect(orphans([namespace, aged(configuration)], { releases: [releaseOf([], { state: 'changing' })] })).toEqual([]);
    configuration.metadata.ownerReferences = [{ apiVersion: 'example.com/v1', kind: 'Mesh', name: 'default' }];
    expect(orphans([configuration])).toEqual([]);
  });

  it('is none while the operator that registered it runs elsewhere', () => {
    const { configuration } = liveWebhook();
    writtenBy(configuration, 'mesh-operator', ['name']);
    const operator = (readyReplicas) => ({ ...workloadObject({ name: 'mesh-operator' }), status: { readyReplicas } });
    expect(orphans([configuration, operator(1)])).toEqual([]);
    expect(orphans([configuration, operator(0)])).toHaveLength(1);
  });

  it('is none while that operator runs, even if it copied the marks of its release', () => {
    const { configuration, namespace } = liveWebhook();
    writtenBy(markForHelm(configuration), 'mesh-operator', ['name']);
    const operator = { ...workloadObject({ name: 'mesh-operator' }), status: { readyReplicas: 1 } };
    expect(orphans([namespace, configuration, operator], { releases: [releaseOf([operator])] })).toEqual([]);
  });

  it.each([
    ['is told the name of the Service', { container: { args: ['--service-name=hook'] } }],
    ['has a webhook port', { container: { ports: [{ name: 'webhook-server', containerPort: 9443 }] } }],
    ['mounts a webhook certificate', { podSpec: { volumes: [{ name: 'a', secret: { secretName: 'webhook-cert' } }] } }],
  ])('is none if only the Service is gone, and a workload of another name %s', (_, shape) => {
    const { configuration, namespace } = liveWebhook();
    const manager = workloadObject({ name: 'controller-manager', namespace: 'hook', ...shape });
    expect(causes([namespace, aged(configuration), manager])).toEqual(['backend-unavailable: no-service']);
  });

  it('is one beside the server of another webhook', () => {
    const { configuration, namespace } = liveWebhook();
    const other = liveWebhook({ name: 'other', namespace: 'hook' });
    other.workload.spec.template.spec.containers[0].ports.push({ name: 'webhook', containerPort: 9443 });
    const objects = [namespace, aged(configuration), other.configuration, other.service, other.workload];
    expect(orphans(objects)).toEqual(['orphaned-webhook: backend-gone']);
  });

  it("needs no age for Helm's post-install hook", () => {
    const { configuration, namespace } = liveWebhook();
    writtenBy(aged(configuration, 0), 'helm', ['name']);
    expect(orphans([namespace, annotate(configuration, { 'helm.sh/hook': 'post-install' })])).toHaveLength(1);
    expect(orphans([namespace, annotate(configuration, { 'helm.sh/hook': 'pre-install' })])).toEqual([]);
  });

  it('is none while its release holds it', () => {
    const { configuration, namespace } = liveWebhook();
    const releases = [releaseOf([configuration])];
    expect(causes([namespace, aged(markForHelm(configuration))], { releases })).toEqual([
      'backend-unavailable: no-service',
    ]);
  });

  it('leaves a CRD that names the wrong namespace to be repointed', () => {
    const { crd } = conversionFixture({ name: 'hook' });
    const { backend } = conversionFixture({ name: 'hook', namespace: 'actual' });
    expect(orphans([crd, ...backend], { releases: [releaseOf([crd, ...backend])] })).toEqual([]);
  });

  it.each(['Service', 'Deployment'])('is none where no %s could be read', (kind) => {
    const { configuration, namespace } = liveWebhook();
    expect(orphans([namespace, aged(configuration)], { forbidden: [kind] })).toEqual([]);
  });

  it('is not proven where a Helm install could go unseen', () => {
    const snapshot = snapshotOf([namespaceObject('hook'), aged(liveWebhook().configuration)], {
      forbidden: ['Secret'],
    });
    expect(judgeOrphan(snapshot, calloutsOf(snapshot)[0])).toMatchObject({
      cause: 'backend-gone',
      doubts: [expect.any(String), expect.stringContaining('Helm releases')],
    });
  });

  it('is unknown where its owner could not be read, unless that went with the namespace', () => {
    const { configuration, namespace } = liveWebhook();
    const releases = [releaseOf([], { state: 'unknown', detail: 'forbidden', current: undefined })];
    const { findings, unknown } = runRules(snapshotOf([namespace, aged(markForHelm(configuration))], { releases }));
    expect(findings.map(({ rule }) => rule)).not.toContain('orphaned-webhook');
    expect(unknown).toContainEqual({ what: expect.stringContaining('Helm release hook/hook'), why: 'forbidden' });
    expect(causes([configuration], { releases })).toEqual(['orphaned-webhook: uninstalled']);
  });
});

describe('with a healthy backend', () => {
  it('is a warning while it answers, and an error once it is refused', () => {
    const { objects, configuration, backend } = liveWebhook();
    markForHelm(configuration);
    const releases = [releaseOf(backend, { earlier: revisionOf([configuration], 1) })];
    const found = { rule: 'orphaned-webhook', cause: 'dropped', owner: { tool: 'helm', name: 'hook' } };
    expect(findingsOf(objects, { releases, probe: ANSWERED })).toMatchObject([
      { ...found, severity: 'warning', active: false },
    ]);
    expect(findingsOf(objects, { releases, probe: REFUSED })).toMatchObject([
      { ...found, severity: 'error', active: true },
    ]);
  });

  it.each([
    [
      'an owner reference to Namespace',
      { ownerReferences: [{ apiVersion: 'v1', kind: 'Namespace', name: 'hook' }] },
      {},
    ],
    ['Prune=false', { annotations: { 'argocd.argoproj.io/sync-options': 'Prune=false' } }, {}],
    ['it is a hook', { annotations: { 'argocd.argoproj.io/hook': 'PostSync' } }, {}],
    [
      'pruning is off',
      { annotations: { 'argocd.argoproj.io/sync-options': 'Delete=false' } },
      { policy: { ...ARGO.policy, prune: false } },
    ],
    ['pruning is off', {}, { policy: { ...ARGO.policy, prune: false } }],
  ])('says why it stayed under Argo CD: %s', (reason, metadata, release) => {
    const { objects, configuration, backend } = liveWebhook();
    Object.assign(configuration.metadata, metadata);
    annotate(configuration, TRACKING);
    const [{ evidence }] = findingsOf(objects, {
      releases: [releaseOf(backend, { ...ARGO, ...release })],
      probe: ANSWERED,
    });
    expect(evidence).toContainEqual(expect.stringContaining(reason));
  });

  it('does not say that pruning is off where the policy is not known', () => {
    const { objects, configuration, backend } = liveWebhook();
    annotate(configuration, TRACKING);
    const releases = [releaseOf(backend, { ...ARGO, policy: undefined })];
    const [{ evidence }] = findingsOf(objects, { releases, probe: ANSWERED });
    expect(evidence.join()).not.toContain('it stayed because');
  });

  it.each([
    ['is being upgraded', { state: 'changing' }],
    ['failed to upgrade', { state: 'failed' }],
    ['has not applied its new workload', { awaitsSync: true }],
    ['has no record, while the backend runs on', { state: 'absent', current: undefined }],
  ] as const)('is none if its release %s', (_, release) => {
    const { objects, configuration } = liveWebhook();
    markForHelm(configuration);
    expect(causes(objects, { releases: [releaseOf([], release)], probe: ANSWERED })).toEqual([]);
  });

  it('is none if another tool has taken it over', () => {
    const { objects, configuration } = liveWebhook();
    annotate(markForHelm(configuration), TRACKING);
    expect(causes(objects, { releases: [releaseOf([]), releaseOf([configuration], ARGO)], probe: ANSWERED })).toEqual(
      [],
    );
  });

  it.each([[['name', 'rules']], [['rules']]])('is none if the running controller writes its %s', (fields) => {
    const { objects, configuration } = liveWebhook();
    writtenBy(markForHelm(configuration), 'hook-controller', fields);
    const current = { ...revisionOf([]), deployedAt: new Date(Date.now() - DAY_MS).toISOString() };
    expect(causes(objects, { releases: [releaseOf([], { current })], probe: ANSWERED })).toEqual([]);
  });

  it.each([
    ['10:00:13', ['orphaned-webhook: dropped']],
    ['10:00:14', []],
  ])("takes a controller's write at %s, in whole seconds, for %j", (time, expected) => {
    const { objects, configuration } = liveWebhook();
    writtenBy(markForHelm(configuration), 'hook-controller', ['rules']);
    for (const write of configuration.metadata.managedFields) write.time = `2026-01-01T${time}Z`;
    const current = { ...revisionOf([]), deployedAt: '2026-01-01T10:00:14.160652664Z' };
    expect(causes(objects, { releases: [releaseOf([], { current })], probe: ANSWERED })).toEqual(expected);
  });

  it('goes by the instance label only for an Application that tracks by it', () => {
    const { objects, configuration, workload } = liveWebhook();
    configuration.metadata.labels = { 'app.kubernetes.io/instance': 'hook' };
    const options = { releases: [releaseOf([workload], ARGO)], probe: ANSWERED };
    expect(causes(objects, options)).toEqual(['orphaned-webhook: dropped']);
    annotate(workload, { 'argocd.argoproj.io/tracking-id': 'hook:apps/Deployment:hook/hook' });
    expect(causes(objects, options)).toEqual([]);
  });

  it.each([
    ['a Helm release', {}, { 'helm.sh/hook': 'post-install' }],
    ['an Application', ARGO, {}],
  ])('does not go by the instance label for %s that delivers elsewhere', (_, tool, annotations) => {
    const { objects, configuration, workload } = liveWebhook();
    annotate(configuration, annotations).metadata.labels = { 'app.kubernetes.io/instance': 'hook' };
    const beside = (member) => ({ releases: [releaseOf([member], { namespace: 'far', ...tool })], probe: ANSWERED });
    expect(causes(objects, beside(workloadObject({ name: 'hook', namespace: 'far' })))).toEqual([]);
    expect(causes(objects, beside(workload))).toEqual(['orphaned-webhook: dropped']);
  });

  it('is not proven by marks alone on an object that is younger than the revision', () => {
    const { objects, configuration, backend } = liveWebhook();
    const current = { ...revisionOf(backend), deployedAt: new Date(Date.now() - DAY_MS).toISOString() };
    const judged = (age, earlier) => {
      aged(markForHelm(configuration), age);
      const releases = [releaseOf([], { current, earlier })];
      const snapshot = snapshotOf(objects, { releases, probe: failed('connection refused') });
      return judgeOrphan(snapshot, calloutsOf(snapshot)[0]);
    };
    expect(judged(0, undefined)).toMatchObject({ cause: 'dropped', doubts: [expect.stringContaining('a copy')] });
    expect(judged(0, revisionOf([configuration], 1))).toMatchObject({ doubts: [] });
    expect(judged(2 * DAY_MS, undefined)).toMatchObject({ doubts: [] });
  });

  it.each([
    ['10:00:13', true],
    ['10:00:14', false],
  ])('takes a creation at %s, in whole seconds, for proven: %s', (time, proven) => {
    const { objects, configuration, backend } = liveWebhook();
    markForHelm(configuration).metadata.creationTimestamp = `2026-01-01T${time}Z`;
    const current = { ...revisionOf(backend), deployedAt: '2026-01-01T10:00:14.160652664Z' };
    const snapshot = snapshotOf(objects, {
      releases: [releaseOf([], { current })],
      probe: failed('connection refused'),
    });
    expect(judgeOrphan(snapshot, calloutsOf(snapshot)[0]).doubts).toHaveLength(proven ? 0 : 1);
  });

  it('is none if a Kustomization failed before it could list it', () => {
    const { objects, configuration, backend } = liveWebhook();
    const marks = { 'kustomize.toolkit.fluxcd.io/name': 'hook', 'kustomize.toolkit.fluxcd.io/namespace': 'hook' };
    configuration.metadata.labels = marks;
    const under = (state) => ({ releases: [releaseOf(backend, { tool: 'flux-kustomize', state })], probe: REFUSED });
    expect(orphans(objects, under('failed'))).toEqual([]);
    expect(orphans(objects, under('deployed'))).toEqual(['orphaned-webhook: dropped']);
  });

  it('takes older labels and a refused path together as proof, unless a release holds it', () => {
    const { objects, configuration, workload } = liveWebhook();
    labelWithChart(configuration, '0.9.0');
    labelWithChart(workload, '0.10.0', '1.0.0');
    expect(causes(objects, { probe: REFUSED })).toEqual(['orphaned-webhook: outdated']);
    expect(orphans(objects, { probe: ANSWERED })).toEqual([]);
    expect(causes(objects, { probe: REFUSED, releases: [releaseOf([configuration])] })).toEqual([
      'version-skew: configuration',
    ]);
  });
});

describe('that only the record of a Helm release holds, after Argo CD took over its backend', () => {
  function staged() {
    const hook = liveWebhook();
    markForHelm(hook.configuration);
    const current = { ...revisionOf(hook.objects), deployedAt: new Date(Date.now() - DAY_MS).toISOString() };
    const judged = (probe, more = {}, held = hook.backend) => {
      const releases = [releaseOf([], { current }), releaseOf(held, { ...ARGO, ...more })];
      const snapshot = snapshotOf(hook.objects, { releases, probe });
      return judgeOrphan(snapshot, calloutsOf(snapshot)[0]);
    };
    return { ...hook, judged };
  }
  const SUSPECT = { cause: 'superseded', mayBeOwned: true, release: { tool: 'argocd' } };

  it('is suspect if the Application once tracked it', () => {
    const { configuration, objects, backend, judged } = staged();
    annotate(configuration, TRACKING);
    expect(judged(ANSWERED)).toMatchObject(SUSPECT);
    const releases = [releaseOf(objects), releaseOf(backend, ARGO)];
    const [{ remedy, severity }] = findingsOf(objects, { releases, probe: ANSWERED });
    expect([severity, remedy]).toEqual(['warning', expect.stringMatching(/^Make sure by hand/)]);
  });

  it('otherwise needs a refused path, as the two may share the work', () => {
    const { judged } = staged();
    expect(judged(ANSWERED)).toBeUndefined();
    expect(judged(REFUSED)).toMatchObject(SUSPECT);
  });

  it('is none while the Application holds it, is not settled, or has taken nothing over', () => {
    const { configuration, objects, judged } = staged();
    annotate(configuration, TRACKING);
    expect(judged(REFUSED, {}, objects)).toBeUndefined();
    expect(judged(REFUSED, {}, [])).toBeUndefined();
    for (const more of [{ state: 'changing' }, { state: 'failed' }, { awaitsSync: true }])
      expect(judged(REFUSED, more)).toBeUndefined();
  });

  it('is none if Helm has run since', () => {
    const { configuration, workload, judged } = staged();
    annotate(configuration, TRACKING);
    const time = new Date(Date.now() - 2 * DAY_MS).toISOString();
    workload.metadata.managedFields = [{ manager: 'argocd-controller', time }];
    expect(judged(REFUSED)).toBeUndefined();
  });
});
