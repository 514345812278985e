import { expect, it } from 'vitest';
import { applyOver, differingFields, patchOver, recalled } from './merge.ts';

const object = (rest: object, metadata = {}): any => ({
  apiVersion: 'v1',
  kind: 'Thing',
  metadata: { name: 'x', ...metadata },
  ...rest,
});
const changedBy = (live: any, previous: any, next: any) => differingFields(live, applyOver(live, previous, next));

it('keeps what others set, and drops what the manifest no longer sets', () => {
  const live = object({
    webhooks: [{ name: 'a', timeoutSeconds: 5, caBundle: 'injected' }, { name: 'old' }, { name: 'added' }],
  });
  const previous = object({ webhooks: [{ name: 'a', timeoutSeconds: 5 }, { name: 'old' }] });
  expect(applyOver(live, previous, object({ webhooks: [{ name: 'a' }] })).webhooks).toEqual([
    { name: 'a', caBundle: 'injected' },
    { name: 'added' },
  ]);
});

it("sees no change in the API server's defaults and spelling", () => {
  const manifest = object({
    spec: { cpu: 0.5, memory: '1024Mi', hostNetwork: false, args: [], rules: [{ verbs: ['*'] }] },
    stringData: { key: 'text' },
  });
  const live = object(
    { spec: { cpu: '500m', memory: '1Gi', rules: [{ verbs: ['*'], scope: '*' }] }, data: { key: 'dGV4dA==' } },
    { uid: '1' },
  );
  expect(changedBy(live, structuredClone(manifest), manifest)).toEqual([]);
});

it('reverts drift, unless the patch is two-way', () => {
  const [live, manifest] = [object({ spec: { a: 'drifted', b: 1 } }), object({ spec: { a: 'set', b: 1 } })];
  expect(changedBy(live, manifest, manifest)).toEqual(['spec.a']);
  expect(patchOver(live, manifest, object({ spec: { a: 'set', b: 2 } })).spec).toEqual({ a: 'drifted', b: 2 });
});

it('recalls a manifest from its last-applied copy, without the tracking annotation', () => {
  const tracking = { 'argocd.argoproj.io/tracking-id': 'app:/Thing:a/x' };
  const copy = JSON.stringify(object({ spec: { a: 1, b: 2 } }, { annotations: tracking }));
  const live = object(
    { spec: { a: 1, b: 2, c: 3 } },
    { annotations: { ...tracking, 'kubectl.kubernetes.io/last-applied-configuration': copy } },
  );
  const next = object({ spec: { a: 1 } });
  expect(changedBy(live, recalled(live, next), next)).toEqual(['spec.b']);
});

it('drops a webhook that left the manifest where no copy of that is kept', () => {
  const [live, next] = [object({ webhooks: [{ name: 'a' }, { name: 'old' }] }), object({ webhooks: [{ name: 'a' }] })];
  expect(applyOver(live, recalled(live, next), next).webhooks).toEqual([{ name: 'a' }]);
});
