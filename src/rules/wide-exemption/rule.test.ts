import { describe, expect, it } from 'vitest';
import { rule } from '../../../test/support/cluster/fixtures.ts';
import { annotate, releaseOf } from '../../../test/support/releases.ts';
import { ANSWERED, findingsOf, liveWebhook } from '../../../test/support/snapshots.ts';
import { annotationFor } from '../../analysis/restart/wide-exemptions.ts';
import { refOf } from '../../model/objects.ts';

const OWN_PODS = { key: 'app', operator: 'NotIn', values: ['hook'] };
const outside = (...values) => ({ key: 'kubernetes.io/metadata.name', operator: 'NotIn', values });
const LEASES = outside('kube-system', 'kube-node-lease');

function exempted(field, ...matchExpressions) {
  return liveWebhook({ rules: [rule(['pods'])], webhook: { [field]: { matchExpressions } } });
}

function recorded(hook, field, requirement) {
  annotate(hook.configuration, Object.fromEntries([annotationFor(hook.webhook.name, field, requirement)]));
  return hook;
}

function managed(hook, operation, ...fields) {
  const entry = Object.fromEntries(['name', ...fields].map((field) => [`f:${field}`, {}]));
  const fieldsV1 = { 'f:webhooks': { 'k:{"name":"hook.example.com"}': entry } };
  hook.configuration.metadata.managedFields = [{ manager: 'helm', operation, fieldsV1 }];
  return hook;
}

function declaring({ configuration }) {
  return {
    releases: [releaseOf([], { current: { members: [{ object: refOf(configuration), declared: configuration }] } })],
  };
}

function found({ objects }, options = {}) {
  const findings = findingsOf(objects, { kubeVersion: '1.27', probe: ANSWERED, ...options });
  return findings.filter(({ rule }) => rule === 'wide-exemption');
}

describe('an exemption with its annotation', () => {
  const hook = recorded(exempted('objectSelector', OWN_PODS), 'objectSelector', OWN_PODS);

  it('says who can use it', () => {
    expect(found(hook)).toMatchObject([
      { severity: 'warning', cause: 'label', message: expect.stringContaining('sets the label app=hook') },
    ]);
    expect(found(recorded(exempted('namespaceSelector', LEASES), 'namespaceSelector', LEASES))).toMatchObject([
      { cause: 'namespace', message: expect.stringContaining('everything in kube-system and kube-node-lease') },
    ]);
  });

  it('is still reported after an upgrade, which allows a narrow one', () => {
    expect(found(hook)[0].remedy).toContain('Nothing narrower');
    expect(found(hook, { kubeVersion: '1.34' })[0].remedy).toContain('allows a narrow exemption');
  });

  it('is silent once the selector is gone', () => {
    expect(found(recorded(exempted('objectSelector'), 'objectSelector', OWN_PODS))).toEqual([]);
  });
});

describe('a selector without an annotation', () => {
  const own = () => exempted('objectSelector', OWN_PODS);

  it('is reported if nobody else wrote it', () => {
    expect(found(managed(own(), 'Update'))).toHaveLength(1);
    expect(found(managed(own(), 'Apply', 'objectSelector'), declaring(exempted('objectSelector')))).toHaveLength(1);
  });

  it("is told from the chart's own beside it", () => {
    const hook = managed(exempted('namespaceSelector', outside('hook'), LEASES), 'Update');
    expect(found(hook)).toMatchObject([{ evidence: [expect.stringContaining('kube-node-lease')] }]);
  });

  it.each([
    ['has a manager', managed(own(), 'Update', 'objectSelector'), {}],
    ['was applied from a manifest that is not known', managed(own(), 'Apply', 'objectSelector'), {}],
    ['is in the chart', managed(own(), 'Update'), declaring(own())],
    ['is on an object without managedFields', own(), {}],
    ['is on a label of no workload', managed(exempted('objectSelector', { ...OWN_PODS, key: 'skip' }), 'Update'), {}],
  ])('is silent if it %s', (_, hook, options) => {
    expect(found(hook, options)).toEqual([]);
  });
});

it.each([
  [60_000, []],
  [-60_000, ['overdue-heal']],
])("of a guard's heal that has %d ms left gives %j", (left, causes) => {
  const hook = managed(exempted('objectSelector', OWN_PODS), 'Update');
  const added = [{ webhook: hook.webhook.name, selector: 'objectSelector', requirement: OWN_PODS }];
  const record = { version: 1, deadline: new Date(Date.now() + left), added };
  annotate(hook.configuration, { 'webhook-doctor/restore': JSON.stringify(record) });
  expect(found(hook).map(({ cause }) => cause)).toEqual(causes);
});
