import { describe, expect, it } from 'vitest';
import { rule } from '../../../test/support/cluster/fixtures.ts';
import { restartLineOf } from '../../../test/support/restart-line.ts';
import { failed, findingsOf, liveWebhook, snapshotOf, without } from '../../../test/support/snapshots.ts';
import { controlPlaneExemption, withExemption } from '../../analysis/restart/exemption.ts';
import { webhooksOf } from '../../model/callout.ts';

const LEASES = [rule(['leases'], ['*'], ['coordination.k8s.io'])];
const outside = (...values: string[]) => ({
  namespaceSelector: { matchExpressions: [{ key: 'kubernetes.io/metadata.name', operator: 'NotIn', values }] },
});
const found = (objects: any[], options = {}) =>
  findingsOf(objects, options).filter((each) => each.rule === 'blocks-control-plane');

describe('blocks-control-plane', () => {
  it.each([
    [LEASES, {}, 'error', 'lose their leases'],
    [LEASES, outside('kube-system'), 'warning', 'miss their heartbeats'],
    [LEASES, { failurePolicy: 'Ignore', timeoutSeconds: 5 }, 'warning', 'lose their leases'],
    [[rule(['nodes'])], outside('kube-system', 'kube-node-lease'), 'warning', 'nodes cannot join'],
    [[rule(['nodes/status'], ['UPDATE'])], {}, 'warning', 'nodes cannot join'],
    [[rule(['*'], ['CREATE'], ['certificates.k8s.io'])], {}, 'warning', 'nodes cannot join'],
  ])('fires on %j with %j, until it has the exemption', (rules, webhook, severity, harm) => {
    const hook = liveWebhook({ rules, webhook });
    expect(found(hook.objects)).toMatchObject([{ severity, active: false, message: expect.stringContaining(harm) }]);
    const snapshot = snapshotOf(hook.objects);
    hook.configuration.webhooks = [
      withExemption(hook.webhook, controlPlaneExemption(snapshot, webhooksOf(snapshot)[0])!),
    ];
    expect(found(hook.objects)).toEqual([]);
  });

  it.each([
    [LEASES, outside('kube-system', 'kube-node-lease')],
    [[rule(['*'], ['*'], ['*'])], { failurePolicy: 'Ignore', timeoutSeconds: 3 }],
    [[rule(['nodes'])], { failurePolicy: 'Ignore', timeoutSeconds: 30 }],
    [[rule(['nodes'], ['UPDATE', 'DELETE'])], {}],
    [[rule(['*'], ['*'], ['*'])], { objectSelector: { matchLabels: { checked: 'true' } } }],
  ])('is silent on %j with %j', (rules, webhook) => {
    expect(found(liveWebhook({ rules, webhook }).objects)).toEqual([]);
  });

  it('is active while the backend is down, and leaves the error to the cause', () => {
    const hook = liveWebhook({ rules: LEASES, replicas: 0 });
    const all = findingsOf(without(hook.objects, 'Pod', 'EndpointSlice'));
    expect(all.map((each) => [each.rule, each.severity, each.active])).toEqual([
      ['backend-unavailable', 'error', true],
      ['blocks-control-plane', 'warning', true],
    ]);
  });

  it('is active under Ignore only when calls hang', () => {
    const { objects } = liveWebhook({ rules: LEASES, webhook: { failurePolicy: 'Ignore' } });
    expect(found(objects, { probe: failed('context deadline exceeded') })[0].active).toBe(true);
    expect(found(objects, { probe: failed('connection refused') })[0].active).toBe(false);
  });

  it('says what a selector cannot do before 1.28', () => {
    const { objects } = liveWebhook({ rules: [...LEASES, rule(['nodes'])] });
    const [{ remedy }] = found(objects, { kubeVersion: '1.27' });
    expect(remedy).toContain('values: ["kube-system","kube-node-lease"]');
    expect(remedy).toContain('only a change to its rules');
  });

  it('keeps the closing line from promising a restart', () => {
    expect(restartLineOf(snapshotOf(liveWebhook({ rules: LEASES }).objects))).toContain('no pod is created');
    expect(restartLineOf(snapshotOf(liveWebhook({ rules: [rule(['nodes'])] }).objects))).toContain('no node can join');
  });
});
