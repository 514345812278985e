import { expect, it } from 'vitest';
import { namespaceObject } from '../../../test/support/cluster/fixtures.ts';
import { liveWebhook } from '../../../test/support/snapshots.ts';
import { Snapshot } from '../../model/snapshot.ts';
import { parseDocuments } from '../manifests/parse.ts';
import { snapshotOfDump } from './dump.ts';

const { configuration, pod, secret, objects } = liveWebhook();
const service = (namespace, name, labels?) => ({
  apiVersion: 'v1',
  kind: 'Service',
  metadata: { name, namespace, labels },
});
const list = (...items) => ({ apiVersion: 'v1', kind: 'List', items });
const KUBERNETES = service('default', 'kubernetes');
const NAMESPACES = ['default', 'kube-system', 'kube-public'].map((name) => namespaceObject(name));

function dump(...documents) {
  const text = documents.map((document) => JSON.stringify(document)).join('\n');
  return new Snapshot(snapshotOfDump(parseDocuments(text, 'dump.json'), 'dump.json', '2026-01-01T00:00:00Z'));
}

it.each([
  ['all namespaces', [list(KUBERNETES, service('kube-system', 'kube-dns'))], 'absent'],
  ['all namespaces, where one Service is left', [list(KUBERNETES, pod)], 'absent'],
  ['its own namespace', [list(service('hook', 'metrics'))], 'absent'],
  ['all namespaces, of which its own is none', [list(...NAMESPACES)], 'absent'],
  ['some namespaces by name', [list(namespaceObject('a'), namespaceObject('default'))], 'unknown'],
  ['the two best-known namespaces by name', [list(...NAMESPACES.slice(0, 2))], 'unknown'],
  ['another namespace', [list(service('other', 'web'))], 'unknown'],
  ['the default namespace', [list(KUBERNETES)], 'unknown'],
  ['two other namespaces in turn', [list(KUBERNETES), list(service('other', 'web'))], 'unknown'],
  ['two other namespaces, merged', [list(service('a', 'web'), service('b', 'web'))], 'unknown'],
  ['a label', [list(service('hook', 'a', { tier: 'x' }), service('hook', 'b', { tier: 'x' }))], 'unknown'],
  ['one Service by name', [service('hook', 'metrics')], 'unknown'],
  ['other kinds', [list(pod)], 'unknown'],
])('a Service that is not in a dump of %s', (_, documents, state) => {
  expect(dump(list(configuration), ...documents).lookup('Service', 'hook', 'hook').state).toBe(state);
});

it('redacts Secrets, and proves none absent', () => {
  const snapshot = dump(list(configuration, secret));
  expect(snapshot.get('Secret', 'hook-tls', 'hook')?.data?.['tls.key']).toBe('');
  expect(snapshot.lookup('Secret', 'other', 'hook').state).toBe('unknown');
});

it('says which kinds of callout it lacks', () => {
  expect(dump(list(configuration)).data.gaps.map(({ kind }) => kind)).toEqual([
    'MutatingWebhookConfiguration',
    'CustomResourceDefinition',
    'APIService',
  ]);
});

it('refuses what cannot be diagnosed as a cluster', () => {
  expect(() => dump(list())).toThrow('No Kubernetes objects');
  expect(() => dump(list(pod))).toThrow('No webhook configurations');
  expect(() => dump(...objects.filter((object) => object !== pod))).toThrow('lint');
});
