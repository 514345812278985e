import { expect, it } from 'vitest';
import { conversionFixture, rule, webhookFixture } from '../../../test/support/cluster/fixtures.ts';
import { annotated, asHook, configMap, job, linted, planned, verdicts } from '../../../test/support/delivering.ts';
import { withRemedyText } from '../../../test/support/snapshots.ts';

const RACE = ['warning startup-race'];
const custom = (kind: string, name = 'z') => ({
  apiVersion: 'example.com/v1',
  kind,
  metadata: { name, namespace: 'hook' },
});
const guarding = (operations = ['CREATE'], webhook = {}) =>
  webhookFixture({ name: 'hook', type: 'mutating', rules: [rule(['*'], operations, ['example.com'])], webhook });
const hook = guarding();

it.each([
  ['helm3', custom('Issuer'), []],
  ['helm3', custom('Provisioner'), RACE],
  ['helm4', custom('Issuer'), RACE],
  ['flux-helm', custom('Issuer'), RACE],
  ['argocd', custom('Provisioner', 'a'), []],
  ['argocd', custom('Issuer', 'z'), RACE],
  ['argocd', annotated(custom('Issuer'), { 'argocd.argoproj.io/sync-wave': '1' }), []],
  ['flux-kustomize', custom('Provisioner'), []],
  ['kubectl', custom('Issuer'), RACE],
  ['helm4', asHook(custom('Issuer'), 'post-install'), RACE],
  ['flux-helm', asHook(custom('Issuer'), 'post-install'), []],
  ['helm4', asHook(custom('Issuer'), 'pre-install'), []],
] as const)('case %# follows the order of %s', (tool, object, expected) => {
  expect(verdicts(linted(tool, [...hook.objects, object]))).toEqual(expected);
});

it('is silent when it fails open, exempts the object, has its backend elsewhere, or a Job may wait for it', () => {
  const exempting = { objectSelector: { matchLabels: { checked: 'yes' } } };
  for (const chart of [
    [...guarding(['CREATE'], { failurePolicy: 'Ignore' }).objects, custom('Issuer')],
    [...guarding(['CREATE'], exempting).objects, custom('Issuer')],
    [hook.configuration, custom('Issuer')],
    [...hook.objects, asHook(job('wait'), 'post-install'), asHook(custom('Issuer'), 'post-install', undefined, 1)],
  ]) {
    expect(verdicts(linted('helm4', chart))).toEqual([]);
  }
});

it('is an error where the webhook keeps its own backend from being applied', () => {
  const { backend, configuration } = webhookFixture({
    name: 'hook',
    rules: [rule(['deployments'], ['CREATE'], ['apps'])],
  });
  expect(linted('kubectl', [configuration, ...backend]).findings).toMatchObject([
    { rule: 'startup-race', severity: 'error', cause: 'unborn' },
  ]);
  expect(verdicts(linted('kubectl', [...backend, configuration]))).toEqual([]);
});

it('sees Helm 3 remove the backend before an object that needs it', () => {
  const chart = [...guarding(['DELETE']).objects.slice(1), custom('Issuer')];
  expect(linted('helm3', chart).findings).toMatchObject([{ rule: 'startup-race', cause: 'removed' }]);
  expect(verdicts(linted('helm4', chart))).toEqual([]);
});

it('covers a conversion webhook', () => {
  const { objects, sample } = conversionFixture({ name: 'hook' });
  expect(verdicts(linted('helm3', [...objects, sample]))).toEqual(RACE);
  expect(verdicts(linted('helm3', [...objects, { ...sample, apiVersion: 'hook.example.com/v1' }]))).toEqual([]);
});

it('on upgrade minds only a path that the running image may lack', () => {
  const newer = structuredClone(hook.backend);
  newer[2]!.spec.template.spec.containers[0].image = 'registry.example/hook:2.0.0';
  const next = [...newer, hook.configuration, custom('Issuer')];
  expect(verdicts(planned('helm4', hook.objects, next))).toEqual([]);
  expect(planned('helm4', hook.backend, next).findings).toMatchObject([{ rule: 'startup-race', cause: 'outdated' }]);
});

it('is an error under a Flux Kustomization, whose dry run needs a converter that is not applied yet', () => {
  const { objects, sample } = conversionFixture({ name: 'hook' });
  expect(linted('flux-kustomize', [...objects, sample]).findings.map(withRemedyText)).toMatchObject([
    { rule: 'startup-race', severity: 'error', cause: 'unborn', remedy: expect.stringContaining('dependsOn') },
  ]);
  expect(verdicts(planned('flux-kustomize', objects, [...objects, sample]))).toEqual([]);
});

