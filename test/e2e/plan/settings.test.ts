// The real tools upgrade with their settings, and plan must have said what happens.
// WEBHOOK_DOCTOR_PLAN_FIRST_SEED draws other scenes.
import { dirname } from 'node:path';
import fc from 'fast-check';
import { beforeAll, expect, it } from 'vitest';
import { Application, conversionFixture, describeCluster, webhookFixture } from '../../support/cluster/index.ts';
import { annotated, configMap, job } from '../../support/delivering.ts';
import { INJECT, writeChart, writeManifests } from '../../support/generated-charts.ts';
import { applyAs, FLUX, fluxLabels, kustomization, marked } from '../../support/incidents/gitops.ts';
import { runProductJson } from '../../support/product.ts';

const SEED = Number(process.env.WEBHOOK_DOCTOR_PLAN_FIRST_SEED ?? 1);
const OPTIONS = 'argocd.argoproj.io/sync-options';
const IGNORING = [{ group: '*', kind: '*', jqPathExpressions: ['.webhooks[]?.clientConfig.caBundle'] }];

// The tool that installs, the one that upgrades, and its flags.
const HELM_ROUTES = [
  ['helm3', 'helm3', '--force'],
  ['helm3', 'helm3', '--take-ownership'],
  ['helm3', 'helm3', '--force --take-ownership'],
  ['helm3', 'helm4', '--force-replace'],
  ['helm3', 'helm4', '--force-conflicts'],
  ['helm3', 'helm4', '--force-conflicts --server-side=true'],
  ['helm4', 'helm4', '--take-ownership'],
  ['helm4', 'helm4', '--force-conflicts'],
  ['helm4', 'helm4', '--force-conflicts --take-ownership'],
  ['helm4', 'helm4', '--force-replace'],
  ['helm4', 'helm4', '--force-replace --server-side=false'],
] as const;

// The Application's options, and each object's in the new version.
const ARGO_ROUTES = [
  ['Replace=true', ''],
  ['Replace=true', 'Replace=false'],
  ['Replace=true,Force=true', ''],
  ['Replace=true,RespectIgnoreDifferences=true', ''],
  ['ServerSideApply=true', ''],
  ['ServerSideApply=true', 'Force=true'],
  ['ServerSideApply=true', 'Force=true,ServerSideApply=false'],
  ['ServerSideApply=true', 'Replace=true'],
  ['', 'Replace=true,Force=true'],
  ['', 'Force=true'],
] as const;

const shape = fc.record({
  bundle: fc.constantFrom(undefined, undefined, '', 'Cg=='),
  extra: fc.constantFrom('none', 'none', 'immutable', 'stranger', 'job'),
  ignores: fc.boolean(),
});

/** What a setting is there for, so that no seed leaves it untried. */
function purposeOf(settings: string): object {
  if (settings.includes('--take-ownership')) return { bundle: undefined, extra: 'stranger' };
  if (settings.includes('Force=true')) return { extra: 'immutable' };
  if (settings.includes('Respect')) return { bundle: undefined, extra: 'none', ignores: true };
  return {};
}

function scenes<T>(prefix: string, routes: readonly T[]) {
  return routes.flatMap((route, index) =>
    fc.sample(shape, { seed: SEED * 100 + index, numRuns: 2 }).map((drawn, turn) => {
      const title = String(route);
      return { name: `${prefix}-${index}-${turn}`, route, title, ...drawn, ...(turn === 0 && purposeOf(title)) };
    }),
  );
}

function versionsOf({ name, bundle, extra }) {
  const { configuration, webhook, caBundle } = webhookFixture({ name, webhook: { failurePolicy: 'Ignore' } });
  webhook.clientConfig.caBundle = bundle;
  const injected = annotated(configuration, { [INJECT]: `${name}/serving` });
  const secret = { apiVersion: 'v1', kind: 'Secret', metadata: { name: 'serving', namespace: name } };
  const sealed = (value: string) => ({ ...configMap('sealed', value, name), immutable: true });
  const [from, to] = {
    none: [[], []],
    immutable: [[sealed('a')], [sealed('b')]],
    stranger: [[], [configMap('stranger', 'a', name)]],
    job: [[job('task', name)], [job('task', name)]],
  }[extra as string]!;
  return { injected, secret, caBundle, from: [injected, secret, ...from], to: [injected, secret, ...to] };
}

