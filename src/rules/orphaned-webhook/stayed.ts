import { RESOURCE_POLICY } from '../../analysis/delivery/helm.ts';
import { modelOfRelease } from '../../analysis/delivery/models.ts';
import { isHook } from '../../analysis/ownership/metadata.ts';
import { registrarOf } from '../../analysis/ownership/reverters.ts';
import type { Callout } from '../../model/callout.ts';
import { membersNamed, type Release } from '../../model/release.ts';

function sparedBy(release: Release, { source, object }: Callout): string | undefined {
  const { state, policy, earlier } = release;
  if (membersNamed(earlier, object).some(({ keep }) => keep)) return `it is annotated ${RESOURCE_POLICY}: keep`;
  const retained = modelOfRelease(release).retains({
    stored: source,
    live: source,
    role: { type: 'ordinary' },
    operation: state === 'absent' || state === 'uninstalled' ? 'uninstall' : 'upgrade',
    // A policy that is not known is not blamed.
    settings: policy ?? { prune: true },
  });
  return retained?.why ?? modelOfRelease(release).whyLeft?.(release);
}

/** Why an orphan was not removed with the rest, where its marks or its owner's policy tell. */
export function whyItStayed(callout: Callout, release: Release | undefined): string | undefined {
  if (callout.type === 'conversion') return 'a CRD is kept for the sake of its objects';
  if (isHook(callout.source) && !(release && modelOfRelease(release).inventoriesHooks))
    return 'it is a hook, and only its own delete policy removes a hook';
  if (release) return sparedBy(release, callout);
  const registrar = registrarOf(callout);
  if (registrar) return `"${registrar}" created it, so no release knew of it`;
  const byKubectl = callout.source.metadata.managedFields?.some(({ manager }) => manager?.startsWith('kubectl'));
  return byKubectl ? 'it was made with kubectl, by hand or by a Job, so no release knew of it' : undefined;
}
