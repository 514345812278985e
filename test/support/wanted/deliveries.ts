// The ways in which an install is delivered. Each can stop half-way, and go on without writing the configuration.
import { join } from 'node:path';
import { expect } from 'vitest';
import { Application, type Manifest, openDefinition, podObject } from '../cluster/index.ts';
import { folderWith } from '../folder-with.ts';
import { FLUX, fluxLabels, kustomization, marked } from '../incidents/gitops.ts';
import { chartOf } from '../repairing.ts';
import type { Install, Parts } from './install.ts';

export type Part = keyof Parts;

export interface Delivery {
  /** Stops once the `first` parts are there, or where the tool's own order allows. It gives the step that delivers the backend. */
  begin(install: Install, first: Part[]): Promise<() => Promise<unknown>>;
  /** What is left to do to the configuration, once the webhook has been judged. */
  complete?(install: Install): Promise<unknown>;
  /** Where the tool keeps its record, if not in Secrets or ConfigMaps beside the backend. */
  records?(install: Install): Manifest[];
}

const BACKEND: Part[] = ['namespace', 'secret', 'service', 'workload'];

export const OWNER_DEFINITIONS = [
  ...FLUX.filter(({ kind }) => kind === 'CustomResourceDefinition'),
  openDefinition('operators.coreos.com', 'ClusterServiceVersion', 'v1alpha1'),
];

const pick = ({ parts }: Install, names: Part[], marks = {}): Manifest[] =>
  names.map((name) => marked(parts[name], name === 'namespace' ? {} : marks));

/** A server-side apply by a program that cannot run here. */
async function write({ cluster: { api } }: Install, manager: string, objects: Manifest[]): Promise<void> {
  for (const object of objects) {
    const path = `${await api.pathOf(object)}?fieldManager=${manager}&force=true`;
    const { status, body } = await api.request('PATCH', path, object, {
      'content-type': 'application/apply-patch+yaml',
    });
    expect(status, body.message).toBeLessThan(300);
  }
}

function partByPart(send: (install: Install, parts: Part[]) => Promise<unknown>): Delivery {
  return {
    async begin(install, first) {
      await send(install, first);
      const rest = BACKEND.filter((part) => !first.includes(part));
      return async () => rest.length > 0 && send(install, rest);
    },
    complete: (install) => send(install, ['configuration']),
  };
}

function kubectl(...flags: string[]): Delivery {
  return partByPart((install, parts) => {
    const input = JSON.stringify({ apiVersion: 'v1', kind: 'List', items: pick(install, parts) });
    return install.cluster.kubectl(['apply', '--validate=false', ...flags, '-f', '-'], { input });
  });
}

interface HelmOptions {
  driver?: 'secret' | 'configmap';
  marks?: (install: Install) => object;
  /** The configuration as the chart holds it, if it does. */
  template?: (configuration: Manifest, install: Install) => Manifest | undefined;
  /** The hooks after which the release stays pending, if not the last ones. */
  stopsAt?: string;
}

function runHelm(program: 'helm3' | 'helm4', install: Install, options: HelmOptions, more: Manifest[] = []) {
  const { driver = 'secret', marks, template = (configuration: Manifest) => configuration } = options;
  const [configuration, ...backend] = pick(install, ['configuration', ...BACKEND], marks?.(install));
  const chart = chartOf(...backend, ...[template(configuration, install) ?? []].flat(), ...more);
  const { name, cluster } = install;
  const flags = ['--install', '--create-namespace', '--disable-openapi-validation', '--timeout=30m'];
  return cluster[program](['upgrade', name, chart, '-n', name, ...flags], { env: { HELM_DRIVER: driver } });
}

