import { describe, expect, it } from 'vitest';
import { apiServiceFixture } from '../../../test/support/cluster/fixtures.ts';
import { failed, findingsOf, liveWebhook, snapshotOf, without } from '../../../test/support/snapshots.ts';
import { calloutsOf } from '../../model/callout.ts';
import { runRules } from '../run.ts';

describe('path-not-served', () => {
  it.each([
    'the server could not find the requested resource',
    'the server rejected our request for an unknown reason',
    'an error on the server ("") has prevented the request from succeeding',
    'received invalid webhook response: webhook response was absent',
    'converting (v1.AdmissionReview) to (v1beta1.AdmissionReview): unknown conversion',
  ])('fires on: %s', (error) => {
    const findings = findingsOf(liveWebhook().objects, { probe: failed(error) });
    expect(findings).toMatchObject([
      { rule: 'path-not-served', severity: 'error', message: expect.stringContaining('/validate') },
    ]);
  });

  it('only warns when the service proxy alone saw it', () => {
    const probe = failed('HTTP 404', { state: 'unknown', method: 'service-proxy' });
    expect(findingsOf(liveWebhook().objects, { probe })).toMatchObject([
      { rule: 'path-not-served', severity: 'warning', active: false },
    ]);
  });

  it("does not blame a webhook that another's failure hid", () => {
    const probe = failed('the server could not find the requested resource', { state: 'unknown', maskedBy: 'other' });
    expect(findingsOf(liveWebhook().objects, { probe })).toEqual([]);
  });

  it.each([
    'Internal error occurred: failed calling webhook "hook.example.com": failed to call webhook: unknown',
    'conversion webhook for a.io/v1, Kind=A failed: spec.size cannot be converted',
  ])("takes the backend's own words for an answer, not for the network: %s", (error) => {
    expect(findingsOf(liveWebhook().objects, { probe: failed(error) })).toMatchObject([{ rule: 'path-not-served' }]);
  });

  it("sends an aggregated API that refuses the API server to its client's credentials", () => {
    const api = apiServiceFixture({ name: 'hook' }).apiService;
    const objects = [...without(liveWebhook().objects, 'ValidatingWebhookConfiguration'), api];
    const probe = failed('bad status from https://10.244.0.2:8443/apis/a.example.com/v1: 401');
    expect(findingsOf(objects, { probe })).toMatchObject([
      { rule: 'path-not-served', remedy: expect.stringContaining('extension-apiserver-authentication') },
    ]);
  });

  it.each([
    ['backend-unavailable', 'no endpoints available for service "hook"'],
    ['backend-unreachable', 'dial tcp 10.244.0.2:8443: i/o timeout'],
  ])('leaves a webhook behind an aggregated API to the %s of that API', (rule, error) => {
    const api = apiServiceFixture({ name: 'hook' }).apiService;
    const service = { namespace: 'default', name: 'kubernetes', path: `/apis/${api.spec.group}/v1/reviews` };
    const objects = [...liveWebhook({ webhook: { clientConfig: { service } } }).objects, api];
    objects.push({ apiVersion: 'v1', kind: 'Service', metadata: service, spec: { ports: [{ port: 443 }] } });
    objects.push({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'default' } });
    const [webhook, aggregated] = calloutsOf(snapshotOf(objects));
    const probes = {
      [webhook.id]: failed('the server is currently unable to handle the request'),
      [aggregated.id]: failed(error),
    };
    const { findings, causes } = runRules(snapshotOf(objects, { probes }));
    expect(findings.filter(({ active }) => active)).toMatchObject([{ rule, object: { kind: 'APIService' } }]);
    expect(causes.get(webhook.id)?.rule).toBe(rule);
  });
});
