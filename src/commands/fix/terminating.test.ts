import { describe, expect, it } from 'vitest';
import { snapshotOf } from '../../../test/support/snapshots.ts';
import { readRemains } from '../../io/cluster/terminating.ts';
import { UserError } from '../../model/errors.ts';
import { remedyText } from '../../model/remedy.ts';
import { terminatingLines } from './terminating.ts';

const resources = [{ group: 'example.com', kind: 'Widget', resource: 'widgets', namespaced: true, versions: ['v1'] }];
const widget = (finalizers) => ({
  apiVersion: 'example.com/v1',
  kind: 'Widget',
  metadata: { name: 'w', namespace: 'shop', finalizers },
});
const holding =
  (object) =>
  async (_, { keep }) =>
    [keep(object) ?? []].flat();

async function said(list, metadata: object = { deletionTimestamp: '2026-01-05T07:00:00Z' }) {
  const snapshot = snapshotOf([{ apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'shop', ...metadata } }], {
    resources,
  });
  return remedyText(terminatingLines(snapshot, await readRemains({ list } as any, snapshot)));
}

describe('a terminating namespace', () => {
  it('is held by the objects that have finalizers', async () => {
    expect(await said(holding(widget(['example.com/keep'])))).toMatch(
      /Widget shop\/w \(example.com\/keep\).*edit widget.example.com\/w/s,
    );
    expect(await said(holding(widget([])))).toContain('No object in it has a finalizer');
  });

  it('is not called free of finalizers where a kind could not be listed', async () => {
    expect(await said(() => Promise.reject(new UserError('no')))).toMatch(
      /could not be searched for finalizers: Widget\.$/,
    );
  });

  it('is the only kind that is searched', async () => {
    expect(await said(holding(widget(['example.com/keep'])), {})).toBe('');
  });
});
