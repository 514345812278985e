import { expect, it } from 'vitest';
import { alikePods } from './drain.ts';

it('tries the eviction of a pod whose labels differ from those of its siblings', () => {
  const ownerReferences = [{ apiVersion: 'example.com/v1', kind: 'Database', name: 'db', uid: '1', controller: true }];
  const pods = ['replica', 'primary', 'replica'].map((role, index) => ({
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: { name: `db-${index}`, namespace: 'db', labels: { role }, ownerReferences },
  }));
  expect(alikePods(pods)).toEqual([[pods[0], pods[2]], [pods[1]]]);
});
