import { gzipSync } from 'node:zlib';
import { afterEach, describe, expect, it, vi } from 'vitest';
import { namespaceObject, webhookFixture } from '../../../../test/support/cluster/fixtures.ts';
import { application, fluxLabels, kustomization, marked, tracked } from '../../../../test/support/incidents/gitops.ts';
import { markForHelm } from '../../../../test/support/releases.ts';
import { snapshotOf } from '../../../../test/support/snapshots.ts';
import { ownersNamedOn } from '../../../analysis/ownership/metadata.ts';
import { standingOf } from '../../../analysis/ownership/owners.ts';
import { BUILT_IN_RESOURCES, guessPlural, ResourceCatalog } from '../../../model/resources.ts';
import { ApiError } from '../../kube/errors.ts';
import { resourceOf } from '../../kube/paths.ts';
import { readRelease } from './read.ts';

const SERVERS = { here: 'https://here.example.com/', hub: 'https://hub.example.com/', far: 'https://far.example.com' };
const FLUX_KINDS = [
  ['kustomize.toolkit.fluxcd.io', 'Kustomization'],
  ['helm.toolkit.fluxcd.io', 'HelmRelease'],
].map(([group, kind]) => ({ group, kind, resource: guessPlural(kind), namespaced: true, versions: ['v1'] }));

function clientOf(objects: any[], forbidden: string[] = [], cluster = 'here'): any {
  const list = async (resource, { namespace, labelSelector = '', fieldSelector = '' }: any = {}) => {
    const { kind } = resourceOf(resource);
    if (forbidden.includes(kind)) throw new ApiError(403, 'forbidden');
    const fits = ({ name, labels = {} }, term: string) => {
      const [key, value] = term.split('=');
      return key.startsWith('!') ? !labels[key.slice(1)] : { ...labels, 'metadata.name': name }[key] === value;
    };
    const terms = `${labelSelector},${fieldSelector}`.split(',').filter(Boolean);
    return objects
      .filter((object) => object.kind === kind && (!namespace || object.metadata.namespace === namespace))
      .filter(({ metadata }) => terms.every((term) => fits(metadata, term)));
  };
  const get = async (resource, name, namespace) =>
    (await list(resource, { namespace })).find(({ metadata }) => metadata.name === name);
  return { cluster, servers: new Map(Object.entries(SERVERS)), list, get };
}

/** Reads the owners of the first object from a cluster that holds them all. */
async function judged(objects: any[], { forbidden, served = [], argocd }: any = {}) {
  const resources = new ResourceCatalog([...BUILT_IN_RESOURCES, ...served]);
  const access = { client: clientOf(objects, forbidden), resources, argocd };
  const records = await Promise.all(ownersNamedOn(objects[0]).map((claim) => readRelease(access, claim, objects[0])));
  const snapshot = snapshotOf(objects, { releases: records.map(({ release }) => release) });
  return { ...standingOf(snapshot, objects[0]), redirection: records[0].redirection };
}

const stateOf = async (objects: any[], options = {}) => (await judged(objects, options)).state;
const fixture = () => webhookFixture({ name: 'hook' });
const HOME = namespaceObject('hook');