/** The release stays pending for as long as the pod of its last hook runs. */
function helm(program: 'helm3' | 'helm4', options: HelmOptions = {}): Delivery {
  return {
    async begin(install) {
      const { cluster, name, version } = install;
      const gate = { namespace: name, labels: { gate: `v${version}` } };
      const annotations = {
        'helm.sh/hook': options.stopsAt ?? 'post-install,post-upgrade',
        'helm.sh/hook-weight': '9',
        'helm.sh/hook-delete-policy': 'before-hook-creation,hook-succeeded',
      };
      const spec = { ...podObject('migrate').spec, restartPolicy: 'Never' };
      const job = {
        apiVersion: 'batch/v1',
        kind: 'Job',
        metadata: { name: 'migrate', annotations },
        spec: { template: { metadata: { labels: gate.labels }, spec } },
      };
      await cluster.setBehaviour(gate, { state: 'running' });
      const running = runHelm(program, install, options, [job]);
      await Promise.race([running, cluster.waitForPods(gate)]);
      return () => Promise.all([running, cluster.setBehaviour(gate, {})]);
    },
  };
}

function asHook(events: string): HelmOptions {
  return { template: (configuration) => marked(configuration, { annotations: { 'helm.sh/hook': events } }) };
}

/** The chart drops the configuration after its first revision, and `heir` delivers it from then on. */
function kept(program: 'helm3' | 'helm4', heir?: Delivery): Delivery {
  const keep = { annotations: { 'helm.sh/resource-policy': 'keep' } };
  return {
    ...helm(program, { template: (object, { version }) => (version === 1 ? marked(object, keep) : undefined) }),
    async complete(install) {
      if (install.version === 1) await runHelm(program, install, { template: () => undefined });
      await heir?.complete?.(install);
    },
  };
}

/** The chart holds only the backend, which registers itself before it is ready. */
function selfRegistering(): Delivery {
  const chart = helm('helm3', { template: () => undefined });
  const register = (install: Install) => write(install, 'manager', pick(install, ['configuration']));
  return {
    async begin(install, first) {
      const finish = await chart.begin(install, first);
      if (first.includes('configuration')) await register(install);
      return finish;
    },
    complete: register,
  };
}

function argoCd(): Delivery {
  const applicationOf = ({ cluster, name }: Install) => new Application(cluster, name);
  const selective = partByPart(async (install, parts) => {
    const resources = pick(install, parts).map(({ apiVersion, kind, metadata: { name } }) => {
      return { group: apiVersion.split('/').at(-2) ?? '', kind, name };
    });
    const { status } = await applicationOf(install).sync({ resources });
    expect(status.operationState.phase, status.operationState.message).toBe('Succeeded');
  });
  return {
    async begin(install, first) {
      const manifests = Object.values(install.parts).map((object) => JSON.stringify(object));
      await applicationOf(install).point(join(folderWith({ 'all.yaml': manifests.join('\n---\n') }), 'all.yaml'));
      return selective.begin(install, first);
    },
    complete: (install) => applicationOf(install).sync(),
    records: ({ name }) => [
      { apiVersion: 'argoproj.io/v1alpha1', kind: 'Application', metadata: { name, namespace: 'argocd' } },
    ],
  };
}

/** With the object of a controller that cannot run here, as it is during a delivery and after one. */
function recorded(delivery: Delivery, recordOf: (install: Install, isDone: boolean) => Manifest): Delivery {
  return {
    async begin(install, first) {
      await install.cluster.api.apply(recordOf(install, false));
      return delivery.begin(install, first);
    },
    async complete(install) {
      await delivery.complete?.(install);
      await install.cluster.api.apply(recordOf(install, true));
    },
    records: (install) => [recordOf(install, true)],
  };
}

const readiness = (isDone: boolean) => [{ type: 'Ready', status: isDone ? 'True' : 'Unknown' }];

function fluxMarks(controller: 'kustomize' | 'helm', { name }: Install, namespace: string): object {
  return {
    labels: { ...fluxLabels(controller, name).labels, [`${controller}.toolkit.fluxcd.io/namespace`]: namespace },
  };
}

