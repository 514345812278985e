// Seeded pairs of chart versions, made of what delivery tools treat differently.
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { scratchFolder } from './cluster/scratch.ts';

export interface Version {
  templates: any[];
  crds: any[];
}

export const INJECT = 'cert-manager.io/inject-ca-from';

const RECREATING = [undefined, 'before-hook-creation', 'before-hook-creation,hook-succeeded', 'hook-succeeded'];
const EVENTS = ['pre-install', 'post-install', 'pre-upgrade', 'post-upgrade', 'pre-delete', 'post-delete', 'test'];

const hook = (policies: (string | undefined)[]) =>
  fc.record({ events: fc.subarray(EVENTS, { minLength: 1, maxLength: 3 }), policy: fc.constantFrom(...policies) });
const ordinary = fc.record({ keep: fc.constantFrom(undefined, undefined, undefined, 'keep', 'other') });
const copy = (role: fc.Arbitrary<object>) =>
  fc.tuple(role, fc.constantFrom('a', 'b')).map(([how, value]) => ({ ...how, value }));
const some = (role: fc.Arbitrary<object>, minLength: number, maxLength: number) =>
  fc.array(copy(role), { minLength, maxLength });
const kind = fc.constantFrom('ConfigMap', 'Secret', 'ClusterRole', 'ValidatingWebhookConfiguration');
const slot = (from: fc.Arbitrary<object[]>, to = from, kinds: fc.Arbitrary<string> = kind) =>
  fc.record({ kind: kinds, from, to });

const injected = (bundles: (string | null | undefined)[], kinds: string[]) =>
  fc
    .constantFrom(...bundles)
    .chain((bundle) => slot(some(fc.constant({ inject: true, bundle }), 1, 1), undefined, fc.constantFrom(...kinds)));

const harmless = fc.oneof(
  { weight: 4, arbitrary: slot(some(ordinary, 0, 1)) },
  { weight: 4, arbitrary: slot(some(hook(RECREATING.slice(0, 3)), 0, 2)) },
  slot(some(hook(['hook-succeeded']), 0, 1), some(hook(RECREATING.slice(0, 3)), 0, 1)),
  slot(some(ordinary, 1, 1), some(hook(RECREATING.slice(0, 3)), 1, 1)),
  injected([undefined], ['ValidatingWebhookConfiguration']),
);

// Each may fail a whole operation, so a chart gets one.
const anyRole = fc.oneof(ordinary, hook([...RECREATING, 'hook-failed']));
const HAZARDS = [
  slot(some(ordinary, 0, 1), some(ordinary, 2, 2)),
  injected(['', 'Cg==', null], ['ValidatingWebhookConfiguration']),
  slot(some(hook(['hook-failed']), 1, 1)),
  slot(
    some(fc.oneof(ordinary, fc.constant({ inCrds: true }), hook(RECREATING)), 0, 1),
    undefined,
    fc.constant('CustomResourceDefinition'),
  ),
  slot(some(hook(RECREATING), 1, 1), some(ordinary, 1, 1)),
  slot(some(anyRole, 1, 2)),
  slot(
    some(fc.constant({ inCrds: true }), 0, 1),
    some(fc.constant({ inCrds: true }), 1, 1),
    fc.constant('CustomResourceDefinition'),
  ),
  slot(some(ordinary, 2, 2), some(ordinary, 0, 2)),
];

const single = (kind: string, from: object, to: fc.Arbitrary<object> = fc.constant(from)) =>
  slot(some(fc.constant(from), 1, 1), some(to, 1, 1), fc.constant(kind));
const converting = (bundle?: string | null) => ({ inject: true, converts: 'Webhook', bundle });
const emptyKeys = (field: string) => single('Secret', { inject: true, emptyIn: field });

// Fields that a controller writes too. The last shape fails no tool.
const CONTESTED = [
  fc.tuple(emptyKeys('data')),
  fc.tuple(single('CustomResourceDefinition', converting('Cg=='))),
  fc.tuple(
    single('CustomResourceDefinition', converting(), fc.record({ converts: fc.constantFrom(undefined, 'None') })),
  ),
  fc.tuple(emptyKeys('stringData'), single('CustomResourceDefinition', converting())),
];

export const CONTESTED_SHAPES = CONTESTED.length;

const argoRole = fc.oneof(
  ordinary,
  fc.record({
    options: fc.constantFrom('Prune=false', 'Delete=false', 'PruneLast=true', 'Replace=true', 'ServerSideApply=true'),
  }),
  fc.record({
    phase: fc.constantFrom('PreSync', 'Sync', 'PostSync', 'Skip', 'SyncFail', 'PreDelete', 'PostDelete'),
    argoPolicy: fc.constantFrom(undefined, 'HookSucceeded', 'HookFailed', 'BeforeHookCreation'),
    events: fc.constantFrom(undefined, undefined, ['pre-install'], ['post-delete']),
  }),
);
const argoSlots = fc.array(slot(some(argoRole, 0, 1)), { minLength: 8, maxLength: 8 });