describe('Helm', () => {
  afterEach(() => vi.unstubAllEnvs());

  function stored(kind: string, held: object[], metadata = {}, deployedAt = '2026-01-01T10:00:00Z') {
    const manifest = held.map((object) => JSON.stringify(object)).join('\n---\n');
    const info = { status: 'deployed', last_deployed: deployedAt };
    const text = gzipSync(JSON.stringify({ version: 1, info, manifest })).toString('base64');
    const labels = { owner: 'helm', name: 'hook', version: '1' };
    return {
      apiVersion: 'v1',
      kind,
      metadata: { name: 'sh.helm.release.v1.hook.v1', namespace: 'hook', labels, ...metadata },
      data: { release: kind === 'Secret' ? btoa(text) : text },
    };
  }
  const own = () => markForHelm(fixture().configuration);
  const madeBy = (manager: string, object, metadata = {}) => {
    Object.assign(markForHelm(object).metadata, { managedFields: [{ manager }] }, metadata);
    return object;
  };

  it.each(['Secret', 'ConfigMap'])('reads a record in a %s, although the other kind is forbidden', async (kind) => {
    const forbidden = [kind === 'Secret' ? 'ConfigMap' : 'Secret'];
    expect(await stateOf([own(), HOME, stored(kind, [own()])], { forbidden })).toBe('held');
    expect(await stateOf([own(), HOME, stored(kind, [])], { forbidden })).toBe('dropped');
    expect(await stateOf([own(), HOME], { forbidden })).toBe('unread');
  });

  it('goes by the later record after a change of driver', async () => {
    const old = stored('Secret', [], { creationTimestamp: '2026-01-01T10:00:00Z' });
    const fresh = stored('ConfigMap', [own()], { creationTimestamp: '2026-02-01T10:00:00Z' });
    expect(await stateOf([own(), HOME, old, fresh])).toBe('held');
  });

  it('is unknown under the SQL driver, even without the namespace', async () => {
    expect(await stateOf([own(), HOME])).toBe('abandoned');
    vi.stubEnv('HELM_DRIVER', 'sql');
    expect(await judged([own()])).toMatchObject({ state: 'unread', release: { detail: expect.stringMatching(/sql/) } });
    expect(await stateOf([own(), HOME, stored('Secret', [own()])])).toBe('held');
  });

  it('is unknown while an object is left that an uninstall would have deleted', async () => {
    expect(await stateOf([madeBy('helm', own()), HOME])).toBe('unread');
    expect(await stateOf([own(), HOME, madeBy('helm', fixture().workload)])).toBe('unread');
  });

  const MADE = { creationTimestamp: '2026-01-01T10:00:00Z' };
  const home = (metadata) => ({ ...HOME, metadata: { ...HOME.metadata, ...metadata } });
  it.each([
    ['is kept', [marked(madeBy('helm', own()), { annotations: { 'helm.sh/resource-policy': 'keep' } }), HOME]],
    ['has only copied the marks', [madeBy('operator', own()), HOME]],
    ['is being deleted', [own(), HOME, madeBy('helm', fixture().workload, { deletionTimestamp: 'now' })]],
    ['has lost the namespace', [madeBy('helm', own())]],
    ['is losing the namespace', [madeBy('helm', own()), home({ deletionTimestamp: 'now' })]],
    ['is older than the namespace', [madeBy('helm', own(), MADE), home({ creationTimestamp: '2026-02-01T10:00:00Z' })]],
    ['has moved to Argo CD', [madeBy('helm', own()), HOME, tracked(madeBy('helm', fixture().workload), 'hook')]],
  ])('is gone if what is left %s', async (_, objects) => {
    expect(await stateOf(objects)).toBe('abandoned');
  });

  const [EARLY, STORED, LATE] = ['09:50', '10:00', '10:10'].map((time) => `2026-01-01T${time}:00Z`);
  it.each([
    ['its own record, by a slow clock', 'Helm', STORED, EARLY, [STORED, undefined]],
    ['a copy, by a fast clock', 'restorer', STORED, LATE, [STORED, undefined]],
    ['a copy', 'restorer', STORED, EARLY, [EARLY, STORED]],
    ['a copy with the old field managers', 'Helm', EARLY, EARLY, [EARLY, STORED]],
  ])('dates a revision from %s', async (_, manager, time, deployedAt, times) => {
    const managedFields = [{ manager, time, fieldsV1: { 'f:data': {} } }];
    const { release } = await judged([
      own(),
      HOME,
      stored('Secret', [], { creationTimestamp: STORED, managedFields }, deployedAt),
    ]);
    expect([release?.current?.deployedAt, release?.current?.storedAt]).toEqual(times);
  });
});

describe('Flux', () => {
  const own = (controller: 'kustomize' | 'helm') => marked(fixture().configuration, fluxLabels(controller, 'hook'));
  const SYSTEM = namespaceObject('flux-system');
  const served = FLUX_KINDS;

  it.each(['kustomize', 'helm'] as const)(
    'takes a missing %s object for deleted only if it could be here',
    async (kind) => {
      const object = kind === 'helm' ? markForHelm(own(kind)) : own(kind);
      expect(await stateOf([object, SYSTEM])).toBe('unread');
      expect(await stateOf([object], { served })).toBe('unread');
      expect(await stateOf([object, SYSTEM], { served })).toBe('abandoned');
    },
  );

  it('takes nothing from a namesake that delivers to another cluster', async () => {
    const remote = kustomization('hook', [], { kubeConfig: { secretRef: { name: 'far' } } });
    expect(await judged([own('kustomize'), remote], { served })).toMatchObject({
      state: 'unread',
      redirection: expect.stringContaining('--context'),
    });
    expect(await stateOf([own('kustomize'), kustomization('hook', [])], { served })).toBe('dropped');
  });

  it('reads an inventory that gives a cluster-scoped object a namespace', async () => {
    const listed = { ...own('kustomize'), metadata: { name: 'hook', namespace: 'hook' } };
    expect(await stateOf([own('kustomize'), kustomization('hook', [listed])], { served })).toBe('held');
  });
});

