// Snapshots for the rules' unit tests, built from the same fixtures that the cluster tests install.

import { calloutsOf } from '../../src/model/callout.ts';
import type { ProbeResult } from '../../src/model/probe-result.ts';
import { remedyText } from '../../src/model/remedy.ts';
import { BUILT_IN_RESOURCES } from '../../src/model/resources.ts';
import { Snapshot, type SnapshotData } from '../../src/model/snapshot.ts';
import { type RunOptions, runRules } from '../../src/rules/run.ts';
import { webhookFixture } from './cluster/fixtures.ts';
import { expectSameWhenSaved } from './saving.ts';

export const DAY_MS = 86_400_000;

export function runningPod(workload: any, index = 0): any {
  const { metadata, spec } = structuredClone(workload.spec.template);
  const { name, namespace } = workload.metadata;
  return {
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: {
      ...metadata,
      name: `${name}-5d4f-${index}`,
      namespace,
      creationTimestamp: new Date(Date.now() - DAY_MS).toISOString(),
      ownerReferences: [{ apiVersion: 'apps/v1', kind: 'ReplicaSet', name: `${name}-5d4f`, controller: true }],
    },
    spec: { ...spec, nodeName: 'node-1' },
    status: { phase: 'Running', podIP: `10.244.0.${index + 2}`, conditions: [{ type: 'Ready', status: 'True' }] },
  };
}

/** A webhook fixture as a cluster shows it: with a ready `pod` and its `slice` among the `objects`. */
export function liveWebhook(options: Partial<Parameters<typeof webhookFixture>[0]> = {}): any {
  const fixture = webhookFixture({ name: 'hook', ...options });
  const pod = runningPod(fixture.workload);
  const { name, namespace } = fixture.service.metadata;
  const slice = {
    apiVersion: 'discovery.k8s.io/v1',
    kind: 'EndpointSlice',
    metadata: { name: `${name}-abcde`, namespace, labels: { 'kubernetes.io/service-name': name } },
    ports: [{ name: 'https', port: 8443 }],
    endpoints: [{ addresses: [pod.status.podIP], conditions: { ready: true }, targetRef: { name: pod.metadata.name } }],
  };
  return { ...fixture, pod, slice, objects: [...fixture.objects, pod, slice] };
}

export function without(objects: any[], ...kinds: string[]): any[] {
  return objects.filter(({ kind }) => !kinds.includes(kind));
}

export const ANSWERED: ProbeResult = { state: 'answering', method: 'dry-run', detail: 'dry run' };

export function failed(error: string, more: Partial<ProbeResult> = {}): ProbeResult {
  return { state: 'failing', method: 'dry-run', detail: 'dry run', error, ...more };
}

interface SnapshotOptions extends Partial<SnapshotData> {
  /** The result for every callout. */
  probe?: ProbeResult;
  /** Kinds that the user may not read. */
  forbidden?: string[];
}

/** A cluster of which everything was read, unless `origin` or `forbidden` says otherwise. */
export function snapshotOf(objects: any[], { probe, forbidden = [], ...data }: SnapshotOptions = {}): Snapshot {
  const origin = data.origin ?? 'cluster';
  const kinds = [...BUILT_IN_RESOURCES.map(({ kind }) => kind), 'Certificate'].filter(
    (kind) => !forbidden.includes(kind),
  );
  const plain: SnapshotData = {
    origin,
    capturedAt: new Date().toISOString(),
    kubeVersion: '1.34',
    objects: without(objects, ...forbidden),
    coverage: origin === 'cluster' ? kinds.map((kind) => ({ kind })) : [],
    gaps: forbidden.map((kind) => ({ kind, why: `no permission to read ${kind}` })),
    ...data,
  };
  if (!probe) return new Snapshot(plain);
  return new Snapshot({
    ...plain,
    probes: Object.fromEntries(calloutsOf(new Snapshot(plain)).map(({ id }) => [id, probe])),
  });
}

/** The errors and warnings of all rules, so that a test also sees a second, false cause. Saving must not change them. */
export function findingsOf(objects: any[], options: SnapshotOptions = {}, run: RunOptions = {}): any[] {
  const snapshot = snapshotOf(objects, options);
  if (snapshot.isLive) expectSameWhenSaved(snapshot);
  const findings = runRules(snapshot, run).findings.filter(({ severity }) => severity !== 'info');
  return findings.map(withRemedyText);
}

export function lintFindingsOf(objects: any[]): any[] {
  return findingsOf(without(objects, 'Pod', 'EndpointSlice'), { origin: 'manifests' });
}

export function withRemedyText(finding: any) {
  return { ...finding, remedy: remedyText(finding.remedy) };
}