describeCluster(
  'delivery settings against the real tools',
  { argocd: true, programs: ['helm3', 'helm4', 'kubectl', 'flux'] },
  (cluster) => {
    beforeAll(() => cluster.api.apply(...FLUX));

    async function fill(object, path: string, value: unknown): Promise<void> {
      const url = `${await cluster.api.pathOf(object)}?fieldManager=injector`;
      await cluster.api.patch(url, [{ op: 'add', path, value }], 'json');
    }

    async function predict(args: string[], programs: any[] = []) {
      const { json, code, stderr } = await runProductJson(args, { kubeconfig: cluster.kubeconfig, programs });
      expect(code, stderr).not.toBe(2);
      return json;
    }

    const warnsOf = ({ findings }, { kind, metadata }) =>
      findings.some(
        ({ rule, object, severity }) =>
          rule === 'field-conflict' && object.kind === kind && object.name === metadata.name && severity !== 'info',
      );

    /** `upgrade` gives the tool's error, or nothing. */
    async function compare(scene, versions, plan: () => Promise<any>, upgrade: () => Promise<string>): Promise<void> {
      const { injected, secret, caBundle } = versions;
      await fill(injected, '/webhooks/0/clientConfig/caBundle', caBundle);
      await fill(secret, '/data', { 'tls.crt': caBundle });
      if (scene.extra === 'stranger') await cluster.api.create(configMap('stranger', 'a', scene.name));
      const before = await cluster.api.get(secret);
      const planned = await plan();
      const error = await upgrade();
      const told = JSON.stringify([error, planned.changes], null, 1);
      const conflicts = planned.changes.filter(({ action }) => action === 'conflict');
      expect(conflicts.length > 0, told).toBe(error !== '');
      if (error) {
        const failing = planned.findings.filter(({ severity }) => severity === 'error');
        expect(
          failing.map(({ object }) => object),
          told,
        ).toContainEqual(conflicts[0].object);
        return;
      }
      const [configuration, after] = await Promise.all([cluster.api.get(injected), cluster.api.get(secret)]);
      const { why } = planned.changes.find(({ object }) => object.kind === 'Secret');
      expect(
        { bundle: warnsOf(planned, injected), keys: warnsOf(planned, secret), recreated: why.includes('anew') },
        told,
      ).toEqual({
        bundle: configuration.webhooks[0].clientConfig.caBundle !== caBundle,
        keys: after.data?.['tls.crt'] !== caBundle,
        recreated: after.metadata.uid !== before.metadata.uid,
      });
    }

    it.concurrent.each(scenes('helm', HELM_ROUTES))('$title, with the bundle $bundle and $extra', async (scene) => {
      const { name, route } = scene;
      const [installer, tool, flags] = route;
      const versions = versionsOf(scene);
      await cluster.createNamespace(name);
      await cluster[installer](['install', name, writeChart({ templates: versions.from }), '-n', name]);
      const chart = writeChart({ templates: versions.to });
      const common = ['-n', name, ...flags.split(' ')];
      await compare(
        scene,
        versions,
        () => predict(['plan', '--release', name, '--to', chart, '--via', tool, ...common], [tool]),
        async () => {
          const { code, stderr } = await cluster[tool](['upgrade', name, chart, ...common], { allowFailure: true });
          return code === 0 ? '' : stderr;
        },
      );
      await cluster.api.delete(versions.injected);
    });

    // One at a time, since a busy controller can lose a request.
    it.each(scenes('argo', ARGO_ROUTES))(
      'Argo CD $title, with the bundle $bundle and $extra, ignoring: $ignores',
      async (scene) => {
        const {
          name,
          route: [general, own],
          ignores,
        } = scene;
        const versions = versionsOf(scene);
        const application = new Application(cluster, name);
        const syncPolicy = { syncOptions: general ? general.split(',') : [] };
        await cluster.createNamespace(name);
        await application.point(writeManifests(versions.from), {
          syncPolicy,
          ignoreDifferences: ignores ? IGNORING : undefined,
        });
        await application.sync();
        const next = writeManifests(versions.to.map((object) => annotated(object, { [OPTIONS]: own })));
        await compare(
          scene,
          versions,
          () => predict(['plan', '--release', name, '--to', next, '--via', 'argocd']),
          async () => {
            await application.point(next);
            const { phase, message } = (await application.sync()).status.operationState;
            return phase === 'Succeeded' ? '' : message;
          },
        );
        await application.delete({ cascade: false });
        await cluster.api.delete(versions.injected);
      },
    );

    const BUNDLES = { omitted: undefined, empty: '', null: null, placeholder: 'Cg==' };
    const registrations = ['webhook', 'definition'].flatMap((type) =>
      Object.keys(BUNDLES).map((bundle) => [type, bundle]),
    );

    it.concurrent.each(registrations)(
      'sees drift where flux diff does: a %s whose bundle is %s',
      async (type, bundle) => {
        const name = `flux-${type}-${bundle}`;
        const fixture: any = type === 'webhook' ? webhookFixture({ name }) : conversionFixture({ name });
        const registration = annotated(fixture.configuration ?? fixture.crd, { [INJECT]: `${name}/serving` });
        const { clientConfig } = registration.webhooks?.[0] ?? registration.spec.conversion.webhook;
        const owner = kustomization(name, [registration], {
          prune: true,
          interval: '1m',
          sourceRef: { kind: 'GitRepository', name },
        });
        await cluster.api.apply(owner);
        delete clientConfig.caBundle;
        await applyAs(cluster, 'kustomize-controller', [marked(registration, fluxLabels('kustomize', name))]);
        const holder = type === 'webhook' ? '/webhooks/0' : '/spec/conversion/webhook';
        await fill(registration, `${holder}/clientConfig/caBundle`, fixture.caBundle);

        clientConfig.caBundle = BUNDLES[bundle!];
        const file = writeManifests([registration]);
        const diff = await cluster.flux(
          ['diff', 'kustomization', name, '--path', dirname(file), '--progress-bar=false'],
          { allowFailure: true },
        );
        const drifts = diff.stdout.includes('caBundle');
        expect(diff.code, diff.stdout + diff.stderr).toBe(drifts ? 1 : 0);
        const via = ['--via', 'flux-kustomize'];
        const reports = await Promise.all([
          predict(['lint', file, ...via]),
          predict(['plan', '--release', name, '--to', file, ...via]),
        ]);
        expect(reports.map((report) => warnsOf(report, registration))).toEqual([drifts, drifts]);
        await cluster.api.delete(registration);
      },
    );
  },
);
