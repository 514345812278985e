import { describe, expect, it } from 'vitest';
import { ANSWERED, failed, liveWebhook, snapshotOf } from '../../test/snapshots.ts';
import { explain } from './explain.ts';
import { LogReader } from './log-reader.ts';

function explained(text, objects?, options = {}, more = {}) {
  const reader = new LogReader();
  reader.write(text);
  const report = explain(reader.end(), { snapshot: objects && snapshotOf(objects, options), ...more });
  return { ...report, ...report.symptoms[0], rules: report.findings.map(({ rule }) => rule) };
}

const { objects } = liveWebhook();
const TUNNEL = 'proxy error from 127.0.0.1:6443 while dialing 10.244.0.2:8443, code 502';
const ERROR = `failed calling webhook "hook.example.com": ${TUNNEL}`;

describe('a failed call', () => {
  it('has candidates but no finding without a cluster', () => {
    expect(explained(ERROR)).toMatchObject({
      state: 'unchecked',
      rules: [],
      candidates: ['backend-unreachable', 'restart-deadlock'],
    });
  });

  it('has cleared only on proof, or when the webhook is gone', () => {
    expect(explained(ERROR, objects, { probe: ANSWERED }).state).toBe('cleared');
    expect(explained(ERROR, []).state).toBe('cleared');
    const forbidden = explained(ERROR, objects, { probe: { state: 'unknown', detail: 'forbidden' } });
    expect(forbidden).toMatchObject({ state: 'unknown', unknown: [{ why: 'forbidden' }] });
  });

  it('does not take an unreadable APIService for a deleted one', () => {
    const text = 'unable to retrieve the complete list of server APIs: metrics.k8s.io/v1beta1: stale';
    expect(explained(text, [], { forbidden: ['APIService'] }).state).toBe('unknown');
  });

  it('is pinned, when it names no webhook, only on one that fails in the same way', () => {
    expect(explained(TUNNEL, objects, { probe: failed(TUNNEL) }).rules).toEqual(['backend-unreachable']);
    const other = failed('the server could not find the requested resource');
    expect(explained(TUNNEL, objects, { probe: other })).toMatchObject({ state: 'unknown', rules: [] });
    expect(explained(TUNNEL, objects, { probe: ANSWERED }).state).toBe('unknown');
  });

  it('does not call it cleared when it is about a Service that no webhook calls', () => {
    expect(explained('no endpoints available for service "dashboard"', objects).state).toBe('unknown');
  });

  it.each([
    ['failed calling webhook "a.io": Post "https://a.b.svc:443/?timeout=3s": Service Unavailable', 'NO_PROXY'],
    ['failed calling webhook "a.io": Post https://a.b.svc:443/?timeout=3s: Forbidden', 'NO_PROXY'],
    ['failed calling webhook "a.io": an error on the server ("x509: bad") has prevented the request', 'TLS works'],
    ['conversion webhook for a.io/v1, Kind=A returned invalid metadata: must have the same name', 'no review'],
    ['failing or missing response from https://10.0.0.7:4443/apis/a.io/v1: Address is not allowed', 'aggregated API'],
    ['failing or missing response from https://[fd00::7]:4443/apis/a.io/v1: bad status', 'aggregated API'],
  ])('reads %s', (text, meaning) => {
    expect(explained(text).symptoms).toMatchObject([{ meaning: expect.stringContaining(meaning) }]);
  });

  it('stays confirmed when its finding is silenced', () => {
    const report = explained(ERROR, objects, { probe: failed(TUNNEL) }, { ignore: [{ rule: 'backend-unreachable' }] });
    expect(report).toMatchObject({ state: 'confirmed', rules: [], silenced: 1 });
  });
});

describe("Argo CD's repeated resource", () => {
  const message = 'Resource /Secret/a/tls appeared 2 times among application resources.';
  const application = (conditions) => ({
    apiVersion: 'argoproj.io/v1alpha1',
    kind: 'Application',
    metadata: { name: 'shop', namespace: 'argocd' },
    status: { conditions, resources: [{ kind: 'Secret', name: 'tls', namespace: 'a' }] },
  });

  it('is traced to the Application that warns of it', () => {
    const { findings } = explained(message, [application([{ type: 'RepeatedResourceWarning', message }])]);
    expect(findings).toMatchObject([{ rule: 'duplicate-resource', object: { name: 'tls' }, owner: { name: 'shop' } }]);
    expect(explained(message, [application([])]).state).toBe('cleared');
    expect(explained(message, []).state).toBe('unknown');
  });

  it('is not cleared by an Application that holds a namesake in another namespace', () => {
    expect(explained(message.replace('/a/', '/b/'), [application([])]).state).toBe('unknown');
  });
});

it('does not blame a hook for an ordinary object that exists', () => {
  const account = { apiVersion: 'v1', kind: 'ServiceAccount', metadata: { name: 'web', namespace: 'a' } };
  expect(explained('serviceaccounts "web" already exists', [account])).toMatchObject({
    state: 'unknown',
    rules: [],
    ruledOut: [{ rule: 'hook-leftover' }],
  });
});

it('says so when no controller can be found for a missing configuration', () => {
  const report = explained('validatingwebhookconfigurations "x" not found', [], { forbidden: ['ClusterRole'] });
  expect(report).toMatchObject({
    rules: ['webhook-missing'],
    unknown: [{ why: expect.stringContaining('permission') }],
  });
});
