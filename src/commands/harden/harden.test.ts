import { describe, expect, it } from 'vitest';
import {
  apiServiceFixture,
  conversionFixture,
  rule,
  webhookFixture,
  workloadObject,
} from '../../../test/support/cluster/fixtures.ts';
import { harden } from './harden.ts';

const NS = 'hook';
const { ca, certificate } = webhookFixture({ name: NS });
const fixture = (options: object = {}) => webhookFixture({ name: NS, ca, certificate, ...options });
const HOOK = 'helm.sh/hook';
const POLICY = 'helm.sh/hook-delete-policy';

/** Also checks, for every case, that a second run changes nothing. */
function run(objects: any[], options: any = {}) {
  const settings = {
    tool: 'helm4',
    keepsTwins: true,
    kubeVersion: '1.34',
    capturedAt: new Date().toISOString(),
    ...options,
  };
  const manifestsOf = (all: any[]) => all.map((object, line) => ({ object, location: { file: 'in.yaml', line } }));
  const result = harden(manifestsOf(objects), settings);
  const out: any[] = result.objects.filter(Boolean);
  expect(harden(manifestsOf(out), settings).changes).toEqual([]);
  return { ...result, out, leftRules: result.left.map((note) => note.rule) };
}

function asHook(object: any, events: string, policy?: string) {
  const annotations = { ...object.metadata.annotations, [HOOK]: events, ...(policy && { [POLICY]: policy }) };
  return structuredClone({ ...object, metadata: { ...object.metadata, annotations } });
}

const core = (kind: string, name: string, rest: object = {}) => ({
  apiVersion: 'v1',
  kind,
  metadata: { name, namespace: NS },
  ...rest,
});
const job = (name: string, container: object = {}, spec: object = {}) => ({
  ...core('Job', name, { spec: { template: { spec: { containers: [{ name: 'main', ...container }], ...spec } } } }),
  apiVersion: 'batch/v1',
});
const ARGOCD = { tool: 'argocd', keepsTwins: false };

