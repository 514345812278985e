// The passing states of a wanted install. None ends by writing the configuration, so what `fix` did to that stays.
import { type Cluster, eventually, type Manifest } from '../cluster/index.ts';
import { type Delivery, OWNER_DEFINITIONS, type Part } from './deliveries.ts';
import type { Install } from './install.ts';

export interface Subject {
  install: Install;
  delivery: Delivery;
  /** A seeded choice: the same question has the same answer within a round. */
  toss: (question: string, chance?: number) => boolean;
  /** What became of it in this round, for the message of a failure. */
  story: string[];
}

/** Enters the state, and gives the step that ends it. */
export type State = (cluster: Cluster, subjects: Subject[]) => Promise<() => Promise<unknown>>;

function each(enter: (subject: Subject) => Promise<() => Promise<unknown>>): State {
  return async (_cluster, subjects) => {
    const endings = await Promise.all(subjects.map(enter));
    return () => Promise.all(endings.map((end) => end()));
  };
}

const namesOf = (objects: Manifest[]): string => objects.map(({ kind, metadata }) => `${kind}/${metadata.name}`).join();

/** Deletes objects, and gives them as they were stored. */
async function takeAway({ api }: Cluster, objects: Manifest[]): Promise<Manifest[]> {
  const saved: Manifest[] = [];
  for (const object of objects) {
    const stored = await api.get(object);
    saved.push(stored);
    // Otherwise Argo CD would delete what the Application delivered.
    if (stored.metadata.finalizers) await api.patch(object, { metadata: { finalizers: null } });
    await api.delete(object);
  }
  return saved;
}

/** As a backup tool does: each is a new object, with the old one's marks and field managers. */
export async function putBack({ api }: Cluster, objects: Manifest[]): Promise<void> {
  for (const { status, metadata, ...content } of objects) {
    const { name, namespace, labels, annotations, finalizers, managedFields } = metadata;
    const object: Manifest = { ...content, metadata: { name, namespace, labels, annotations, finalizers } };
    // Flux and OLM are not here to write their status again.
    const isStaged = OWNER_DEFINITIONS.some(({ spec }) => spec.names.kind === object.kind);
    if (object.kind === 'Service') object.spec = { ...object.spec, clusterIP: undefined, clusterIPs: undefined };
    await api.create({ ...object, ...(isStaged && { status }) });
    if (managedFields) await api.patch(object, { metadata: { managedFields } });
  }
}

/** Takes some of these parts away, as somebody does who replaces them. */
async function replacing({ install, toss, story }: Subject, parts: Part[]): Promise<() => Promise<void>> {
  const { cluster } = install;
  const saved: Manifest[] = [];
  for (const part of parts.filter((part) => toss(`replace the ${part}`))) {
    if (await cluster.api.exists(install.parts[part])) saved.push(...(await takeAway(cluster, [install.parts[part]])));
  }
  if (saved.length > 0) story.push(`being replaced: ${namesOf(saved)}`);
  return () => putBack(cluster, saved);
}

async function delivering(subject: Subject, first: Part[], replaced: Part[]): Promise<() => Promise<void>> {
  const { install, delivery, story } = subject;
  install.version++;
  story.push(`asked for first: ${first.join()}`);
  await install.holdPods(true);
  const finish = await delivery.begin(install, first);
  const replace = await replacing(subject, replaced);
  await install.runPods();
  return async () => {
    await replace();
    await finish();
  };
}

export const installing = each((subject) => {
  const { toss } = subject;
  const backend = (['secret', 'service', 'workload'] as const).filter((part) => toss(part, 0.4));
  return delivering(
    subject,
    ['configuration', ...(toss('namespace', 0.7) ? ['namespace' as const, ...backend] : [])],
    [],
  );
});

const upgrading = each((subject) => {
  const ahead = (['service', 'workload', 'configuration'] as const).filter((part) => subject.toss(part));
  return delivering(subject, ['secret', ...ahead], ['service', 'workload']);
});

const draining: State = async ({ api }, subjects) => {
  const nodes = await api.list('/api/v1/nodes');
  const change = (spec: object) => Promise.all(nodes.map((node) => api.patch(node, { spec })));
  // A cordon alone would leave the DaemonSets running.
  await change({ unschedulable: true, taints: [{ key: 'example.com/draining', effect: 'NoSchedule' }] });
  for (const { install } of subjects) await install.deletePods().then(() => install.runPods());
  return () => change({ unschedulable: null, taints: null });
};

const scaledToZero = each(async (subject) => {
  await subject.install.scale(0);
  const replace = await replacing(subject, ['service']);
  return () => replace().then(() => subject.install.scale(1));
});

/** Everything is lost, and the configuration is among the first to come back. The owners' CRDs may be among the last. */
function restoring(lateDefinitions: Manifest[]): State {
  const isLate = (object: Manifest) => lateDefinitions.some(({ spec }) => spec.names.kind === object.kind);
  const restoreEach = each(async ({ install, delivery, toss, story }) => {
    const { cluster, name } = install;
    const { configuration, namespace, ...backend } = install.parts;
    const helmRecords = ['secrets', 'configmaps'].map((resource) =>
      cluster.api.list(`/api/v1/namespaces/${name}/${resource}?labelSelector=owner%3Dhelm`),
    );
    const records = [...(delivery.records?.(install) ?? []), ...(await Promise.all(helmRecords)).flat()];
    const saved = await takeAway(cluster, [...records, configuration, ...Object.values(backend), namespace]);
    await eventually(async () => !(await cluster.api.exists(namespace)));

    const hasNamespace = toss('namespace', 0.7);
    const isEarly = (object: Manifest): boolean => {
      if (object.kind === configuration.kind) return true;
      if (object.kind === 'Namespace') return hasNamespace;
      return !isLate(object) && (hasNamespace || object.metadata.namespace !== name) && toss(namesOf([object]));
    };
    const early = saved.toReversed().filter(isEarly);
    const late = saved.toReversed().filter((object) => !isEarly(object));
    story.push(`not back yet: ${namesOf(late)}`);
    await putBack(cluster, early);
    await install.runPods();
    return () => putBack(cluster, late);
  });
  return async (cluster, subjects) => {
    const end = await restoreEach(cluster, subjects);
    for (const definition of lateDefinitions) {
      await cluster.api.delete(definition);
      await eventually(async () => !(await cluster.api.exists(definition)));
    }
    return async () => {
      await cluster.api.apply(lateDefinitions);
      for (const { spec } of lateDefinitions) {
        await eventually(() => cluster.api.list(`/apis/${spec.group}/${spec.versions[0].name}/${spec.names.plural}`));
      }
      await end();
    };
  };
}

/** What can happen to an install that is there. */
export const LATER_STATES: Record<string, State> = {
  upgrade: upgrading,
  drain: draining,
  'scale to zero': scaledToZero,
  restore: restoring([]),
  'restore without Flux and OLM': restoring(OWNER_DEFINITIONS),
};
