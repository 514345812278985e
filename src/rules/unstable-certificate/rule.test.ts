import { expect, it } from 'vitest';
import { webhookFixture } from '../../../test/support/cluster/fixtures.ts';
import { annotate, labelWithChart, linted, manifestsOf, releaseOf } from '../../../test/support/releases.ts';
import { ANSWERED, findingsOf, liveWebhook } from '../../../test/support/snapshots.ts';
import { refOf } from '../../model/objects.ts';

const RULE = 'unstable-certificate';

function renderedTwice(
  tool,
  { usesLookup = false, installHooks = [] as string[], rolls = false, tested = (_kind: string): object => ({}) } = {},
) {
  const [first, second] = [1, 2].map((render) => {
    const fixture = webhookFixture({ name: 'hook' });
    for (const part of installHooks) annotate(fixture[part], { 'helm.sh/hook': 'pre-install' });
    const deployment: any = fixture.objects.find(({ kind }) => kind === 'Deployment');
    if (rolls) deployment.spec.template.metadata.annotations = { certificate: `sum-${render}` };
    return manifestsOf(fixture.objects, { usesLookup }).map((manifest) => ({
      ...manifest,
      ...tested(manifest.object.kind),
    }));
  });
  return linted(RULE, [], tool, { manifests: first, second }).findings.map(
    ({ severity, cause }) => `${severity} ${cause}`,
  );
}

it.each([
  ['helm3', false, ['warning generated']],
  ['helm4', true, []],
  ['flux-helm', true, []],
  ['argocd', true, ['warning empty-lookup']],
  ['kubectl', true, ['warning empty-lookup']],
])('under %s, with lookup %s', (tool, usesLookup, expected) => {
  expect(renderedTwice(tool, { usesLookup })).toEqual(expected);
});

it('is certain to break where an upgrade replaces only one half, and harmless where it replaces neither', () => {
  expect(renderedTwice('helm3', { installHooks: ['secret'] })).toEqual(['error half-replaced']);
  expect(renderedTwice('helm3', { installHooks: ['secret', 'configuration'] })).toEqual([]);
});

it('is advice where Helm replaces the pods too', () => {
  expect(renderedTwice('helm4', { rolls: true })).toEqual(['info generated']);
  expect(renderedTwice('argocd', { rolls: true })).toEqual(['warning generated']);
  expect(renderedTwice('helm4', { rolls: true, installHooks: ['secret'] })).toEqual(['error half-replaced']);
});

it('goes by what lookup is seen to keep', () => {
  const keeping = (...kinds: string[]) =>
    renderedTwice('helm4', {
      tested: (kind) => ({ usesLookup: kinds.includes(kind), keepsCertificate: kinds.includes(kind) }),
    });
  expect(keeping()).toEqual(['warning generated']);
  expect(keeping('Secret')).toEqual(['error half-replaced']);
  expect(keeping('Secret', 'ValidatingWebhookConfiguration')).toEqual([]);
});

it('is silent on equal renders, and unknown for a single one', () => {
  const { objects, secret } = webhookFixture({ name: 'hook' });
  labelWithChart(secret, '1.0.0');
  const doubt = expect.objectContaining({ what: expect.stringContaining('each render') });
  const twice = linted(RULE, objects, 'argocd', { second: manifestsOf(objects) });
  expect(twice.findings).toEqual([]);
  expect(twice.unknown).not.toContainEqual(doubt);
  expect(linted(RULE, objects, 'argocd').unknown).toContainEqual(doubt);
});

it('needs both Secret and bundle to drift under Argo CD', () => {
  const { objects, configuration, secret } = liveWebhook();
  const fieldsV1 = { 'f:webhooks': { 'k:{"name":"hook.example.com"}': { 'f:clientConfig': { 'f:caBundle': {} } } } };
  configuration.metadata.managedFields = [{ manager: 'argocd-controller', fieldsV1 }];
  const drifting = (...parts) =>
    findingsOf(objects, {
      probe: ANSWERED,
      releases: [releaseOf(objects, { tool: 'argocd', drifting: parts.map(refOf) })],
    });
  expect(drifting(configuration, secret)).toMatchObject([{ rule: RULE, severity: 'warning' }]);
  expect(drifting(configuration)).toEqual([]);
  expect(drifting(secret)).toEqual([]);
});
