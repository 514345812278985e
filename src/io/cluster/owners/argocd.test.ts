import { describe, expect, it } from 'vitest';
import { BUILT_IN_RESOURCES, ResourceCatalog } from '../../../model/resources.ts';
import { readApplication } from './argocd.ts';

const DRIFTED = { group: '', kind: 'Secret', name: 'tls', namespace: 'hook' };

async function releaseAfter(sync, synced: object = { revision: 'a' }, compared: object = synced) {
  const status = {
    sync: { status: 'OutOfSync', ...compared },
    resources: [{ ...DRIFTED, status: 'OutOfSync' }],
    operationState: { phase: 'Succeeded', operation: { sync }, syncResult: synced },
  };
  const client: any = { list: async () => [{ metadata: { name: 'hook', namespace: 'argocd' }, status }] };
  const access = { client, resources: new ResourceCatalog(BUILT_IN_RESOURCES) };
  return (await readApplication(access, { tool: 'argocd', name: 'hook' })).release;
}

describe('an Application', () => {
  it.each([
    ['a full sync', { syncStrategy: { hook: {} } }, false, [DRIFTED]],
    ['a sync that only applies', { syncStrategy: { apply: {} } }, true, [DRIFTED]],
    ['a selective sync', { resources: [{ kind: 'Service', name: 'hook' }] }, true, undefined],
    ['a dry run', { dryRun: true }, true, undefined],
  ])('tells of hooks and drift only what %s shows', async (_, sync, hooksUnknown, drifting) => {
    expect(await releaseAfter(sync)).toMatchObject({ hooksUnknown, drifting });
  });

  it('has no drift while one of several sources awaits a sync', async () => {
    const synced = { revisions: ['1.0.0', 'a'] };
    expect((await releaseAfter({}, synced)).drifting).toEqual([DRIFTED]);
    expect((await releaseAfter({}, synced, { revisions: ['1.0.0', 'b'] })).drifting).toBeUndefined();
  });
});
