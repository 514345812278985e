import { load } from 'js-yaml';
import { describe, expect, it } from 'vitest';
import { ANSWERED, failed, findingsOf, lintFindingsOf, liveWebhook } from '../../../test/support/snapshots.ts';

const DROPPED = failed('dial tcp 10.244.0.2:8443: i/o timeout');

const policy = (ingress, spec = {}) => ({
  apiVersion: 'networking.k8s.io/v1',
  kind: 'NetworkPolicy',
  metadata: { name: 'lockdown', namespace: 'hook' },
  spec: { podSelector: {}, ingress, ...spec },
});

describe('backend-unreachable', () => {
  it.each([
    ['tunnel', 'proxy error from 127.0.0.1:6443 while dialing 10.244.0.2:8443, code 502: 502 Bad Gateway'],
    ['tunnel', 'write unix @->/tunnel-uds/proxysocket: write: broken pipe'],
    ['address-not-allowed', 'Address is not allowed'],
    ['refused', 'dial tcp 10.244.0.2:8443: connect: connection refused'],
    ['timeout', 'context deadline exceeded'],
    ['other', 'words that no server has used yet'],
  ])("names the pod's port for: %s", (cause, error) => {
    const findings = findingsOf(liveWebhook().objects, { probe: failed(error) });
    expect(findings).toMatchObject([
      { rule: 'backend-unreachable', cause, severity: 'error', message: expect.stringContaining('pod port 8443') },
    ]);
  });

  it('names the NetworkPolicy, and offers one that lifts the finding', () => {
    const objects = [...liveWebhook().objects, policy([])];
    const [{ message, remedy }] = findingsOf(objects, { probe: DROPPED });
    expect(message).toContain('NetworkPolicy hook/lockdown');
    const offered = load(
      remedy
        .split('\n')
        .filter((line) => line.startsWith('  '))
        .join('\n'),
    );
    expect(lintFindingsOf(objects)).toMatchObject([{ cause: 'network-policy', severity: 'warning' }]);
    expect(lintFindingsOf([...objects, offered])).toEqual([]);
  });

  it.each([
    ['opens the port by name', policy([{ ports: [{ port: 'https' }] }])],
    ['opens a range', policy([{ ports: [{ port: 8000, endPort: 9000 }] }])],
    ['selects other pods', policy([], { podSelector: { matchLabels: { app: 'other' } } })],
    ['covers egress only', policy([], { policyTypes: ['Egress'] })],
  ])('does not blame a policy that %s', (_, innocent) => {
    const [finding] = findingsOf([...liveWebhook().objects, innocent], { probe: DROPPED });
    expect(JSON.stringify(finding)).not.toContain('lockdown');
  });

  it('is silent on a policy that is not enforced against the control plane', () => {
    expect(findingsOf([...liveWebhook().objects, policy([])], { probe: ANSWERED })).toEqual([]);
  });

  it.each([
    ['v1.34.1-eks-113cf36', 'EKS'],
    ['v1.34.1-gke.1200', 'GKE'],
    ['v1.34.1+k3s1', 'k3s'],
  ])('gives only the step for the platform of %s', (kubeVersion, platform) => {
    const [{ remedy }] = findingsOf(liveWebhook().objects, { probe: DROPPED, kubeVersion });
    expect(remedy.match(/^On (\w+)/gm)).toEqual([`On ${platform}`]);
  });

  it.each([
    ['Service Unavailable', 'NO_PROXY'],
    ['cannot route to service with ClusterIP "None"', 'cluster IP'],
  ])('blames no firewall or policy for: %s', (words, cure) => {
    const probe = failed(`Post "https://hook.hook.svc:443/validate?timeout=10s": ${words}`);
    const [finding] = findingsOf([...liveWebhook().objects, policy([])], { probe });
    expect(finding.remedy).toContain(cure);
    expect(JSON.stringify(finding)).not.toMatch(/lockdown|firewall/);
  });

  it('says when the NetworkPolicies could not be read', () => {
    const [{ evidence }] = findingsOf(liveWebhook().objects, { probe: DROPPED, forbidden: ['NetworkPolicy'] });
    expect(evidence.join()).toContain('no permission to read NetworkPolicy');
  });

  it('only suspects a policy that admits pods, since a tunnel ends in one', () => {
    const objects = [...liveWebhook().objects, policy([{ from: [{ namespaceSelector: {} }] }])];
    expect(findingsOf(objects, { probe: DROPPED })[0].message).toMatch(/lockdown admits only pods/);
  });

  it("does not predict a closed port beside a network plugin's own policy, or after an answer through the proxy", () => {
    const objects = [...liveWebhook().objects, policy([])];
    const own = { apiVersion: 'cilium.io/v2', kind: 'CiliumNetworkPolicy', metadata: { name: 'a', namespace: 'hook' } };
    expect(lintFindingsOf([...objects, own])).toEqual([]);
    expect(findingsOf(objects, { probe: { state: 'unknown', method: 'service-proxy', detail: '' } })).toEqual([]);
  });
});
