import { describe, expect, it } from 'vitest';
import { apiServiceFixture, conversionFixture } from '../../../test/support/cluster/fixtures.ts';
import { failed, findingsOf, lintFindingsOf, liveWebhook, without } from '../../../test/support/snapshots.ts';

function withBundle(caBundle, options = {}) {
  const hook = liveWebhook(options);
  hook.webhook.clientConfig.caBundle = typeof caBundle === 'function' ? caBundle(hook.caBundle) : caBundle;
  return hook;
}

const role = (resourceNames) => ({
  apiVersion: 'rbac.authorization.k8s.io/v1',
  kind: 'ClusterRole',
  metadata: { name: 'patcher' },
  rules: [
    {
      apiGroups: ['admissionregistration.k8s.io'],
      resources: ['validatingwebhookconfigurations'],
      verbs: ['update'],
      resourceNames,
    },
  ],
});

describe('ca-bundle-invalid', () => {
  it.each([
    ['is empty', undefined],
    ['is a placeholder', 'Cg=='],
    ['is base64-encoded twice', btoa],
    ['cannot be parsed', (good) => good.slice(0, 200)],
  ])('fires when the bundle %s', (state, bundle) => {
    const { objects } = withBundle(bundle);
    const expected = [{ rule: 'ca-bundle-invalid', severity: 'error', message: expect.stringContaining(state) }];
    expect(findingsOf(objects)).toMatchObject(expected);
    expect(lintFindingsOf(objects)).toMatchObject(expected);
  });

  it('trusts an injector in manifests, but not in a cluster where it has not acted', () => {
    const hook = withBundle(undefined);
    hook.configuration.metadata.annotations = { 'cert-manager.io/inject-ca-from': 'hook/serving' };
    expect(lintFindingsOf(hook.objects)).toEqual([]);
    expect(findingsOf(hook.objects)[0].evidence).toContain('Certificate hook/serving does not exist');
  });

  it('trusts a role only if it may update this very configuration', () => {
    const { objects } = withBundle(undefined);
    expect(lintFindingsOf([...objects, role(['hook'])])).toEqual([]);
    expect(lintFindingsOf([...objects, role(['other'])])).toMatchObject([{ rule: 'ca-bundle-invalid' }]);
  });

  it("is silent where the backend's service account is delivered elsewhere", () => {
    const { objects } = withBundle(undefined, { podSpec: { serviceAccountName: 'existing' } });
    expect(lintFindingsOf(without(objects, 'Namespace'))).toEqual([]);
  });

  it('lets a URL rely on public roots, until a call shows that it cannot', () => {
    const { configuration } = liveWebhook({ webhook: { clientConfig: { url: 'https://hook.example.com/' } } });
    expect(findingsOf([configuration])).toEqual([]);
    expect(
      findingsOf([configuration], { probe: failed('x509: certificate signed by unknown authority') }),
    ).toMatchObject([{ rule: 'ca-bundle-invalid' }]);
  });

  it('covers conversion webhooks, and APIServices that verify', () => {
    const conversion = conversionFixture({ name: 'convert' });
    delete conversion.crd.spec.conversion.webhook.clientConfig.caBundle;
    expect(lintFindingsOf(conversion.objects)).toMatchObject([
      { rule: 'ca-bundle-invalid', object: { kind: 'CustomResourceDefinition' } },
    ]);
    const api = apiServiceFixture({ name: 'metrics' });
    delete api.apiService.spec.caBundle;
    expect(lintFindingsOf(api.objects)).toMatchObject([{ rule: 'ca-bundle-invalid', object: { kind: 'APIService' } }]);
    api.apiService.spec.insecureSkipTLSVerify = true;
    expect(lintFindingsOf(api.objects)).toEqual([]);
  });

  it.each([
    ['indented', (pem) => pem.replace(/^/gm, '  ')],
    ['joined without a line break', (pem) => pem.trim() + pem],
  ])('refuses PEM that is %s, as Go does', (_, spoil) => {
    const { objects } = withBundle((good) => btoa(spoil(atob(good))));
    expect(lintFindingsOf(objects)).toMatchObject([{ rule: 'ca-bundle-invalid', cause: 'unparseable' }]);
  });

  it('reads PEM with Windows line ends, comments and no last line break', () => {
    const { objects } = withBundle((good) => btoa(`# root\n${atob(good)}`.trim().replaceAll('\n', '\r\n')));
    expect(lintFindingsOf(objects)).toEqual([]);
  });

  it('believes the API server about a bundle that it cannot load', () => {
    const probe = failed('unable to load root certificates: unable to parse bytes as PEM block');
    expect(findingsOf(liveWebhook().objects, { probe })).toMatchObject([{ rule: 'ca-bundle-invalid' }]);
  });

  it('does not blame an empty bundle for a call that got past TLS', () => {
    const probe = failed('the server could not find the requested resource');
    expect(findingsOf(withBundle(undefined).objects, { probe })).toMatchObject([{ rule: 'path-not-served' }]);
  });

  it('needs none where the API server calls itself', () => {
    const service = { namespace: 'default', name: 'kubernetes', path: '/apis/a.example.com/v1/reviews' };
    const { configuration } = liveWebhook({ webhook: { clientConfig: { service } } });
    const own = { apiVersion: 'v1', kind: 'Service', metadata: service, spec: { ports: [{ port: 443 }] } };
    const namespace = { apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'default' } };
    expect(findingsOf([configuration, own, namespace])).toEqual([]);
  });

  it('gives no error for a converter that only retired versions would need', () => {
    const { crd } = conversionFixture({ name: 'convert' }) as any;
    const rulesOf = () => findingsOf([crd]).filter(({ severity }) => severity === 'error');
    crd.metadata.creationTimestamp = new Date().toISOString();
    for (const version of crd.spec.versions) version.served = version.storage;
    crd.status = { storedVersions: crd.spec.versions.map(({ name }) => name) };
    expect(rulesOf()).toHaveLength(1);
    crd.status = { storedVersions: crd.spec.versions.filter(({ storage }) => storage).map(({ name }) => name) };
    expect(rulesOf()).toEqual([]);
  });
});
