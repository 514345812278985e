import { holderOf, isRequired, nameOfField, placeholdersIn } from '../../analysis/delivery/contested.ts';
import type { Draft } from './draft.ts';

/** Drops each placeholder that something fills at run time, if the object is valid without it. A real value stays. */
export function dropPlaceholders(draft: Draft): void {
  const snapshot = draft.installed();
  for (const manifest of draft.manifests) {
    for (const { steps, writer, webhook } of placeholdersIn(snapshot, manifest.object)) {
      if (isRequired(manifest.object, { steps }) || draft.isIgnored('field-conflict', manifest.object, webhook))
        continue;
      const name = nameOfField({ steps });
      const text = `dropped the placeholder ${name}${webhook ? ` of ${webhook}` : ''}, which is filled by ${writer}`;
      draft.change(manifest, 'field-conflict', text, (copy) => {
        for (const holder of [holderOf(copy, steps), holderOf(copy, ['f:stringData', name])]) delete holder?.[name];
      });
    }
  }
}
