import { childOf, holderOf, isRequired, nameOfField, placeholdersIn } from '../../analysis/delivery/contested.ts';
import { podTemplateIn } from '../../analysis/delivery/references.ts';
import { formatObject, itemsOf, type KubeObject } from '../../model/objects.ts';
import { containersOf } from '../../model/workloads.ts';
import type { Draft } from './draft.ts';

/** A pod does not start without a key that it takes by name, and so could never fill it. */
function takesKey(workload: KubeObject, { metadata }: KubeObject, key: string): boolean {
  const { spec } = podTemplateIn(workload);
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

const POD_KINDS = ['Pod', 'Deployment', 'StatefulSet', 'DaemonSet', 'ReplicaSet', 'Job', 'CronJob'];

/** Among all the manifests, since a hook needs the key too, though it is gone after the install. */
function takerOf({ manifests }: Draft, object: KubeObject, key: string): KubeObject | undefined {
  if (object.kind !== 'Secret') return undefined;
  const { namespace } = object.metadata;
  return manifests.find(
    ({ object: other }) =>
      POD_KINDS.includes(other.kind) && other.metadata.namespace === namespace && takesKey(other, object, key),
  )?.object;
}

/** Drops each placeholder that something fills at run time, if the object is valid without it. A real value stays. */
export function dropPlaceholders(draft: Draft): void {
  const snapshot = draft.installed();
  for (const manifest of draft.manifests) {
    for (const { steps, writer, webhook } of placeholdersIn(snapshot, manifest.object)) {
      if (isRequired(manifest.object, { steps }) || draft.isIgnored('field-conflict', manifest.object, webhook))
        continue;
      const name = nameOfField({ steps });
      const taker = takerOf(draft, manifest.object, name);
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
