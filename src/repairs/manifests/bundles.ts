import { decodeCertificates } from '../../analysis/certificates/x509.ts';
import { bundleFieldOf, bundlesSetTwice } from '../../analysis/delivery/contested.ts';
import { calloutsIn } from '../../model/callout.ts';
import type { Draft } from './draft.ts';

/** Drops each `caBundle` that holds no certificate and that something fills at run time. A real one is never dropped. */
export function dropPlaceholderBundles(draft: Draft): void {
  const snapshot = draft.installed();
  for (const manifest of draft.manifests) {
    const contested = bundlesSetTwice(snapshot, manifest.object);
    for (const [index, { name, webhook, caBundle }] of calloutsIn(manifest.object).entries()) {
      const field = contested.find(({ path }) => !webhook || path.includes(`[name=${JSON.stringify(name)}]`));
      if (!field || decodeCertificates(caBundle).length > 0) continue;
      if (draft.isIgnored('field-conflict', manifest.object, webhook?.name)) continue;
      const text = `dropped the placeholder caBundle${webhook ? ` of ${name}` : ''}, which is filled by ${field.writer}`;
      draft.change(manifest, 'field-conflict', text, (copy) => {
        const callout = calloutsIn(copy)[index];
        const holder: { caBundle?: string } | undefined = callout && bundleFieldOf(callout).holder;
        delete holder?.caBundle;
      });
    }
  }
}