function bodyOf(kind: string, name: string, { value, bundle, converts, emptyIn, fills }: any): object {
  const clientConfig = { service: { name: 'nobody', namespace: 'default' }, caBundle: bundle };
  if (emptyIn) return { apiVersion: 'v1', [emptyIn]: { 'tls.crt': '', 'tls.key': '' } };
  if (kind === 'ConfigMap') return { apiVersion: 'v1', data: { value } };
  if (kind === 'Secret') return { apiVersion: 'v1', stringData: { value } };
  if (kind === 'ClusterRole') {
    return {
      apiVersion: 'rbac.authorization.k8s.io/v1',
      rules: [
        fills
          ? { apiGroups: [''], resources: ['secrets'], resourceNames: [fills], verbs: ['update'] }
          : { apiGroups: [''], resources: [value], verbs: ['get'] },
      ],
    };
  }
  if (kind === 'CustomResourceDefinition') {
    const versions = [
      { name: 'v1', served: true, storage: true, schema: { openAPIV3Schema: { type: 'object', description: value } } },
    ];
    const names = { kind: 'Thing', plural: 'things' };
    const webhook = converts === 'Webhook' ? { conversionReviewVersions: ['v1'], clientConfig } : undefined;
    const conversion = converts && { strategy: converts, webhook };
    return {
      apiVersion: 'apiextensions.k8s.io/v1',
      spec: { group: `${name}.example.com`, scope: 'Cluster', names, versions, conversion },
    };
  }
  const webhook = {
    name: `${name}.example.com`,
    admissionReviewVersions: ['v1'],
    sideEffects: 'None',
    failurePolicy: 'Ignore',
    timeoutSeconds: value === 'a' ? 3 : 4,
    clientConfig,
    rules: [{ apiGroups: ['none.example.com'], apiVersions: ['v1'], operations: ['CREATE'], resources: ['nothings'] }],
  };
  return { apiVersion: 'admissionregistration.k8s.io/v1', webhooks: [webhook] };
}

function objectOf(release: string, name: string, kind: string, how: any): object {
  const metadata = {
    name: kind === 'CustomResourceDefinition' ? `things.${name}.example.com` : name,
    namespace: kind === 'ConfigMap' || kind === 'Secret' ? release : undefined,
    labels: { generated: release },
    annotations: {
      'example.com/generated': 'true',
      'helm.sh/hook': how.events?.join(','),
      'helm.sh/hook-delete-policy': how.policy,
      'helm.sh/resource-policy': how.keep,
      'argocd.argoproj.io/hook': how.phase,
      'argocd.argoproj.io/hook-delete-policy': how.argoPolicy,
      'argocd.argoproj.io/sync-options': how.options,
      [INJECT]: how.inject ? 'elsewhere/serving' : undefined,
    },
  };
  return JSON.parse(JSON.stringify({ kind, metadata, ...bodyOf(kind, name, how) }));
}

/** Two versions of a chart for the release, which is also their namespace. */
export function generateVersions(release: string, seed: number, forArgo = false): [Version, Version] {
  const slots = fc.tuple(fc.array(harmless, { minLength: 9, maxLength: 9 }), HAZARDS[seed % HAZARDS.length]!);
  const [many, hazard] = fc.sample(slots, { seed, numRuns: 1, unbiased: true })[0]!;
  const marked = forArgo ? fc.sample(argoSlots, { seed, numRuns: 1, unbiased: true })[0]! : [];
  return versionsOf(release, [...many, hazard, ...marked]);
}

/** The same for a small chart around one shape of contested field. */
export function generateContested(release: string, seed: number): [Version, Version] {
  const shape: fc.Arbitrary<any[]> = CONTESTED[seed % CONTESTED.length]!;
  const slots = fc.sample(shape, { seed, numRuns: 1, unbiased: true })[0]!;
  // The role by which the files tell that something fills the first slot.
  const role = [{ fills: `${release}-0` }];
  return versionsOf(release, [...slots, { kind: 'ClusterRole', from: role, to: role }]);
}

function versionsOf(release: string, slots: { kind: string; from: object[]; to: object[] }[]): [Version, Version] {
  const version = (side: 'from' | 'to'): Version => {
    const objects = (inCrds: boolean) =>
      slots.flatMap((each, index) =>
        each[side]
          .filter((how: any) => Boolean(how.inCrds) === inCrds)
          .map((how) => objectOf(release, `${release}-${index}`, each.kind, how)),
      );
    return {
      templates: [objectOf(release, release, 'ConfigMap', { value: side }), ...objects(false)],
      crds: objects(true),
    };
  };
  return [version('from'), version('to')];
}

function toYaml(objects: object[]): string {
  return objects.map((object) => `---\n${JSON.stringify(object, undefined, 1)}\n`).join('');
}

export function writeChart(
  { templates, crds = [] }: { templates: object[]; crds?: object[] },
  version = '1.0.0',
): string {
  const folder = scratchFolder();
  writeFileSync(join(folder, 'Chart.yaml'), `apiVersion: v2\nname: generated\nversion: ${version}\n`);
  for (const [name, objects] of Object.entries({ templates, crds })) {
    mkdirSync(join(folder, name));
    if (objects.length > 0) writeFileSync(join(folder, name, 'all.yaml'), toYaml(objects));
  }
  return folder;
}

export function writeManifests(objects: object[]): string {
  const file = join(scratchFolder(), 'manifests.yaml');
  writeFileSync(file, toYaml(objects));
  return file;
}
