// Where a manifest and another writer together make an object that the API server refuses, whatever is forced.
import { calloutsIn } from '../../model/callout.ts';
import { minorOf } from '../../model/kube-version.ts';
import { isDefinition, type KubeObject } from '../../model/objects.ts';
import type { FieldRefusal } from '../../model/snapshot.ts';
import { decodeCertificates } from '../certificates/x509.ts';

const FIRST_MINOR_TO_CHECK_BUNDLES = 31;

export const REFUSALS: Record<FieldRefusal, { why: string; remedy: string }> = {
  placeholder: {
    why: 'the API server refuses a placeholder caBundle in a CRD that has a real one',
    remedy: 'Leave caBundle out of the manifest, as webhook-doctor harden does.',
  },
  stranded: {
    why: 'the caBundle of another writer stays behind, and the API server refuses one that has no use',
    remedy:
      'Before the upgrade, stop whatever fills the caBundle, and make the same change by hand, removing the caBundle with it.',
  },
};

export function refusesPlaceholder(manifest: KubeObject, kubeVersion: string): boolean {
  const bundle = isDefinition(manifest) ? calloutsIn(manifest)[0]?.caBundle : undefined;
  const checks = (minorOf(kubeVersion) ?? Number.POSITIVE_INFINITY) >= FIRST_MINOR_TO_CHECK_BUNDLES;
  return checks && bundle !== undefined && decodeCertificates(bundle).length === 0;
}

/** Whether the manifest ends the calls that a bundle is for. A webhook is an item of a list, and takes its bundle along. */
export function endsUseOfBundle(live: KubeObject, manifest: KubeObject): boolean {
  const uses = (object: KubeObject): boolean =>
    calloutsIn(object).some(({ webhook, verifiesCertificate }) => !webhook && verifiesCertificate);
  return uses(live) && !uses(manifest);
}
