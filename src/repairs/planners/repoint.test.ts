import { describe, expect, it } from 'vitest';
import { apiServiceFixture, conversionFixture, namespaceObject, rule } from '../../../test/support/cluster/fixtures.ts';
import { advice, plan } from '../../../test/support/planning.ts';
import { annotate, markForHelm, releaseOf, revisionOf } from '../../../test/support/releases.ts';
import { findingsOf, liveWebhook, snapshotOf, without } from '../../../test/support/snapshots.ts';
import { eligibleAlternatives } from '../../analysis/backends/alternatives.ts';
import { calloutsOf } from '../../model/callout.ts';

const repoints = (objects, options = {}, name = 'hook') =>
  [[], [name]].map((names) => plan(objects, options, names).actions.includes('repoint'));

function label(instance, ...objects) {
  for (const { metadata } of objects) metadata.labels = { ...metadata.labels, 'app.kubernetes.io/instance': instance };
}

describe('a callout to the wrong namespace', () => {
  function misdirected() {
    const hook = liveWebhook();
    hook.webhook.clientConfig.service.namespace = 'wrong';
    return { ...hook, objects: [...hook.objects, namespaceObject('wrong')] };
  }

  it("is repointed by name at its own release's Service", () => {
    const { objects } = misdirected();
    const options = { releases: [releaseOf(objects)] };
    expect(repoints(objects, options)).toEqual([false, true]);
    expect(plan(objects, options, ['hook']).repairs[0].notes.join()).toContain('both belong to Helm release hook/hook');
    expect(advice(objects, options).offered).toEqual(['hook']);
  });

  it('is repointed by name at the Service of its instance', () => {
    const { objects, configuration, workload } = misdirected();
    label('prod', configuration, workload);
    expect(repoints(objects)).toEqual([false, true]);
  });

  it('is repointed by name at the Service that validates the same API group', () => {
    const { crd } = conversionFixture({ name: 'hook', namespace: 'wrong' });
    const served = (group) => {
      const hook = liveWebhook({ rules: [rule(['*'], ['CREATE'], [group])] });
      crd.spec.conversion.webhook.clientConfig.caBundle = hook.caBundle;
      return repoints([crd, ...hook.objects], {}, crd.metadata.name);
    };
    expect(served(crd.spec.group)).toEqual([false, true]);
    expect(served('other.example.com')).toEqual([false, false]);
  });

  it.each([
    ['shares only its CA and its name', () => {}],
    [
      'is of another instance',
      ({ configuration, workload }) => [label('prod', configuration), label('sandbox', workload)],
    ],
    [
      'is a second install of the same chart',
      ({ configuration, service }) => {
        label('hook', configuration, service);
        annotate(markForHelm(configuration), { 'meta.helm.sh/release-namespace': 'wrong' });
        markForHelm(service);
      },
    ],
  ])('is never sent to a Service that %s', (_, stage) => {
    const hook = misdirected();
    stage(hook);
    const releases = [releaseOf([hook.configuration], { namespace: 'wrong' })];
    for (const options of [{}, { releases }]) {
      expect(repoints(hook.objects, options)).toEqual([false, false]);
      const snapshot = snapshotOf(hook.objects, options);
      expect(eligibleAlternatives(snapshot, calloutsOf(snapshot)[0])).toEqual([]);
    }
  });

  it('stays while its own Service may come back', () => {
    const { objects } = misdirected();
    const original = liveWebhook({ namespace: 'wrong', replicas: 0 });
    const refusal = (more, options) => {
      expect(repoints([...objects, ...more], options)).toEqual([false, false]);
      return advice([...objects, ...more], options).remedies;
    };
    const releases = [releaseOf(objects)];
    expect(refusal([original.workload], { releases })).toContain('Deployment wrong/hook could be its backend');
    expect(refusal([], { releases: [releaseOf([...objects, original.service])] })).toContain(
      'still holds Service wrong/hook',
    );
    expect(refusal([], { releases: [releaseOf(objects, { state: 'changing' })] })).toContain('is being delivered');
    expect(refusal([], { releases, forbidden: ['ReplicaSet'] })).toContain('are unknown');
  });

  it('does not choose between two targets', () => {
    const { objects, ca } = misdirected();
    const second = without(liveWebhook({ namespace: 'second', ca }).objects, 'ValidatingWebhookConfiguration');
    label('prod', ...objects, ...second);
    expect(plan([...objects, ...second], {}, ['hook']).remedies).toContain('more than one target verifies');
  });

  it('takes no release for a tie that delivers to several teams, or had that Service beside the original', () => {
    const { objects } = misdirected();
    const service = (namespace) => liveWebhook({ namespace }).service;
    const cluster = releaseOf([...objects, service('shop')]);
    const umbrella = releaseOf(objects, { earlier: revisionOf([...objects, service('wrong')], 1) });
    for (const release of [cluster, umbrella])
      expect(repoints(objects, { releases: [release] })).toEqual([false, false]);
  });

  it("takes no instance label for a tie to another release, but the CRDs in that release's chart", () => {
    const { crd } = conversionFixture({ name: 'hook', namespace: 'wrong' });
    const hook = liveWebhook();
    crd.spec.conversion.webhook.clientConfig.caBundle = hook.caBundle;
    label('hook', crd, hook.service);
    const shipping = (definitions) =>
      repoints([crd, ...hook.objects], { releases: [releaseOf(hook.objects, { definitions })] }, crd.metadata.name);
    expect(shipping([])).toEqual([false, false]);
    expect(shipping([crd.metadata.name])).toEqual([false, true]);
  });
});

