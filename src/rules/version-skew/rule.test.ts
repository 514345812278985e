import { expect, it } from 'vitest';
import { conversionFixture, rule, webhookFixture, workloadObject } from '../../../test/support/cluster/fixtures.ts';
import { labelWithChart, linted, manifestsOf, markForHelm, releaseOf } from '../../../test/support/releases.ts';
import { ANSWERED, failed, findingsOf, liveWebhook } from '../../../test/support/snapshots.ts';
import { plan } from '../../commands/plan/plan.ts';
import { startFromFiles } from '../../commands/plan/start.ts';

const DIGEST = `@sha256:${'a'.repeat(64)}`;

function running(image, appVersion, build: any = webhookFixture) {
  const fixture = build({ name: 'hook', container: { image } });
  labelWithChart(fixture.workload, '7.0.0', appVersion);
  return fixture;
}

const causes = (objects, render?) =>
  linted('version-skew', objects, 'helm3', render).findings.map(({ cause }) => cause);

it.each([
  ['hook:v0.27.2', '0.27.5', ['image-tag']],
  ['hook:1.9.0', '2.0.0', ['image-tag']],
  [`registry.example:5000/hook:v0.27.2${DIGEST}`, '0.27.5', ['image-digest']],
  [`hook:v0.27.5${DIGEST}`, '0.27.5', []],
  [`registry.example:5000/hook${DIGEST}`, '0.27.5', []],
  ['hook:1.2.3-alpine', 'v1.2.3', []],
  ['hook:1.2', '1.2.3', []],
  ['hook:latest', '1.2.3', []],
  ['hook:v0.93.1', '88.5.3', []],
])('judges %s under app version %s', (image, appVersion, expected) => {
  expect(causes(running(image, appVersion).objects)).toEqual(expected);
});

it('warns about the workload, and explains the digest', () => {
  const { findings } = linted('version-skew', running(`hook:1.2.0${DIGEST}`, '1.2.3').objects);
  expect(findings).toMatchObject([
    { severity: 'warning', object: { kind: 'Deployment' }, message: expect.stringContaining('overrides the tag') },
  ]);
});

it("is silent where the app version is another program's", () => {
  const server = workloadObject({ name: 'server', namespace: 'hook', container: { image: 'server:1.20.0' } });
  expect(causes([...running('injector:1.7.6', '1.20.0').objects, server])).toEqual([]);
});

it("falls back on the chart's app version only where it is near", () => {
  const { objects } = webhookFixture({ name: 'hook' });
  expect(causes(objects, { charts: [{ name: 'hook', appVersion: '1.1.0' }] })).toEqual(['image-tag']);
  expect(causes(objects, { charts: [{ name: 'hook', appVersion: '1.20.0' }] })).toEqual([]);
});

it('is the one cause of a refused path', () => {
  const { objects } = running('hook:1.1.0', '1.2.0', liveWebhook);
  const probe = failed('the server could not find the requested resource');
  expect(findingsOf(objects, { probe })).toMatchObject([
    { rule: 'version-skew', severity: 'error', active: true, blocks: [expect.any(String)] },
  ]);
  expect(findingsOf(objects, { probe: ANSWERED })).toMatchObject([{ rule: 'version-skew', severity: 'warning' }]);
});

it('does not take the blame for a network fault', () => {
  const findings = findingsOf(running('hook:1.1.0', '1.2.0', liveWebhook).objects, { probe: failed('i/o timeout') });
  expect(findings.map((finding) => `${finding.severity} ${finding.rule}`)).toEqual([
    'error backend-unreachable',
    'warning version-skew',
  ]);
});

it('finds an older CRD of a resource that the webhook intercepts, except during an upgrade', () => {
  const { objects, workload } = liveWebhook({ rules: [rule(['widgets'], ['CREATE'], ['hook.example.com'])] });
  const { crd } = conversionFixture({ name: 'hook' });
  crd.spec.conversion = undefined;
  markForHelm(labelWithChart(workload, '1.0.0'));
  const all = [...objects, labelWithChart(crd, '0.8.0')];
  expect(findingsOf(all, { probe: ANSWERED })).toMatchObject([{ rule: 'version-skew', cause: 'definitions' }]);
  expect(findingsOf(all, { probe: ANSWERED, releases: [releaseOf([workload], { state: 'changing' })] })).toEqual([]);
});

it('sees in a plan that a new tag on the old digest changes nothing', () => {
  const render = (image, version) => ({ manifests: manifestsOf(running(image, version).objects) });
  const start = startFromFiles('helm3', render(`hook:1.0.0${DIGEST}`, '1.0.0'), false, {
    kubeVersion: '1.34',
    capturedAt: new Date().toISOString(),
  });
  const skews = (digest) =>
    plan(start, render(`hook:1.1.0${digest}`, '1.1.0')).findings.filter((finding) => finding.rule === 'version-skew');
  expect(skews(DIGEST)).toMatchObject([{ message: expect.stringContaining('the same image keeps running') }]);
  expect(skews(DIGEST.replaceAll('aa', 'bb'))).toEqual([]);
});