describe('harden', () => {
  it('gives a v1beta1 configuration no match condition, which no cluster that serves it has', () => {
    const { objects, configuration } = fixture({ rules: [rule(['pods'])] });
    configuration.apiVersion = 'admissionregistration.k8s.io/v1beta1';
    expect(run(objects)).toMatchObject({ changes: [], left: [{ text: expect.stringContaining('--kube-version') }] });
    expect(run(objects, { kubeVersion: '1.21' }).leftRules).toEqual(['wide-exemption']);
  });

  it('leaves a healthy release as it is', () => {
    const { objects } = fixture();
    const { out, changes, left } = run(objects);
    expect([...changes, ...left]).toEqual([]);
    for (const [index, object] of out.entries()) expect(object).toBe(objects[index]);
  });

  it.each([
    ['1.34', 'matchConditions'],
    ['1.27', 'objectSelector'],
  ])('ends a deadlock on %s with %s alone', (kubeVersion, field) => {
    const own = fixture({ rules: [rule(['pods'])] });
    const { out, left } = run(own.objects, { kubeVersion });
    expect(out.at(-1).webhooks).toEqual([{ ...own.webhook, [field]: expect.anything() }]);
    expect(left.map(({ rule }) => rule)).toEqual(field === 'objectSelector' ? ['wide-exemption'] : []);
  });

  it('changes nothing that is ignored', () => {
    const own = fixture({ rules: [rule(['pods'])] });
    expect(run(own.objects, { ignore: [{ rule: 'restart-deadlock', name: NS }] }).changes).toEqual([]);
    own.configuration.metadata.annotations = { 'webhook-doctor/ignore': 'restart-deadlock' };
    expect(run(own.objects).changes).toEqual([]);
  });

  describe('duplicates', () => {
    const own = fixture({ rules: [rule(['pods'])] });
    const live = asHook(own.configuration, 'post-install,post-upgrade');
    const inert = { ...own.configuration, webhooks: [{ ...own.webhook, failurePolicy: 'Ignore', rules: [] }] };
    const twin = asHook(inert, 'post-delete', 'before-hook-creation,hook-succeeded');

    it('keeps the twin under Helm', () => {
      const { out, left } = run([...own.backend, twin, live]);
      expect(out.at(-2)).toBe(twin);
      expect(out.at(-1).webhooks[0].matchConditions).toHaveLength(1);
      expect(left).toEqual([]);
    });

    it.each(['argocd', 'kubectl', 'flux-kustomize'])(
      'keeps the copy that enforces under %s, wherever it stands',
      (tool) => {
        for (const copies of [
          [twin, live],
          [live, twin],
          [own.configuration, inert],
        ]) {
          const { out, leftRules } = run([...own.backend, ...copies], { tool, keepsTwins: false });
          expect(out.slice(own.backend.length)).toMatchObject([
            { webhooks: [{ failurePolicy: 'Fail', matchConditions: [{}] }] },
          ]);
          expect(out.at(-1).metadata.annotations?.[HOOK] ?? '').not.toContain('delete');
          expect(leftRules.filter((id) => id === 'duplicate-resource' || id === 'restart-deadlock')).toEqual([]);
        }
      },
    );

    it('keeps the last of two ordinary copies under Helm', () => {
      const copies = ['1', '2'].map((a) => core('ConfigMap', 'twice', { data: { a } }));
      expect(run(copies, { tool: 'helm3' }).out).toEqual([copies[1]]);
    });

    it('merges hooks that differ only in their events', () => {
      const account = core('ServiceAccount', 'tasks');
      const { out } = run([asHook(account, 'pre-install'), asHook(account, 'pre-delete')], ARGOCD);
      expect(out.map(({ metadata }) => metadata.annotations[HOOK])).toEqual(['pre-install,pre-delete']);
    });

    it.each([
      [[asHook(job('task', { args: ['up'] }), 'pre-install'), asHook(job('task', { args: ['down'] }), 'pre-delete')]],
      [[fixture().configuration, fixture({ webhook: { name: 'other.example.com' } }).configuration]],
    ])('says so where a copy cannot be spared', (copies) => {
      const { out, left } = run(copies, ARGOCD);
      expect(out).toEqual(copies);
      expect(left).toContainEqual(
        expect.objectContaining({ rule: 'duplicate-resource', text: expect.stringContaining('rename one') }),
      );
    });
  });

  describe('hooks', () => {
    it('adds before-hook-creation where that loses nothing', () => {
      const hooks = [
        asHook(core('ServiceAccount', 'a'), 'pre-delete', 'hook-succeeded, hook-failed'),
        asHook(core('ServiceAccount', 'b'), 'pre-delete'),
        asHook(core('Pod', 'c'), 'test', 'hook-succeeded'),
        asHook(core('PersistentVolumeClaim', 'd'), 'pre-install', 'hook-failed'),
      ];
      const { out, left } = run(hooks, { tool: 'helm3' });
      expect(out[0].metadata.annotations[POLICY]).toBe('hook-succeeded, hook-failed, before-hook-creation');
      expect(out.slice(1)).toEqual(hooks.slice(1));
      expect(left.map(({ object }) => object.name)).toEqual(['d']);
    });

    const rbac = (kind: string, rest: object = {}) => ({
      apiVersion: 'rbac.authorization.k8s.io/v1',
      kind,
      metadata: { name: 'setup' },
      ...rest,
    });
    const reads = { envFrom: [{ configMapRef: { name: 'settings' } }, { secretRef: { name: 'password' } }] };
    const release = (container: object) => [
      core('ConfigMap', 'settings', { data: { level: 'strict' } }),
      asHook(core('Secret', 'password'), 'pre-install'),
      asHook(job('unrelated'), 'post-install'),
      ...[
        core('ServiceAccount', 'setup'),
        rbac('ClusterRole'),
        rbac('ClusterRoleBinding', {
          roleRef: { kind: 'ClusterRole', name: 'setup' },
          subjects: [{ kind: 'ServiceAccount', name: 'setup', namespace: NS }],
        }),
        job('setup', { ...reads, ...container }, { serviceAccountName: 'setup' }),
      ].map((object) => asHook(object, 'post-install', 'hook-succeeded')),
    ];

    it('reruns a settings hook on upgrade, with what it needs', () => {
      const { out, left } = run(release({}), { tool: 'helm3' });
      expect(out.map(({ metadata }) => metadata.annotations?.[HOOK])).toEqual([
        undefined,
        'pre-install',
        'post-install',
        ...Array(4).fill('post-install,post-upgrade'),
      ]);
      expect(left).toEqual([]);
    });

    it('does not repeat a migration', () => {
      const { out, leftRules } = run(release({ args: ['migrate'] }));
      expect(out.at(-1).metadata.annotations[HOOK]).toBe('post-install');
      expect(leftRules).toEqual(['stale-after-upgrade']);
    });
  });

  it('lists a certificate that each render makes anew, and takes no dropped placeholder for one', () => {
    const options = {
      tool: 'argocd',
      keepsTwins: false,
      kubeVersion: '1.34',
      capturedAt: new Date().toISOString(),
    } as const;
    const located = (objects: any[]) => objects.map((object) => ({ object, location: { file: 'in.yaml', line: 1 } }));
    const left = (first: any, second: any) =>
      harden(located(first.objects), options, located(second.objects)).left.map((note) => note.rule);
    expect(left(fixture(), webhookFixture({ name: NS }))).toEqual(['unstable-certificate']);
    const injected = fixture();
    injected.configuration.metadata.annotations = { 'cert-manager.io/inject-ca-from': 'hook/serving' };
    injected.webhook.clientConfig.caBundle = 'Cg==';
    expect(left(injected, injected)).toEqual([]);
  });

  describe('checksums', () => {
    const mounts = {
      container: { volumeMounts: [{ name: 'c', mountPath: '/c' }] },
      podSpec: { volumes: [{ name: 'c', configMap: { name: 'settings' } }] },
    };
    const settings = (data: object) => core('ConfigMap', 'settings', { data });
    const checksumIn = (objects: any[]) =>
      run(objects).out.find(({ kind }) => kind === 'Deployment').spec.template.metadata.annotations?.[
        'webhook-doctor/checksum'
      ];

    it("follow a backend's settings, and nothing else", () => {
      const { objects } = fixture(mounts);
      const first = checksumIn([...objects, settings({ a: '1', b: '2' })]);
      expect(first).toMatch(/^[\da-f]{64}$/);
      expect(checksumIn([...objects, settings({ b: '2', a: '1' })])).toBe(first);
      const hardened = run([...objects, settings({ a: '1', b: '2' })]).out.slice(0, -1);
      expect(checksumIn([...hardened, settings({ a: '1', b: '3' })])).not.toBe(first);
    });

    it('leave out settings that an upgrade does not write', () => {
      const { objects } = fixture(mounts);
      expect(checksumIn([...objects, asHook(settings({ a: '1' }), 'pre-install')])).toBeUndefined();
      expect(checksumIn([...objects, asHook(settings({ a: '1' }), 'pre-install,pre-upgrade')])).toBeDefined();
    });

    it('reach any pod that reads a Secret at its start', () => {
      const reader = workloadObject({
        name: 'app',
        namespace: NS,
        container: { envFrom: [{ secretRef: { name: 'token' } }] },
      });
      const [one, other] = ['a', 'b'].map((token) =>
        checksumIn([reader, core('Secret', 'token', { stringData: { token } })]),
      );
      expect(one).not.toBe(other);
    });

    it("are not added beside the chart's own, or for another program's mounted files", () => {
      const own = fixture(mounts);
      own.workload.spec.template.metadata.annotations = { 'checksum/config': 'abc' };
      expect(checksumIn([...own.objects, settings({ a: '1' })])).toBeUndefined();
      expect(
        checksumIn([workloadObject({ name: 'app', namespace: NS, ...mounts }), settings({ a: '1' })]),
      ).toBeUndefined();
    });
  });

  it.each<[string, () => any, (object: any) => any]>([
    ['webhook', fixture, (object) => object.webhooks[0].clientConfig],
    ['CRD', () => conversionFixture({ name: NS }), (object) => object.spec.conversion.webhook.clientConfig],
    ['APIService', () => apiServiceFixture({ name: NS }), (object) => object.spec],
  ])("drops a %s's bundle only if it is a placeholder that is filled", (_, make, holderIn) => {
    const bundleAfter = (caBundle: string | undefined, annotations: object) => {
      const { objects } = make();
      objects.at(-1).metadata.annotations = annotations;
      holderIn(objects.at(-1)).caBundle = caBundle ?? holderIn(objects.at(-1)).caBundle;
      return holderIn(run(objects).out.at(-1)).caBundle;
    };
    const injected = { 'cert-manager.io/inject-ca-from': 'hook/serving' };
    expect([bundleAfter('Cg==', injected), bundleAfter('', injected)]).toEqual([undefined, undefined]);
    expect(bundleAfter('Cg==', {})).toBe('Cg==');
    expect(bundleAfter(undefined, injected)).toMatch(/^LS0t/);
  });
});