describe('a callout to the wrong port', () => {
  it('is repointed unasked, but takes a CA only by name', () => {
    const { objects, webhook } = liveWebhook();
    webhook.clientConfig.service.port = 9443;
    expect(repoints(objects)).toEqual([true, true]);
    webhook.clientConfig.caBundle = undefined;
    expect(repoints(objects)).toEqual([false, true]);
  });

  it('needs no certificate for an APIService that verifies none', () => {
    const { apiService } = apiServiceFixture({ name: 'hook' });
    apiService.spec.service.port = 1555;
    const objects = [apiService, ...without(liveWebhook().objects, 'ValidatingWebhookConfiguration', 'Secret')];
    expect(plan(objects).actions).toEqual([]);
    Object.assign(apiService.spec, { caBundle: undefined, insecureSkipTLSVerify: true });
    expect(plan(objects).actions).toEqual(['repoint']);
  });
});

describe('a callout to a removed revision', () => {
  function removed() {
    const kept = liveWebhook({ name: 'mesh-r1', namespace: 'mesh' });
    const gone = liveWebhook({ name: 'mesh-r2', namespace: 'mesh', ca: kept.ca });
    kept.service.metadata.labels = { rev: 'r1' };
    kept.webhook.objectSelector = { matchLabels: { rev: 'r1' } };
    gone.configuration.metadata.name = 'hook';
    gone.configuration.metadata.creationTimestamp = '2020-01-01T00:00:00Z';
    return { kept, gone, objects: [...kept.objects, gone.configuration], releases: [] };
  }

  it('is pointed at the sibling by name, and not deleted', () => {
    const { objects } = removed();
    expect([[], ['hook']].map((names) => plan(objects, {}, names).actions)).toEqual([[], ['repoint']]);
    expect(findingsOf(objects)[0].message).toMatch(/mesh-r2, of a revision that has been removed.*mesh-r1/);
  });

  it('stays where its own Service has moved to another namespace, and both would do', () => {
    const { objects, kept, gone } = removed();
    const moved = liveWebhook({ name: 'mesh-r2', namespace: 'other', ca: kept.ca });
    label('prod', gone.configuration, moved.workload);
    const { remedies } = plan([...objects, ...without(moved.objects, moved.configuration.kind)], {}, ['hook']);
    expect(remedies).toContain('more than one target verifies');
  });

  it.each([
    ['its workload is still there', ({ objects, gone }) => objects.push(gone.workload)],
    ['a release holds its Service', ({ releases, gone }) => releases.push(releaseOf([gone.service]))],
    ['it selects that revision', ({ gone }) => (gone.webhook.objectSelector = { matchLabels: { rev: 'r2' } })],
    [
      'the sibling has the same selectors',
      ({ kept, gone }) => Object.assign(gone.webhook, { ...kept.webhook, clientConfig: gone.webhook.clientConfig }),
    ],
    ['no label makes the other Service a revision', ({ kept }) => (kept.service.metadata.labels = {})],
    ['the sibling serves another path', ({ kept }) => (kept.webhook.clientConfig.service.path = '/other')],
    ['the sibling has another CA', ({ gone }) => (gone.webhook.clientConfig.caBundle = liveWebhook().caBundle)],
    ['the sibling has no ready pod', ({ kept }) => (kept.slice.endpoints = [])],
  ])('stays where %s', (_, stage) => {
    const scene = removed();
    stage(scene);
    expect(repoints(scene.objects, { releases: scene.releases })).toEqual([false, false]);
  });
});
