// Releases and renders for the unit tests of the rules that go by an owner or a delivery.
import type { DeliveryTool } from '../../src/analysis/delivery/models.ts';
import { lint } from '../../src/commands/lint/lint.ts';
import { type Manifest, refOf } from '../../src/model/objects.ts';
import type { Release } from '../../src/model/release.ts';

export function annotate(object: any, annotations: object): any {
  object.metadata.annotations = { ...object.metadata.annotations, ...annotations };
  return object;
}

export function labelWithChart(object: any, version: string, appVersion = version): any {
  const labels = { 'helm.sh/chart': `hook-${version}`, 'app.kubernetes.io/version': appVersion };
  object.metadata.labels = { ...object.metadata.labels, ...labels };
  return object;
}

export function markForHelm(object: any): any {
  return annotate(object, { 'meta.helm.sh/release-name': 'hook', 'meta.helm.sh/release-namespace': 'hook' });
}

export function revisionOf(objects: any[], number = 2): any {
  return { number, members: objects.map((object) => ({ object: refOf(object) })) };
}

/** The Helm release hook/hook, deployed with these objects. */
export function releaseOf(objects: any[], more: Partial<Release> = {}): Release {
  return {
    tool: 'helm',
    name: 'hook',
    namespace: 'hook',
    state: 'deployed',
    detail: 'deployed',
    current: revisionOf(objects),
    ...more,
  };
}

export function manifestsOf(objects: any[], more: Partial<Manifest> = {}): Manifest[] {
  return objects.map((object, index) => ({ object, location: { file: 'chart.yaml', line: index + 1 }, ...more }));
}

/** What `lint` says under one rule. */
export function linted(rule: string, objects: any[], tool: DeliveryTool = 'helm3', render: object = {}): any {
  const surroundings = { kubeVersion: '1.34', capturedAt: new Date().toISOString() };
  const { findings, unknown } = lint({ tool, render: { manifests: manifestsOf(objects), ...render } }, surroundings);
  return { findings: findings.filter((finding) => finding.rule === rule), unknown };
}
