import { childOf, holderOf, isRequired, nameOfField, placeholdersIn } from '../../analysis/delivery/contested.ts';
import type { Workload } from '../../model/kinds.ts';
import { formatObject, itemsOf, type KubeObject } from '../../model/objects.ts';
import type { Snapshot } from '../../model/snapshot.ts';
import { containersOf, templateOf, workloadsOf } from '../../model/workloads.ts';
import type { Draft } from './draft.ts';

/** A pod does not start without a key that it takes by name, and so could never fill it. */
function takesKey(workload: Workload, { metadata }: KubeObject, key: string): boolean {
  const { spec } = templateOf(workload);
  const containers = containersOf(spec);
  const isVariable = containers
    .flatMap(({ env }) => env ?? [])
    .some(({ valueFrom }) => valueFrom?.secretKeyRef?.name === metadata.name && valueFrom.secretKeyRef.key === key);
  const mounts = containers.flatMap(({ volumeMounts }) => volumeMounts ?? []);
  const isFile = (spec?.volumes ?? []).some(({ name, secret, projected }) =>
    [{ ...secret, name: secret?.secretName }, ...(projected?.sources ?? []).map((source) => source.secret)].some(
      (source) =>
        source?.name === metadata.name &&
        (itemsOf(childOf(source, 'f:items')).some((item) => childOf(item, 'f:key') === key) ||
          mounts.some((mount) => mount.name === name && mount.subPath === key)),
    ),
  );
  return isVariable || isFile;
}

function takerOf(snapshot: Snapshot, object: KubeObject, key: string): Workload | undefined {
  if (object.kind !== 'Secret') return undefined;
  const { namespace } = object.metadata;
  return [...workloadsOf(snapshot, namespace), ...snapshot.all('Job', namespace)].find((workload) =>
    takesKey(workload, object, key),
  );
}

/** Drops each placeholder that something fills at run time, if the object is valid without it. A real value stays. */
export function dropPlaceholders(draft: Draft): void {
  const snapshot = draft.installed();
  for (const manifest of draft.manifests) {
    for (const { steps, writer, webhook } of placeholdersIn(snapshot, manifest.object)) {
      if (isRequired(manifest.object, { steps }) || draft.isIgnored('field-conflict', manifest.object, webhook))
        continue;
      const name = nameOfField({ steps });
      const taker = takerOf(snapshot, manifest.object, name);
      if (taker) {
        draft.leave(
          manifest,
          'field-conflict',
          `kept the placeholder ${name}, which ${formatObject(taker)} takes by name`,
        );
        continue;
      }
      const text = `dropped the placeholder ${name}${webhook ? ` of ${webhook}` : ''}, which is filled by ${writer}`;
      draft.change(manifest, 'field-conflict', text, (copy) => {
        for (const holder of [holderOf(copy, steps), holderOf(copy, ['f:stringData', name])]) delete holder?.[name];
      });
    }
  }
}
