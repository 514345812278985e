// Real Helm 3, Helm 4, Argo CD and kubectl deliver generated charts, and lint and plan must have said what happens.
// WEBHOOK_DOCTOR_PLAN_SEEDS=100 runs more seeds; WEBHOOK_DOCTOR_PLAN_FIRST_SEED says where they start.
import { isDeepStrictEqual } from 'node:util';
import { expect, it, vi } from 'vitest';
import { ignoreNotFound } from '../../support/cluster/api.ts';
import { Application, base64, createCa, describeCluster, namespaceObject } from '../../support/cluster/index.ts';
import {
  CONTESTED_SHAPES,
  generateContested,
  generateVersions,
  INJECT,
  type Version,
  writeChart,
  writeManifests,
} from '../../support/generated-charts.ts';
import { runProductJson } from '../../support/product.ts';

const FIRST_SEED = Number(process.env.WEBHOOK_DOCTOR_PLAN_FIRST_SEED ?? 1);
const SEEDS = Array.from(
  { length: Number(process.env.WEBHOOK_DOCTOR_PLAN_SEEDS ?? 8) },
  (_, index) => FIRST_SEED + index,
);

// The tool that installs, and the one that goes on from there.
const ROUTES = [
  ['helm3', 'helm3'],
  ['helm4', 'helm4'],
  ['kubectl', 'kubectl'],
  ['helm3', 'helm4'],
  ['argocd', 'argocd'],
] as const;

const COLLECTIONS = {
  ConfigMap: '/api/v1/configmaps',
  Secret: '/api/v1/secrets',
  ClusterRole: '/apis/rbac.authorization.k8s.io/v1/clusterroles',
  ValidatingWebhookConfiguration: '/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations',
  CustomResourceDefinition: '/apis/apiextensions.k8s.io/v1/customresourcedefinitions',
};

const FILLED = {
  ValidatingWebhookConfiguration: ['/webhooks/0/clientConfig/caBundle'],
  CustomResourceDefinition: ['/spec/conversion/webhook/clientConfig/caBundle'],
  Secret: ['/data/tls.crt', '/data/tls.key'],
};

const HOOK_FINALIZER = 'argocd.argoproj.io/hook-finalizer';

type Tool = (typeof ROUTES)[number][number];
type Filled = keyof typeof FILLED;
type Seen = Map<string, any>;

const idOf = (kind: string, name: string) => `${kind}/${name}`;
const isEstablished = ({ type, status }: any) => type === 'Established' && status === 'True';
const flat = ({ crds, templates }: Version) => [...crds, ...templates];

function contentOf({ status: _status, metadata: { uid, labels, annotations }, ...rest }: any): object {
  const { 'kubectl.kubernetes.io/last-applied-configuration': _copy, ...written } = annotations;
  return { uid, labels, written, rest };
}

function actionsBetween(before: Seen, after: Seen): Record<string, string> {
  const actionOf = (id: string) => {
    if (!before.has(id) || !after.has(id)) return before.has(id) ? 'delete' : 'create';
    return isDeepStrictEqual(contentOf(before.get(id)), contentOf(after.get(id))) ? 'unchanged' : 'update';
  };
  return Object.fromEntries([...new Set([...before.keys(), ...after.keys()])].map((id) => [id, actionOf(id)]));
}

function markedIn({ templates }: Version, mark: RegExp): string[] {
  const lastCopies = new Map(templates.map(({ kind, metadata }) => [idOf(kind, metadata.name), metadata.annotations]));
  return [...lastCopies].flatMap(([id, marks]) => (mark.test(JSON.stringify(marks)) ? [id] : []));
}

function predictedBy(changes: any[]): Record<string, string> {
  return Object.fromEntries(changes.map(({ object, action }) => [idOf(object.kind, object.name), action]));
}