function kustomizeController(namespace: string): Delivery {
  return partByPart((install, parts) =>
    write(install, 'kustomize-controller', pick(install, parts, fluxMarks('kustomize', install, namespace))),
  );
}

function helmController(namespace: string): Delivery {
  return helm('helm3', { marks: (install) => fluxMarks('helm', install, namespace) });
}

function kustomizationOf(install: Install, isDone: boolean): Manifest {
  const object = kustomization(install.name, Object.values(install.parts));
  const inventory = isDone || install.version > 1 ? object.status.inventory : undefined;
  return { ...object, status: { conditions: readiness(isDone), inventory } };
}

function helmReleaseOf({ name }: Install, isDone: boolean): Manifest {
  return {
    apiVersion: 'helm.toolkit.fluxcd.io/v2',
    kind: 'HelmRelease',
    metadata: { name, namespace: 'flux-system' },
    spec: { releaseName: name, targetNamespace: name, storageNamespace: name },
    status: { conditions: readiness(isDone) },
  };
}

/** Each version has a ClusterServiceVersion of its own, which replaces the one before. */
function olm(): Delivery {
  const versionOf = ({ name, version, parts }: Install, phase: string, number = version): Manifest => ({
    apiVersion: 'operators.coreos.com/v1alpha1',
    kind: 'ClusterServiceVersion',
    metadata: { name: `${name}.v${number}.0.0`, namespace: name },
    spec: {
      ...(number > 1 && { replaces: `${name}.v${number - 1}.0.0` }),
      webhookdefinitions: [
        {
          type: parts.configuration.kind.replace('WebhookConfiguration', 'AdmissionWebhook'),
          generateName: parts.configuration.webhooks[0].name,
          deploymentName: parts.workload.metadata.name,
        },
      ],
    },
    status: { phase },
  });
  const operator = partByPart((install, parts) => {
    const labels = {
      'olm.owner': versionOf(install, '').metadata.name,
      'olm.owner.kind': 'ClusterServiceVersion',
      'olm.owner.namespace': install.name,
      'olm.webhook-description-generate-name': install.parts.configuration.webhooks[0].name,
    };
    return write(install, 'olm', pick(install, parts, { labels }));
  });
  return {
    async begin(install, first) {
      const { api } = install.cluster;
      await api.apply(install.parts.namespace, versionOf(install, 'Installing'));
      if (install.version > 1) await api.apply(versionOf(install, 'Replacing', install.version - 1));
      return operator.begin(install, first);
    },
    async complete(install) {
      await operator.complete?.(install);
      await install.cluster.api.apply(versionOf(install, 'Succeeded'));
      await install.cluster.api.delete(versionOf(install, 'Deleting', install.version - 1));
    },
    records: (install) => [versionOf(install, 'Succeeded')],
  };
}

export const DELIVERIES: Record<string, Delivery> = {
  helm3: helm('helm3'),
  helm4: helm('helm4'),
  'helm3-configmap': helm('helm3', { driver: 'configmap' }),
  'helm4-configmap': helm('helm4', { driver: 'configmap' }),
  'pre-hook': helm('helm3', { ...asHook('pre-install,pre-upgrade'), stopsAt: 'pre-install,post-upgrade' }),
  'post-hook': helm('helm4', asHook('post-install,post-upgrade')),
  kept: kept('helm4'),
  'handed-over': kept('helm3', kubectl()),
  argocd: argoCd(),
  'client-side': kubectl(),
  'server-side': kubectl('--server-side', '--force-conflicts'),
  kustomization: recorded(kustomizeController('flux-system'), kustomizationOf),
  helmrelease: recorded(helmController('flux-system'), helmReleaseOf),
  'hub-kustomization': kustomizeController('clusters'),
  'hub-helmrelease': helmController('clusters'),
  olm: olm(),
  registered: selfRegistering(),
};
