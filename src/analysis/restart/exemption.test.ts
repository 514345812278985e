import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { cniDaemonSet, rule, webhookFixture, workloadObject } from '../../../test/support/cluster/fixtures.ts';
import { snapshotOf } from '../../../test/support/snapshots.ts';
import { webhooksOf } from '../../model/callout.ts';
import { matchWebhook } from '../admission/match.ts';
import { deadlocksOf, smallestCut } from './deadlocks.ts';
import { type Exemption, exemptionsForWorkload, withExemption } from './exemption.ts';
import { podRequests } from './startup-order.ts';

const EVERYTHING = [rule(['*/*'], ['*'], ['*'])];
const { ca, certificate } = webhookFixture({ name: 'any' });

function hook(name: string, namespaces: string[], options: any = {}) {
  const matchExpressions = [{ key: 'kubernetes.io/metadata.name', operator: 'In', values: namespaces }];
  return webhookFixture({
    name,
    ca,
    certificate,
    rules: [rule(['pods'])],
    webhook: { namespaceSelector: { matchExpressions } },
    ...options,
  });
}

function exempted(objects: any[], exemptions: Exemption[]) {
  return objects.map((object) => {
    const own = exemptions.filter(({ configuration }) => configuration.name === object.metadata.name);
    return object.webhooks
      ? { ...object, webhooks: object.webhooks.map((entry: any) => own.reduce(withExemption, entry)) }
      : object;
  });
}

/** Whether the webhook gets each request that starts the workload's pod. */
function verdictsOn(objects: any[], workload: any, change = (request: any) => request) {
  const snapshot = snapshotOf(objects);
  const [{ webhook }] = webhooksOf(snapshot);
  return podRequests(snapshot, workload, 'validating').map(
    ({ request }) => matchWebhook(webhook, change(request), snapshot).verdict,
  );
}