it.each(['argocd', 'kubectl'] as const)('under %s is an error only if the backend is held up too', (tool) => {
  const severities = (options: object, map: any) => {
    const { backend, configuration } = webhookFixture({ name: 'hook', rules: [rule(['configmaps'])], ...options });
    const early = annotated(configuration, { 'argocd.argoproj.io/sync-wave': '-2' });
    const findings = linted(tool, [early, map, ...backend]).findings;
    return findings.filter(({ rule }) => rule === 'startup-race').map(({ severity }) => severity);
  };
  const map = configMap('settings');
  expect(severities({}, map)).toEqual(['warning']);
  expect(severities({ container: { envFrom: [{ configMapRef: { name: 'settings' } }] } }, map)).toEqual(['error']);
  const inEarlierWave = annotated(map, { 'argocd.argoproj.io/sync-wave': '-1' });
  expect(severities({}, inEarlierWave)).toEqual([tool === 'argocd' ? 'error' : 'warning']);
});

it('is no error under a Flux Kustomization while the old pods can answer its dry run', () => {
  const { objects } = hook;
  const deployment = objects.find(({ kind }) => kind === 'Deployment');
  const recreated = (name: string, image: string) => {
    const copy: any = structuredClone(deployment);
    copy.metadata.name = name;
    copy.spec.strategy = { type: 'Recreate' };
    copy.spec.template.spec.containers[0].image = image;
    return copy;
  };
  const rest = objects.filter((object) => object !== deployment);
  const before = [...rest, recreated('hook', 'hook:1')];
  const next = [...rest, recreated('hook', 'hook:2'), recreated('canary', 'hook:2'), custom('Issuer')];
  expect(verdicts(planned('flux-kustomize', before, next))).toEqual(RACE);
});

it('is no error where the refused write only updates what the backend needs', () => {
  const { backend, configuration } = webhookFixture({
    name: 'hook',
    rules: [rule(['configmaps'], ['CREATE', 'UPDATE'])],
    container: { envFrom: [{ configMapRef: { name: 'settings' } }] },
  });
  const map = configMap('settings');
  const next = [configuration, annotated(map, { team: 'platform' }), ...backend];
  expect(verdicts(planned('kubectl', [map], next))).toEqual(RACE);
});

const rollingUpdate = (maxUnavailable: unknown, maxSurge: unknown) => ({ rollingUpdate: { maxUnavailable, maxSurge } });

it.each([
  ['Deployment', { replicas: 1, strategy: rollingUpdate(1, 1) }, RACE],
  ['Deployment', { replicas: 1, strategy: rollingUpdate('25%', 0) }, RACE],
  ['Deployment', { replicas: 3, strategy: rollingUpdate('100%', 1) }, RACE],
  ['Deployment', { replicas: 1 }, []],
  ['Deployment', { replicas: 2, strategy: rollingUpdate(1, 0) }, []],
  ['Deployment', { replicas: 1, strategy: rollingUpdate(1, 1), paused: true }, []],
  ['StatefulSet', { replicas: 1 }, RACE],
  ['StatefulSet', { replicas: 2 }, []],
  ['StatefulSet', { replicas: 1, updateStrategy: { type: 'OnDelete' } }, []],
  ['DaemonSet', {}, []],
  ['DaemonSet', { updateStrategy: rollingUpdate('100%', 0) }, RACE],
])('minds a rollout that may stop the last pod: %s %j', (kind, spec, expected) => {
  expect(verdicts(planned('helm4', release(kind, spec, 1), [...release(kind, spec, 2), custom('Issuer')]))).toEqual(
    expected,
  );
});

function release(kind: string, spec: object, version: number) {
  return hook.objects.map((object: any) => {
    if (object.kind !== 'Deployment') return object;
    const copy = structuredClone({ ...object, kind, spec: { ...object.spec, ...spec } });
    copy.spec.template.spec.containers[0].image = `hook:${version}`;
    return copy;
  });
}

it('counts the pods that an autoscaler keeps', () => {
  const scaler = {
    apiVersion: 'autoscaling/v2',
    kind: 'HorizontalPodAutoscaler',
    metadata: { name: 'hook', namespace: 'hook' },
    spec: { minReplicas: 2, scaleTargetRef: { kind: 'Deployment', name: 'hook' } },
  };
  const scaled = (version: number) => [...release('Deployment', { strategy: rollingUpdate(1, 1) }, version), scaler];
  expect(verdicts(planned('helm4', scaled(1), [...scaled(2), custom('Issuer')]))).toEqual([]);
});

it('takes a path for served although its webhook failed open', () => {
  const open: any = structuredClone(hook.configuration);
  open.webhooks[0].failurePolicy = 'Ignore';
  const next = [...release('Deployment', {}, 2), custom('Issuer')];
  expect(verdicts(planned('helm4', [...hook.backend, open], next))).toEqual([]);
});