describeCluster('plan against the real tools', { argocd: true, programs: ['helm3', 'helm4', 'kubectl'] }, (cluster) => {
  const bundle = base64(createCa().cert);

  async function objectsOf(release: string): Promise<any[]> {
    const lists = Object.values(COLLECTIONS).map((path) =>
      cluster.api.list(`${path}?labelSelector=generated%3D${release}`),
    );
    return (await Promise.all(lists)).flat();
  }

  async function observe(release: string): Promise<Seen> {
    const staying = (await objectsOf(release)).filter(({ metadata }) => !metadata.deletionTimestamp);
    return new Map(staying.map((object) => [idOf(object.kind, object.metadata.name), object]));
  }

  async function inject(release: string): Promise<void> {
    for (const { kind, metadata } of (await observe(release)).values()) {
      if (!metadata.annotations[INJECT]) continue;
      const collection = kind === 'Secret' ? `/api/v1/namespaces/${release}/secrets` : COLLECTIONS[kind as Filled];
      const path = `${collection}/${metadata.name}`;
      const patch = FILLED[kind as Filled].map((field) => ({ op: 'add', path: field, value: bundle }));
      await cluster.api.patch(`${path}?fieldManager=injector`, patch, 'json');
      // Only an established CRD insists on a valid bundle.
      if (kind !== 'CustomResourceDefinition') continue;
      const conditions = async () => (await cluster.api.get(path)).status.conditions;
      await vi.waitUntil(async () => (await conditions())?.some(isEstablished), { timeout: 30_000 });
    }
  }

  /** Now and then Argo CD deletes a hook of two phases but keeps its own finalizer on it, which files cannot foretell. */
  async function finishDeletions(release: string): Promise<void> {
    for (const object of await objectsOf(release)) {
      if (!object.metadata.deletionTimestamp || !object.metadata.finalizers?.includes(HOOK_FINALIZER)) continue;
      await cluster.api.patch(object, { metadata: { finalizers: null } }).catch(ignoreNotFound);
    }
  }

  async function deliverWithArgo(verb: string, release: string, path: string, prune: boolean) {
    const application = new Application(cluster, release);
    if (verb === 'uninstall') return application.delete().then(() => ({ code: 0, stderr: '' }));
    await application.point(path);
    const { operationState } = (await application.sync({ prune })).status;
    await finishDeletions(release);
    return { code: operationState.phase === 'Succeeded' ? 0 : 1, stderr: JSON.stringify(operationState) };
  }

  function deliver(tool: Tool, verb: string, release: string, path: string, prune = false) {
    if (tool === 'argocd') return deliverWithArgo(verb, release, path, prune);
    const options = { allowFailure: true };
    if (tool !== 'kubectl')
      return cluster[tool]([verb, release, ...(verb === 'uninstall' ? [] : [path]), '-n', release], options);
    if (verb === 'uninstall') return cluster.kubectl(['delete', '--ignore-not-found', '-f', path], options);
    return cluster.kubectl(['apply', '-f', path, ...(prune ? ['--prune', '-l', `generated=${release}`] : [])], options);
  }

  async function predict(tool: Tool, release: string, args: string[]): Promise<any> {
    const { json, code, stderr } = await runProductJson(
      [...args, '--via', tool, '-n', release, '--release-name', release],
      {
        kubeconfig: cluster.kubeconfig,
        programs: [tool === 'argocd' ? 'helm3' : tool],
      },
    );
    expect(code, stderr).not.toBe(2);
    return { ...json, code };
  }

  /** Whether it went through. A failure must have been planned as a conflict over the object that the tool names. */
  function agreeOnFailure(planned: any, real: { code: number | null; stderr: string }): boolean {
    const conflicts = planned.changes.filter(({ action }: any) => action === 'conflict');
    expect(conflicts.length > 0, `${real.stderr}\n${JSON.stringify(conflicts)}`).toBe(real.code !== 0);
    if (real.code === 0) return true;
    expect(
      conflicts.some(({ object }: any) => real.stderr.includes(object.name)),
      real.stderr,
    ).toBe(true);
    expect(planned.code).toBe(1);
    return false;
  }

  const casesOf = (seeds: number[], isContested: boolean) =>
    seeds.flatMap((seed) =>
      ROUTES.map(([first, tool], route) => {
        const release = `${isContested ? 'c' : 's'}${seed}r${route}`;
        return { seed, first, tool, release, isContested };
      }),
    );
  const cases = [
    ...casesOf(SEEDS, false),
    ...casesOf(SEEDS.slice(0, Math.max(CONTESTED_SHAPES, SEEDS.length / 2)), true).filter(
      ({ first, tool }) => first === tool,
    ),
  ];

  it.concurrent.each(cases)(
    '$release: seed $seed, installed by $first and then under $tool',
    async ({ seed, first, tool, release, isContested }) => {
      const versions = isContested
        ? generateContested(release, seed)
        : generateVersions(release, seed, tool === 'argocd');
      const [from, to] = versions.map((version, index) =>
        tool === 'kubectl' ? writeManifests(flat(version)) : writeChart(version, `${index + 1}.0.0`),
      ) as [string, string];
      const prune = seed % 2 === 0;
      await cluster.api.apply(namespaceObject(release));

      const installed = await deliver(first, 'install', release, from);
      if (isContested) expect(installed.code, installed.stderr).toBe(0);
      else if (first === tool) {
        const { findings } = await predict(tool, release, ['lint', from]);
        const refusals = findings.filter(
          ({ severity, message }: any) => severity === 'error' && /the install fails/.test(message),
        );
        expect(refusals.length > 0, installed.stderr).toBe(installed.code !== 0);
      }
      if (installed.code !== 0) return;
      await inject(release);

      const starts = [
        ...(first === tool ? [['--from', from]] : []),
        ...(tool === 'kubectl' ? [] : [['--release', release]]),
      ];
      const plans = await Promise.all(
        starts.map((start) => predict(tool, release, ['plan', ...start, '--to', to, ...(prune ? ['--prune'] : [])])),
      );
      const before = await observe(release);
      const upgraded = await deliver(tool, 'upgrade', release, to, prune);
      const after = await observe(release);
      const wanted = new Set(flat(versions[1]).map(({ kind, metadata }) => idOf(kind, metadata.name)));
      const ordinary = versions[0].templates
        .filter(({ metadata }) => !metadata.annotations['helm.sh/hook'])
        .map(({ kind, metadata }) => idOf(kind, metadata.name));
      // Under Helm 4 the copies of a duplicate race on install, so files cannot tell which one the upgrade finds.
      const raced = first === 'helm4' ? ordinary.filter((id, index) => ordinary.indexOf(id) !== index) : [];
      for (const [index, planned] of plans.entries()) {
        if (!agreeOnFailure(planned, upgraded)) continue;
        const actual = actionsBetween(before, after);
        const predicted = predictedBy(planned.changes);
        for (const [id, action] of Object.entries(actual)) {
          if (action === 'unchanged' && (!wanted.has(id) || predicted[id] === 'left-behind'))
            actual[id] = 'left-behind';
          if (
            starts[index]![0] === '--from' &&
            raced.includes(id) &&
            [action, predicted[id]].every((each) => each === 'update' || each === 'unchanged')
          )
            actual[id] = predicted[id]!;
        }
        expect(predicted, `upgrade ${starts[index]![0]}`).toEqual(actual);
      }

      if (isContested) return;

      const removal = await predict(tool, release, [
        'plan',
        ...(tool === 'kubectl' ? ['--from', to] : ['--release', release]),
        '--uninstall',
      ]);
      const fromFiles = tool === 'argocd' && (await predict(tool, release, ['plan', '--from', to, '--uninstall']));
      const uninstalled = await deliver(tool, 'uninstall', release, to);
      if (!agreeOnFailure(removal, uninstalled)) return;
      const left = await observe(release);
      // What an earlier version left behind is no longer the release's, and nothing touches it.
      // Argo CD goes on tracking it. After a failed upgrade, what the release holds depends on how far that got.
      const claimed =
        upgraded.code === 0 && tool !== 'argocd' ? wanted : new Set(Object.keys(predictedBy(removal.changes)));
      const isOurs = (id: string) => claimed.has(id) || !left.has(id);
      const outcome = [...new Set([...after.keys(), ...left.keys()])]
        .filter(isOurs)
        .map((id) => [id, left.has(id) ? 'left-behind' : 'delete']);
      // An Application does not list its delete hooks, so only the files tell what becomes of them.
      const unlisted = fromFiles ? markedIn(versions[1], /(pre|post)-?delete/i) : [];
      const listed = (entries: string[][]) => Object.fromEntries(entries.filter(([id]) => !unlisted.includes(id!)));
      expect(listed(Object.entries(predictedBy(removal.changes))), 'uninstall').toEqual(listed(outcome));
      if (!fromFiles) return;
      expect(JSON.stringify(removal.unknown).includes('delete hooks')).toBe(unlisted.length > 0);
      const stay = unlisted.filter((id) => predictedBy(fromFiles.changes)[id] === 'left-behind');
      // It tidies them by a cache that may not have them yet, so one that asks to be deleted stays now and then.
      const spent = markedIn(versions[1], /hook-?succeeded/i);
      expect(stay, 'delete hooks').toEqual(unlisted.filter((id) => left.has(id) && !spent.includes(id)));
    },
  );
});