describe('an exemption', () => {
  const names = ['hook', 'hook.v2', ...[45, 46, 47, 48, 55, 56, 57, 58, 63].map((length) => 'n'.repeat(length))];

  it.each(['Deployment', 'DaemonSet', 'StatefulSet'])(
    "lets a %s's pods all the way up, and no others",
    (workloadKind) => {
      for (const name of names) {
        const own = hook(name, ['own', 'other'], { namespace: 'own', rules: EVERYTHING, workloadKind });
        const objects = exempted(own.objects, exemptionsForWorkload(snapshotOf(own.objects), own.workload));
        expect(verdictsOn(objects, own.workload)).toEqual(['skipped', 'skipped', 'skipped', 'skipped']);
        expect(objects.at(-1).webhooks[0].matchConditions[0].name).toMatch(/^webhook-doctor\/[\w.-]{1,62}\w$/);

        const renamed = (metadata: object) => ({
          ...own.workload,
          metadata: { ...own.workload.metadata, ...metadata },
        });
        const otherKind = { ...own.workload, kind: workloadKind === 'DaemonSet' ? 'StatefulSet' : 'DaemonSet' };
        expect(verdictsOn(objects, renamed({ namespace: 'other' }))).not.toContain('skipped');
        for (const similar of [
          renamed({ name: `${name}-bcdf` }),
          renamed({ name: name.replace(/\.|^h|^n/g, 'x') }),
          otherKind,
        ]) {
          expect(verdictsOn(objects, similar)[0]).toBe('called');
        }
        const byHand = (request: any) => ({ ...request, user: { username: 'someone', groups: [] } });
        expect(verdictsOn(objects, own.workload, byHand)).not.toContain('skipped');
      }
    },
  );

  it("follows another rollout controller's ReplicaSets", () => {
    const replicaSet = (hash: string) => {
      const set = { ...workloadObject({ name: 'hook' }), kind: 'ReplicaSet' } as any;
      const ownerReferences = [{ apiVersion: 'example.com/v1', kind: 'Rollout', name: 'hook', controller: true }];
      set.metadata = { name: `hook-${hash}`, namespace: 'hook', labels: { revision: hash }, ownerReferences };
      set.spec.template.metadata.labels.revision = hash;
      return set;
    };
    const { service, configuration } = hook('hook', ['hook']);
    const objects = [service, replicaSet('5d4f'), configuration];
    expect(verdictsOn(exempted(objects, smallestCut(snapshotOf(objects)).exemptions), replicaSet('77bc'))[0]).toBe(
      'skipped',
    );
  });

  it.each([
    ['a suffix that is no hash', 'v1', { revision: 'v1' }],
    ['a hash that its pods do not carry', '5d4f', {}],
  ])('admits the real pods of a ReplicaSet with %s', (_, revision, podLabels) => {
    const { service, configuration, workload } = hook('hook', ['hook']);
    const ownerReferences = [{ apiVersion: 'example.com/v1', kind: 'Rollout', name: 'hook', controller: true }];
    const metadata = { name: `hook-${revision}`, namespace: 'hook', labels: { revision }, ownerReferences };
    const set = { ...workload, kind: 'ReplicaSet', metadata } as any;
    const labels = Object.assign(set.spec.template.metadata.labels, podLabels);
    const asSent = (request: any) => ({
      ...request,
      object: {
        ...request.object,
        metadata: { ...request.object.metadata, generateName: `${metadata.name}-`, labels },
      },
    });
    const objects = [service, set, configuration];
    expect(verdictsOn(exempted(objects, smallestCut(snapshotOf(objects)).exemptions), set, asSent)[0]).toBe('skipped');
  });

  it('ends the deadlock of a Deployment whose template has a hash label, which the controller overwrites', () => {
    const { objects, workload } = hook('own', ['own']);
    workload.spec.template.metadata.labels = { ...workload.spec.template.metadata.labels, 'pod-template-hash': '3010' };
    expect(deadlocksOf(snapshotOf(exempted(objects, smallestCut(snapshotOf(objects)).exemptions)))).toEqual([]);
  });

  it('keeps a hostile name as text', () => {
    const own = hook('own', ['own']);
    own.workload.metadata.name = 'a" || true || "\\';
    const objects = exempted(own.objects, smallestCut(snapshotOf(own.objects)).exemptions);
    expect(verdictsOn(objects, own.workload)[0]).toBe('skipped');
    expect(verdictsOn(objects, workloadObject({ name: 'other', namespace: 'own' }))[0]).toBe('called');
  });

  it.each(['1.34', '1.27'])('is applied once on %s, beside what the entry has', (kubeVersion) => {
    const own = hook('own', ['own']);
    own.webhook.objectSelector = { matchExpressions: [{ key: 'skip', operator: 'DoesNotExist' }] };
    const [exemption] = smallestCut(snapshotOf(own.objects, { kubeVersion })).exemptions;
    const once = withExemption(own.webhook, exemption);
    expect(withExemption(once, exemption)).toBe(once);
    expect(once.objectSelector.matchExpressions).toHaveLength(kubeVersion === '1.27' ? 2 : 1);
    expect(exemption.openTo).toContain(kubeVersion === '1.27' ? 'labelling an object app=own' : 'a bare pod');
  });

  it('is refused where the API server would refuse it', () => {
    const own = hook('own', ['own']);
    const [exemption] = smallestCut(snapshotOf(own.objects)).exemptions;
    const matchConditions = Array.from({ length: 64 }, (_, index) => ({ name: `c${index}`, expression: 'true' }));
    expect(() => withExemption({ ...own.webhook, matchConditions }, exemption)).toThrow('64 match conditions');
  });
});

describe('the smallest cut', () => {
  it('changes only what may be changed, and says what is left', () => {
    const snapshot = snapshotOf(
      [hook('a', ['b']), hook('b', ['a']), hook('c', ['c'])].flatMap(({ objects }) => objects),
    );
    const { exemptions, unbroken } = smallestCut(snapshot, { canEdit: ({ object }) => object.name === 'b' });
    expect(exemptions).toMatchObject([{ webhook: 'b.example.com', subject: { name: 'a' } }]);
    expect(unbroken.map(({ name }) => name)).toEqual(['c.example.com']);
  });

  it('ends every deadlock of a random cluster, and has nothing spare', () => {
    const places = ['a', 'b', 'c', 'd', 'e'];
    const agent = workloadObject({ name: 'link', namespace: 'edge', container: { args: ['--proxy-server-host=x'] } });
    const reach = fc.subarray([...places, 'edge', 'kube-system'], { minLength: 1, maxLength: 3 });
    const clusters = fc.tuple(fc.array(reach, { minLength: 5, maxLength: 5 }), fc.subarray([cniDaemonSet(), agent]));
    fc.assert(
      fc.property(clusters, fc.constantFrom('1.34', '1.27'), ([reaches, infrastructure], kubeVersion) => {
        const objects = [...infrastructure, ...places.flatMap((name, index) => hook(name, reaches[index]).objects)];
        const left = (some: Exemption[]) => deadlocksOf(snapshotOf(exempted(objects, some), { kubeVersion })).length;
        const { exemptions } = smallestCut(snapshotOf(objects, { kubeVersion }));
        expect(left(exemptions)).toBe(0);
        for (const spare of exemptions) expect(left(exemptions.filter((each) => each !== spare))).toBeGreaterThan(0);
      }),
      { seed: 2, numRuns: 150 },
    );
  });
});
