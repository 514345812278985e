import { describe, expect, it } from 'vitest';
import { namespaceObject, rule, webhookFixture } from '../../../test/support/cluster/fixtures.ts';
import { snapshotOf } from '../../../test/support/snapshots.ts';
import { webhooksOf } from '../../model/callout.ts';
import { quietestTargetsFor } from './targets.ts';

const tenants = Array.from({ length: 300 }, (_, index) => namespaceObject(`tenant-${index}`, { tenant: `${index}` }));

function firstNamespace(namespaces, ...selectors) {
  const configurations = selectors.map(
    (namespaceSelector, index) =>
      webhookFixture({ name: `hook-${index}`, rules: [rule(['configmaps'])], webhook: { namespaceSelector } })
        .configuration,
  );
  const snapshot = snapshotOf([...namespaces, ...configurations]);
  return quietestTargetsFor(snapshot, webhooksOf(snapshot)[0], 'default')[0]?.namespace;
}

describe('the namespace of a dry run', () => {
  it('is found among hundreds that differ only in a value', () => {
    expect(firstNamespace(tenants, { matchLabels: { tenant: '250' } })).toBe('tenant-250');
  });

  it('is the one that another webhook leaves out', () => {
    const others = {
      matchExpressions: [{ key: 'kubernetes.io/metadata.name', operator: 'NotIn', values: ['tenant-299'] }],
    };
    expect(firstNamespace(tenants, {}, others)).toBe('tenant-299');
  });

  it('is never one that is being deleted', () => {
    const leaving = namespaceObject('default');
    leaving.metadata.deletionTimestamp = '2026-01-01T00:00:00Z';
    expect(firstNamespace([leaving], {})).toBeUndefined();
  });
});
