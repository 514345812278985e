import { expect, it } from 'vitest';
import { alikePods, whyNoEvictionIsTried } from './drain.ts';

it('tries the eviction of a pod whose labels differ from those of its siblings', () => {
  const ownerReferences = [{ apiVersion: 'example.com/v1', kind: 'Database', name: 'db', uid: '1', controller: true }];
  const pods = ['replica', 'primary', 'replica'].map((role, index) => ({
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: { name: `db-${index}`, namespace: 'db', labels: { role }, ownerReferences },
  }));
  expect(alikePods(pods)).toEqual([[pods[0], pods[2]], [pods[1]]]);
});

it('tries no eviction on the versions that store part of a dry run', () => {
  const versions = ['v1.25.3', '1.26', 'v1.26.0', 'v1.26.3-eks-1', 'v1.26.4', 'v1.26.15', 'v1.34.1'];
  expect(versions.filter(whyNoEvictionIsTried)).toEqual(['1.26', 'v1.26.0', 'v1.26.3-eks-1']);
});
