// Lints and plans plain objects, for unit tests.
import type { DeliveryTool } from '../../src/analysis/delivery/models.ts';
import { lint } from '../../src/commands/lint/lint.ts';
import { plan } from '../../src/commands/plan/plan.ts';
import { startFromFiles } from '../../src/commands/plan/start.ts';
import type { Manifest } from '../../src/model/objects.ts';

const surroundings = () => ({ kubeVersion: '1.34', capturedAt: new Date().toISOString() });

/** The Nth object is on line N. One made by `inCrds` comes from a chart's crds/ folder. */
export function manifestsOf(objects: any[]): Manifest[] {
  return objects.map(({ fromCrdsFolder, ...object }, index) => ({
    object,
    fromCrdsFolder,
    location: { file: 'all.yaml', line: index + 1 },
  }));
}

export function inCrds(object: any): any {
  return { ...object, fromCrdsFolder: true };
}

export function annotated(object: any, annotations: Record<string, string | undefined>): any {
  const all = Object.entries({ ...object.metadata.annotations, ...annotations }).filter(([, value]) => value);
  return { ...object, metadata: { ...object.metadata, annotations: Object.fromEntries(all) } };
}

export function asHook(object: any, events: string, policy?: string, weight?: number): any {
  return annotated(object, {
    'helm.sh/hook': events,
    'helm.sh/hook-delete-policy': policy,
    'helm.sh/hook-weight': weight?.toString(),
  });
}

export function configMap(name: string, value = 'a', namespace = 'hook'): any {
  return { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name, namespace }, data: { value } };
}

export function job(name: string, namespace = 'hook', tag = '1.0.0'): any {
  const spec = { restartPolicy: 'Never', containers: [{ name: 'main', image: `registry.example/task:${tag}` }] };
  return {
    apiVersion: 'batch/v1',
    kind: 'Job',
    metadata: { name, namespace },
    spec: { backoffLimit: 0, template: { spec } },
  };
}

export function configurationRole(...verbs: string[]): any {
  const rules = [
    { apiGroups: ['admissionregistration.k8s.io'], resources: ['validatingwebhookconfigurations'], verbs },
  ];
  return { apiVersion: 'rbac.authorization.k8s.io/v1', kind: 'ClusterRole', metadata: { name: 'controller' }, rules };
}

/** Gives a role to a service account of the namespace that `job` uses. */
export function bound(role: any, account = 'default'): any[] {
  const { apiVersion, kind, metadata } = role;
  const subjects = [{ kind: 'ServiceAccount', name: account, namespace: 'hook' }];
  return [role, { apiVersion, kind: 'ClusterRoleBinding', metadata, roleRef: { kind, name: metadata.name }, subjects }];
}

function withoutAdvice<T extends { findings: any[] }>(result: T): T {
  return { ...result, findings: result.findings.filter(({ severity }) => severity !== 'info') };
}

export function linted(tool: DeliveryTool, objects: any[]) {
  return withoutAdvice(lint({ tool, render: { manifests: manifestsOf(objects) } }, surroundings()));
}

/** Without `to`, an uninstall. */
export function planned(tool: DeliveryTool, from: any[], to?: any[], prune = false) {
  const start = startFromFiles(tool, { manifests: manifestsOf(from) }, prune, surroundings());
  return withoutAdvice(plan(start, to && { manifests: manifestsOf(to) }));
}

/** Each finding as `severity rule`, so that a test also sees one that it did not expect. */
export function verdicts({ findings }: { findings: any[] }): string[] {
  return findings.map(({ severity, rule }) => `${severity} ${rule}`);
}
