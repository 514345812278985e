import { expect, it } from 'vitest';
import { annotate, markForHelm, releaseOf } from '../../../test/support/releases.ts';
import { liveWebhook, snapshotOf } from '../../../test/support/snapshots.ts';
import { revertersOf } from './reverters.ts';

const HEALING = { automated: true, prune: true, selfHeal: true };

function reverters(release, annotations = {}, options = {}) {
  const { objects, configuration } = liveWebhook();
  annotate(configuration, annotations);
  const snapshot = snapshotOf(objects, { releases: release ? [releaseOf([configuration], release)] : [] });
  return revertersOf(snapshot, configuration, options).map(({ by, when }) => `${by} ${when}`);
}

it.each([
  ['Helm', {}, {}, 'next-delivery'],
  ['Argo CD with self-heal', { tool: 'argocd', policy: HEALING }, {}, 'soon'],
  ['Argo CD without', { tool: 'argocd', policy: { ...HEALING, selfHeal: false } }, {}, 'next-delivery'],
  ['Argo CD, for a hook', { tool: 'argocd', policy: HEALING }, { 'helm.sh/hook': 'post-install' }, 'next-delivery'],
  ['a Kustomization', { tool: 'flux-kustomize', policy: HEALING }, {}, 'soon'],
  ['a suspended one', { tool: 'flux-kustomize', policy: { ...HEALING, suspended: true } }, {}, 'next-delivery'],
  ['an unread HelmRelease', { tool: 'flux-helm' }, {}, 'unknown'],
])('says when %s reverts', (_, release, annotations, when) => {
  expect(reverters(release, annotations)).toEqual([`release ${when}`]);
});

it('names an injector only for a change of the bundle', () => {
  const injected = { 'cert-manager.io/inject-ca-from': 'hook/hook' };
  expect(reverters(undefined, injected, { changesBundle: true })).toEqual(['injector soon']);
  expect(reverters(undefined, injected)).toEqual([]);
});

it("names the webhook's own controller, unless the object was dropped", () => {
  const { objects, configuration } = liveWebhook();
  const fieldsV1 = { 'f:webhooks': { 'k:{"name":"hook.example.com"}': { 'f:rules': {} } } };
  configuration.metadata.managedFields = [{ manager: 'hook-controller', fieldsV1 }];
  expect(revertersOf(snapshotOf(objects), configuration)).toMatchObject([{ by: 'controller' }]);
  expect(revertersOf(snapshotOf(objects, { releases: [releaseOf([])] }), markForHelm(configuration))).toEqual([]);
});
