// The objects and marks of Flux, which cannot run on the test cluster, and of Argo CD where a test needs no controller.
import { groupOf } from '../../../src/model/objects.ts';
import type { Manifest } from '../cluster/api.ts';
import type { Cluster } from '../cluster/cluster.ts';
import { namespaceObject, openDefinition } from '../cluster/fixtures.ts';

export const FLUX = [
  namespaceObject('flux-system'),
  openDefinition('kustomize.toolkit.fluxcd.io', 'Kustomization', 'v1'),
  openDefinition('helm.toolkit.fluxcd.io', 'HelmRelease', 'v2'),
];

/** Server-side apply under another program's name. */
export async function applyAs(cluster: Cluster, manager: string, objects: Manifest[]): Promise<void> {
  const input = JSON.stringify({ apiVersion: 'v1', kind: 'List', items: objects });
  await cluster.kubectl(['apply', '--server-side', '--force-conflicts', `--field-manager=${manager}`, '-f', '-'], {
    input,
  });
}

export function marked(object: Manifest, marks: { labels?: object; annotations?: object }): Manifest {
  const { labels, annotations } = object.metadata;
  return {
    ...object,
    metadata: {
      ...object.metadata,
      labels: { ...labels, ...marks.labels },
      annotations: { ...annotations, ...marks.annotations },
    },
  };
}

/** With Argo CD 3's annotation, in which a cluster-scoped object has the Application's destination namespace. */
export function tracked(object: Manifest, application: string, destination = application): Manifest {
  const { name, namespace = destination } = object.metadata;
  const id = `${application}:${groupOf(object.apiVersion)}/${object.kind}:${namespace}/${name}`;
  return marked(object, { annotations: { 'argocd.argoproj.io/tracking-id': id } });
}

export function resourceEntry(
  { apiVersion, kind, metadata: { name, namespace } }: Manifest,
  more: object = {},
): object {
  return { group: groupOf(apiVersion) || undefined, kind, name, namespace, status: 'Synced', ...more };
}

/** An Application that has just synced these objects, with pruning and self-heal on. */
export function application(name: string, objects: Manifest[]): Manifest {
  const isHook = ({ metadata }: Manifest): boolean => Boolean(metadata.annotations?.['helm.sh/hook']);
  const results = objects.map((object) =>
    resourceEntry(object, {
      namespace: object.metadata.namespace ?? name,
      ...(isHook(object) && { hookType: 'PostSync', hookPhase: 'Succeeded' }),
    }),
  );
  return {
    apiVersion: 'argoproj.io/v1alpha1',
    kind: 'Application',
    metadata: { name, namespace: 'argocd' },
    spec: {
      destination: { name: 'in-cluster', namespace: name },
      syncPolicy: { automated: { prune: true, selfHeal: true } },
    },
    status: {
      sync: { status: 'Synced', revision: 'main' },
      resources: objects.filter((object) => !isHook(object)).map((object) => resourceEntry(object)),
      operationState: { phase: 'Succeeded', syncResult: { revision: 'main', resources: results } },
    },
  };
}

export function kustomization(name: string, objects: Manifest[], spec: object = { prune: true }): Manifest {
  const entries = objects.map(({ apiVersion, kind, metadata }) => ({
    id: [metadata.namespace ?? '', metadata.name, groupOf(apiVersion), kind].join('_'),
    v: 'v1',
  }));
  return {
    apiVersion: 'kustomize.toolkit.fluxcd.io/v1',
    kind: 'Kustomization',
    metadata: { name, namespace: 'flux-system' },
    spec,
    status: { conditions: [{ type: 'Ready', status: 'True' }], inventory: { entries } },
  };
}

export function fluxLabels(controller: 'kustomize' | 'helm', name: string): { labels: object } {
  return {
    labels: {
      [`${controller}.toolkit.fluxcd.io/name`]: name,
      [`${controller}.toolkit.fluxcd.io/namespace`]: 'flux-system',
    },
  };
}
