// Each patch that a remedy prints is applied as printed. It must end its finding, and bring no other.
import { load } from 'js-yaml';
import { expect, it } from 'vitest';
import { conversionFixture, rule } from '../../test/support/cluster/fixtures.ts';
import { liveWebhook, snapshotOf, without } from '../../test/support/snapshots.ts';
import type { Finding } from '../model/finding.ts';
import { partsOf } from '../model/remedy.ts';
import { runRules } from './run.ts';

/** Lists are added to, as a remedy asks, and null removes a field. */
function merge(target: any, patch: any): void {
  for (const [key, value] of Object.entries<any>(patch)) {
    if (value === null) delete target[key];
    else if (Array.isArray(value)) target[key] = [...(target[key] ?? []), ...value];
    else if (typeof value === 'object') merge((target[key] ??= {}), value);
    else target[key] = value;
  }
}

const stopped = liveWebhook();

function follow({ remedy, object, webhook }: Finding, before: any[]): any[] {
  const objects = structuredClone(before);
  const named = (name: string) =>
    objects.find(({ kind, metadata }) => `${kind.toLowerCase()}/${metadata.name}` === name);
  for (const part of partsOf(remedy)) {
    if (typeof part === 'string') continue;
    if (part.type === 'manifest') {
      const snippet: any = load(part.lines.join('\n'));
      const entries = named(`${object.kind.toLowerCase()}/${object.name}`).webhooks;
      if (snippet.kind) objects.push(snippet);
      else
        merge(
          entries.find(({ name }) => name === webhook),
          snippet,
        );
      continue;
    }
    const [program, verb, name = ''] = part.words;
    const last = part.words.at(-1)!;
    if (program !== 'kubectl') continue;
    if (verb === 'patch') merge(named(name), JSON.parse(last));
    if (verb !== 'scale') continue;
    named(name).spec.replicas = Number(last.split('=')[1]);
    // What the controllers then do.
    if (named(name).spec.replicas > 0) objects.push(stopped.pod, stopped.slice);
  }
  return objects;
}

const inFiles = (objects: any[]) => without(objects, 'Pod', 'EndpointSlice');
const intercepting = (name: string, ...rules: object[]) => inFiles(liveWebhook({ name, rules }).objects);
const everything = { ...rule(['*/*'], ['*']), apiGroups: ['*'], apiVersions: ['*'] };
const leases = { ...rule(['leases'], ['CREATE', 'UPDATE']), apiGroups: ['coordination.k8s.io'] };
const lockdown = {
  apiVersion: 'networking.k8s.io/v1',
  kind: 'NetworkPolicy',
  metadata: { name: 'lockdown', namespace: 'hook' },
  spec: { podSelector: {} },
};

function scaledToZero(): any[] {
  const [objects, workload] = structuredClone([stopped.objects, stopped.workload]);
  workload.spec.replicas = 0;
  return inFiles(objects);
}

function abandoned(object: any): any[] {
  return [{ ...object, metadata: { ...object.metadata, creationTimestamp: '2020-01-01T00:00:00Z' } }];
}

const SCENES: [string, string, () => any[], 'manifests' | 'cluster'][] = [
  ['restart-deadlock', 'its own pods', () => intercepting('a', rule(['pods'])), 'manifests'],
  ['restart-deadlock', 'every request', () => intercepting('a', everything), 'manifests'],
  ['restart-deadlock', 'a running backend', () => liveWebhook({ rules: [rule(['pods'])] }).objects, 'cluster'],
  ['blocks-control-plane', 'leases', () => intercepting('a', leases), 'manifests'],
  ['backend-unreachable', 'a NetworkPolicy', () => [...inFiles(liveWebhook().objects), lockdown], 'manifests'],
  ['backend-unavailable', 'no replicas', scaledToZero, 'cluster'],
  ['orphaned-webhook', 'a conversion', () => abandoned(conversionFixture({ name: 'hook' }).crd), 'cluster'],
];

for (const kubeVersion of ['1.34', '1.27']) {
  it.each(SCENES)(`the remedy of %s for %s works on ${kubeVersion}`, (id, _, make, origin) => {
    const faultsIn = (objects: any[]) =>
      runRules(snapshotOf(objects, { origin, kubeVersion })).findings.filter(({ severity }) => severity !== 'info');
    const objects = make();
    const before = faultsIn(objects);
    const finding = before.find(({ rule }) => rule === id)!;
    expect(finding).toBeDefined();
    const others = before.filter((other) => other !== finding).map((other) => other.id);
    // Before 1.28 the remedy itself says that its exemption is wide.
    const after = faultsIn(follow(finding, objects)).filter(
      ({ rule }) => kubeVersion !== '1.27' || rule !== 'wide-exemption',
    );
    expect(after.filter((fault) => !others.includes(fault.id)).map(({ message }) => message)).toEqual([]);
  });
}