describe('Argo CD', () => {
  const own = tracked(fixture().configuration, 'hook');
  const service = tracked(fixture().service, 'hook');
  const app = (destination, held = [service]) => ({ ...application('hook', held), spec: { destination } });
  const registered = (name: string, server: string) => ({
    apiVersion: 'v1',
    kind: 'Secret',
    metadata: { name, namespace: 'argocd', labels: { 'argocd.argoproj.io/secret-type': 'cluster' } },
    data: { name: btoa(name), server: btoa(server) },
  });
  const identity = (uid: string) => ({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'kube-system', uid } });
  const OWN = 'https://kubernetes.default.svc';

  it.each([
    ['its own server', [app({ server: `${OWN}:443/` })], 'dropped'],
    ['its own name', [app({ name: 'in-cluster' })], 'dropped'],
    ["the context's server", [app({ server: 'https://here.example.com:443' })], 'dropped'],
    ['another name for its own cluster', [app({ name: 'local' }), registered('local', OWN)], 'dropped'],
    ['another server', [app({ server: 'https://other.example.com' }, [own, service]), service], 'unread'],
    ["another cluster's name", [app({ name: 'b' }, [own]), registered('b', SERVERS.far)], 'unread'],
    ['an unread name, whose objects are here', [app({ name: 'b' }, [own, service]), service], 'held'],
    ['an unread name, and does not list the object', [app({ name: 'b' }), service], 'unread'],
    ["the context's name, whose objects are here", [app({ name: 'here' }), service], 'dropped'],
    ["the context's name, whose objects are not here", [app({ name: 'here' })], 'unread'],
  ])('judges an Application here that delivers to %s', async (_, objects, state) => {
    expect(await stateOf([own, ...objects])).toBe(state);
  });

  it.each([
    ["the context's server", { server: SERVERS.here }, [], 'dropped', undefined],
    ['the hub itself', { server: OWN }, [service], 'unread', '--context hub --argocd-context hub'],
    ['another context', { server: SERVERS.far }, [service], 'unread', '--context far --argocd-context hub'],
    ['another address, whose objects are here', { server: 'https://10.0.0.1' }, [service], 'unread', undefined],
    ['a name, whose objects are not here', { name: 'far' }, [], 'unread', '--context far --argocd-context hub'],
  ])('judges an Application on a hub that delivers to %s', async (_, destination, present, state, flags) => {
    const argocd = clientOf([app(destination), identity('hub')], [], 'hub');
    expect(await judged([own, identity('here'), ...present], { argocd })).toMatchObject({
      state,
      redirection: flags && expect.stringContaining(flags),
    });
  });

  it('takes a missing Application for deleted only where Argo CD runs', async () => {
    expect(await stateOf([own])).toBe('unread');
    expect(await stateOf([own, namespaceObject('argocd')])).toBe('abandoned');
    expect(await stateOf([own, application('other', [])])).toBe('abandoned');
  });
});

describe('OLM', () => {
  const own = marked(fixture().configuration, { labels: { 'olm.owner': 'hook.v1', 'olm.owner.namespace': 'hook' } });
  const version = (name: string, phase: string, metadata = {}) => ({
    apiVersion: 'operators.coreos.com/v1alpha1',
    kind: 'ClusterServiceVersion',
    metadata: { name, namespace: 'hook', ...metadata },
    spec: { replaces: name === 'hook.v2' ? 'hook.v1' : undefined },
    status: { phase },
  });
  const copy = version('hook.v1', 'Succeeded', { labels: { 'olm.copiedFrom': 'operators' } });

  it.each([
    ['exists', [version('hook.v1', 'Succeeded')], 'held'],
    ['has failed', [version('hook.v1', 'Failed')], 'held'],
    ['is being replaced', [version('hook.v1', 'Replacing'), version('hook.v2', 'Installing')], 'held'],
    ['went before its successor was installed', [version('hook.v2', 'Installing')], 'changing'],
    ['has been replaced', [version('hook.v2', 'Succeeded')], 'abandoned'],
    ['is a copy of one that exists', [copy, version('hook.v1', 'Succeeded', { namespace: 'operators' })], 'held'],
    ['is a copy of one that is gone', [copy], 'abandoned'],
    ['is gone', [version('other.v1', 'Installing')], 'abandoned'],
  ])('judges an object whose ClusterServiceVersion %s', async (_, versions, state) => {
    expect(await stateOf([own, HOME, ...versions])).toBe(state);
  });

  it('is unknown to a role that may not read it, unless it went with its namespace', async () => {
    const forbidden = ['ClusterServiceVersion'];
    expect(await stateOf([own, HOME], { forbidden })).toBe('unread');
    expect(await stateOf([own], { forbidden })).toBe('abandoned');
  });
});
