import { describe, expect, it } from 'vitest';
import { webhookFixture, workloadObject } from '../../../test/support/cluster/fixtures.ts';
import { annotate, linted, manifestsOf, releaseOf, revisionOf } from '../../../test/support/releases.ts';
import { ANSWERED, DAY_MS, findingsOf, liveWebhook, snapshotOf } from '../../../test/support/snapshots.ts';
import { plan } from '../../commands/plan/plan.ts';
import { startFromFiles } from '../../commands/plan/start.ts';
import { refOf } from '../../model/objects.ts';
import { runRules } from '../run.ts';

const RULE = 'stale-after-upgrade';
const FROM_ENV = { container: { envFrom: [{ configMapRef: { name: 'settings' } }] } };
const mounted = (mount = {}) => ({
  container: { volumeMounts: [{ name: 'settings', mountPath: '/etc/app', ...mount }] },
  podSpec: { volumes: [{ name: 'settings', configMap: { name: 'settings' } }] },
});
const settings = (mode: string) => ({
  apiVersion: 'v1',
  kind: 'ConfigMap',
  metadata: { name: 'settings', namespace: 'hook' },
  data: { mode, size: '1' },
});
const app = (options) => workloadObject({ name: 'app', namespace: 'hook', ...options });
const job = (events: string, name = 'apply') =>
  annotate(
    { ...app(FROM_ENV), apiVersion: 'batch/v1', kind: 'Job', metadata: { name, namespace: 'hook' } },
    { 'helm.sh/hook': events },
  );

function withPodAnnotations(workload, annotations) {
  workload.spec.template.metadata.annotations = annotations;
  return workload;
}

describe('in a plan', () => {
  function causes(before, after = before, { tool = 'helm3', second }: any = {}) {
    const surroundings = { kubeVersion: '1.34', capturedAt: new Date().toISOString() };
    const start = startFromFiles(tool, { manifests: manifestsOf([settings('old'), ...before]) }, false, surroundings);
    const { findings } = plan(start, { manifests: manifestsOf([settings('new'), ...after]), second });
    return findings.filter(({ rule }) => rule === RULE).map(({ cause }) => cause);
  }
  const fromKey = (key) => ({
    container: { env: [{ name: 'A', valueFrom: { configMapKeyRef: { name: 'settings', key } } }] },
  });

  it.each([
    ['variables', [app(FROM_ENV)], ['stale-pods']],
    ['the changed key', [app(fromKey('mode'))], ['stale-pods']],
    ['another key', [app(fromKey('size'))], []],
    ['a subPath', [app(mounted({ subPath: 'mode' }))], ['stale-pods']],
    ['a volume', [app(mounted())], []],
    ["a backend's volume", webhookFixture({ name: 'hook', ...mounted() }).objects, ['mounted-settings']],
    ['a reloader', [annotate(app(FROM_ENV), { 'reloader.stakater.com/auto': 'true' })], []],
    ['a reloader on the pods', [withPodAnnotations(app(FROM_ENV), { 'reloader.stakater.com/auto': 'true' })], []],
    ['an install hook', [job('post-install')], ['hook-not-rerun']],
    ['a hook that reruns', [job('post-install,post-upgrade')], []],
    ['an install hook with a twin', [job('post-install'), job('post-upgrade', 'reapply')], []],
  ])('judges settings that are read through %s', (_, objects, expected) => {
    expect(causes(objects)).toEqual(expected);
  });

  it('is silent where the pods roll, the value is random, or the tool reruns every hook', () => {
    const rolled = app({ container: { ...FROM_ENV.container, image: 'app:2' } });
    expect(causes([app(FROM_ENV)], [rolled])).toEqual([]);
    expect(causes([app(FROM_ENV)], undefined, { second: manifestsOf([settings('random')]) })).toEqual([]);
    expect(causes([job('post-install')], undefined, { tool: 'argocd' })).toEqual([]);
  });

  it('finds a changed configuration that is an install hook', () => {
    const hooked = (timeoutSeconds) => [
      annotate(webhookFixture({ name: 'hook', webhook: { timeoutSeconds } }).configuration, {
        'helm.sh/hook': 'post-install',
      }),
    ];
    expect(causes(hooked(5), hooked(8))).toEqual(['hook-not-rerun']);
    expect(causes(hooked(5), hooked(5))).toEqual([]);
  });
});

it('lint warns of an install hook, and advises a checksum for a backend', () => {
  const { objects, workload } = webhookFixture({ name: 'hook', ...FROM_ENV });
  const found = () =>
    linted(RULE, [...objects, settings('old'), job('post-install')]).findings.map(
      ({ severity, cause }) => `${severity} ${cause}`,
    );
  expect(found()).toEqual(['warning hook-not-rerun', 'info no-checksum']);
  annotate(workload.spec.template, { 'checksum/settings': 'abc' });
  expect(found()).toEqual(['warning hook-not-rerun']);
});

describe('on a cluster', () => {
  const { objects, workload } = liveWebhook(FROM_ENV);
  objects.push(settings('new'));
  const changed = (agoMs: number) => [
    releaseOf([], {
      current: { ...revisionOf(objects), deployedAt: new Date(Date.now() - agoMs).toISOString() },
      stranded: [{ reader: refOf(workload), reads: 'at-start', settings: [refOf(settings('new'))] }],
    }),
  ];

  it('needs a pod that is older than the change', () => {
    expect(findingsOf(objects, { releases: changed(1000), probe: ANSWERED })).toMatchObject([
      { rule: RULE, cause: 'stale-pods', active: true },
    ]);
    expect(findingsOf(objects, { releases: changed(2 * DAY_MS), probe: ANSWERED })).toEqual([]);
  });

  it.each([
    ['2026-01-01T10:00:13Z', 1],
    ['2026-01-01T10:00:14Z', 0],
  ])('takes a start at %s, in whole seconds, for %i stale pods', (startedAt, stale) => {
    const started = structuredClone(objects);
    for (const pod of started.filter(({ kind }) => kind === 'Pod'))
      pod.status.containerStatuses = [{ name: 'hook', ready: true, state: { running: { startedAt } } }];
    const releases = changed(0);
    releases[0].current.deployedAt = '2026-01-01T11:00:14.160652664+01:00';
    expect(findingsOf(started, { releases, probe: ANSWERED })).toHaveLength(stale);
  });

  it.each([
    ['before both times', '09:59:00', 1, 0],
    ["between Helm's time and that of the record's copy", '10:05:00', 0, 1],
    ['in the second of the copy', '10:10:00', 0, 0],
  ])('judges a pod that started %s', (_, time, stale, doubts) => {
    const started = structuredClone(objects);
    for (const pod of started.filter(({ kind }) => kind === 'Pod')) pod.status.startTime = `2026-01-01T${time}Z`;
    const releases = changed(0);
    Object.assign(releases[0].current, { deployedAt: '2026-01-01T10:00:00.5Z', storedAt: '2026-01-01T10:10:00Z' });
    const { findings, unknown } = runRules(snapshotOf(started, { releases, probe: ANSWERED }));
    expect(findings.filter(({ rule }) => rule === RULE)).toHaveLength(stale);
    expect(unknown.filter(({ why }) => why.includes("Helm's clock"))).toHaveLength(doubts);
  });

  it('is unknown without the pods', () => {
    const { unknown } = runRules(snapshotOf(objects, { releases: changed(1000), probe: ANSWERED, forbidden: ['Pod'] }));
    expect(unknown).toContainEqual(
      expect.objectContaining({ what: expect.stringContaining('ConfigMap hook/settings') }),
    );
  });
});
