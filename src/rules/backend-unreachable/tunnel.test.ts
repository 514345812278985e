import { describe, expect, it } from 'vitest';
import { workloadObject } from '../../../test/support/cluster/fixtures.ts';
import { failed, findingsOf, liveWebhook } from '../../../test/support/snapshots.ts';

const BAD_GATEWAY = 'proxy error from 127.0.0.1:6443 while dialing 10.244.0.2:8443, code 502: 502 Bad Gateway';

const agent = (name: string, replicas: number, readyReplicas?: number) => ({
  ...workloadObject({ name, namespace: 'edge', replicas, container: { args: ['--proxy-server-host=10.0.0.1'] } }),
  status: { observedGeneration: 1, readyReplicas },
});

const findingWith = (agents: object[], error = BAD_GATEWAY) =>
  findingsOf([...liveWebhook().objects, ...agents], { probe: failed(error) })[0];

describe('a tunnel that fails', () => {
  it.each([
    [[agent('link', 0)], 'kubectl scale deployment/link -n edge --replicas=1'],
    [[agent('old', 0), agent('link', 2)], 'kubectl describe deployment/link -n edge'],
  ])('is put down to an agent without a ready pod, and not to a firewall', (agents, command) => {
    const { rule, message, remedy } = findingWith(agents);
    expect(rule).toBe('backend-unreachable');
    expect(message).toContain('no pod of Deployment edge/link is ready');
    expect(remedy).toContain(command);
    expect(remedy).not.toContain('firewall');
  });

  it('is not while another agent runs, nor is a failure outside the tunnel', () => {
    expect(findingWith([agent('old', 0), agent('link', 1, 1)]).message).not.toContain('agent');
    expect(findingWith([agent('link', 0)], 'context deadline exceeded').message).not.toContain('agent');
  });
});
