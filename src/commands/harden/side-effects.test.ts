import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { rule, webhookFixture, workloadObject } from '../../../test/support/cluster/fixtures.ts';
import { modelOf } from '../../analysis/delivery/models.ts';
import { lint } from '../lint/lint.ts';
import { harden } from './harden.ts';

const NS = 'hook';
const TOOLS = ['helm3', 'helm4', 'argocd', 'flux-helm', 'flux-kustomize', 'kubectl'] as const;
const HOOK = 'helm.sh/hook';
const POLICY = 'helm.sh/hook-delete-policy';
const { ca, certificate } = webhookFixture({ name: NS });
const capturedAt = new Date().toISOString();

const located = (objects: any[]) => objects.map((object, line) => ({ object, location: { file: 'in.yaml', line } }));
const core = (kind: string, name: string, rest: object = {}) => ({
  apiVersion: 'v1',
  kind,
  metadata: { name, namespace: NS },
  ...rest,
});
const as = (object: any, events?: string, policy?: string) => {
  const annotations = { ...object.metadata.annotations, [HOOK]: events, ...(policy && { [POLICY]: policy }) };
  return structuredClone(events ? { ...object, metadata: { ...object.metadata, annotations } } : object);
};
const reads = { envFrom: [{ configMapRef: { name: 'settings' } }, { secretRef: { name: 'token' } }] };
const podSpec = { serviceAccountName: 'app' };
const app = workloadObject({ name: 'app', namespace: NS, container: reads, podSpec });
const job = {
  ...core('Job', 'setup', { spec: { template: { spec: { ...podSpec, containers: [{ name: 'main', ...reads }] } } } }),
  apiVersion: 'batch/v1',
};
const account = core('ServiceAccount', 'app');
const settings = (level: string) => core('ConfigMap', 'settings', { data: { level } });
const secret = (token: string) => core('Secret', 'token', { stringData: { token } });

function run(objects: any[], tool: (typeof TOOLS)[number], second?: any[], kubeVersion = '1.34') {
  const options = { tool, keepsTwins: Boolean(modelOf(tool).isHelm), kubeVersion, capturedAt };
  const result = harden(located(objects), options, second && located(second));
  return { ...result, out: result.objects.filter(Boolean) as any[] };
}

const role = fc.tuple(
  fc.constantFrom(undefined, undefined, 'pre-install', 'post-install', 'post-install,post-upgrade', 'post-delete'),
  fc.constantFrom(undefined, 'hook-succeeded', 'hook-failed', 'before-hook-creation,hook-succeeded'),
);
const copies = (minLength: number, maxLength: number) => fc.array(role, { minLength, maxLength });
const release = fc
  .record({
    resources: fc.subarray(['pods', 'configmaps', 'serviceaccounts', 'secrets'], { minLength: 1 }),
    strategy: fc.constantFrom('RollingUpdate', 'Recreate'),
    isInjected: fc.boolean(),
    roles: fc.tuple(copies(1, 2), copies(0, 1), copies(0, 1), copies(1, 2), copies(0, 1)),
  })
  .map(({ resources, strategy, isInjected, roles }) => {
    const rules = [rule(resources, ['CREATE', 'UPDATE'])];
    const own = webhookFixture({ name: NS, ca, certificate, rules, container: reads });
    own.workload.spec.strategy = { type: strategy };
    if (isInjected) {
      own.configuration.metadata.annotations = { 'cert-manager.io/inject-ca-from': 'hook/serving' };
      own.webhook.clientConfig.caBundle = 'Cg==';
    }
    const varied = [own.configuration, job, account, settings('strict'), secret('a')];
    return [...own.backend, app, ...varied.flatMap((object, index) => roles[index]!.map((how) => as(object, ...how)))];
  });

describe("harden's own faults", () => {
  it.each(TOOLS)('are none under %s, and a second pass changes nothing', { timeout: 120_000 }, (tool) => {
    const property = fc.property(release, fc.constantFrom('1.34', '1.27'), (objects, kubeVersion) => {
      const faultsIn = (all: any[]) =>
        lint({ tool, render: { manifests: located(all) } }, { kubeVersion, capturedAt })
          .findings.filter(({ severity, rule }) => severity !== 'info' && rule !== 'wide-exemption')
          .map(({ id }) => id);
      const { out } = run(objects, tool, undefined, kubeVersion);
      expect(faultsIn(objects)).toEqual(expect.arrayContaining(faultsIn(out)));
      expect(run(out, tool, undefined, kubeVersion).changes).toEqual([]);
    });
    fc.assert(property, { seed: 7, numRuns: 15 });
  });

  it('are named where a change is left out for them, and the other changes are made', () => {
    const { backend, configuration } = webhookFixture({ name: NS, ca, certificate, rules: [rule(['pods'])] });
    const twins = [
      as(configuration, 'post-delete', 'before-hook-creation,hook-succeeded'),
      as(configuration, 'post-install,post-upgrade'),
    ];
    const { changes, left } = run([...backend, ...twins], 'flux-helm');
    expect(new Set(changes.map(({ rule }) => rule))).toEqual(new Set(['restart-deadlock']));
    expect(left).toMatchObject([
      { rule: 'duplicate-resource', text: expect.stringContaining('would cause hook-leftover') },
    ]);
  });

  it('include no hook that is deleted while pods use it', () => {
    const { out, left } = run([app, as(account, 'pre-install,pre-upgrade', 'hook-failed')], 'helm3');
    expect(out[1].metadata.annotations[POLICY]).toBe('hook-failed');
    expect(left).toMatchObject([{ rule: 'hook-leftover', text: expect.stringContaining('Deployment hook/app') }]);
  });

  it("include no rerun of a running pod's service account", () => {
    const hooks = [as(job, 'post-install'), as(account, 'pre-install'), settings('strict')];
    const eventsIn = (objects: any[]) => run(objects, 'helm3').out.map(({ metadata }) => metadata.annotations?.[HOOK]);
    expect(eventsIn([...hooks, app]).slice(0, 2)).toEqual(['post-install,post-upgrade', 'pre-install']);
    expect(eventsIn(hooks)[1]).toBe('pre-install,pre-upgrade');
  });

  it('include no checksum of what each render makes anew', () => {
    for (const token of ['qXbTeRwmZk', '9f2c41d07be35a68', '0b5e7a52-1c1d-4f0e-9a57-6f1d2c3b4a59'])
      expect(run([app, secret(token)], 'argocd').changes).toEqual([]);
    expect(run([app, settings('a')], 'argocd', [app, settings('b')]).changes).toEqual([]);
    expect(run([app, settings('a')], 'argocd', [app, settings('a')]).changes).toHaveLength(1);
  });
});
