import { smallestCut } from '../../analysis/restart/deadlocks.ts';
import { type Exemption, withExemption } from '../../analysis/restart/exemption.ts';
import { withExemptionsRecorded } from '../../analysis/restart/wide-exemptions.ts';
import { calloutsIn, isWebhookConfiguration } from '../../model/callout.ts';
import { UserError } from '../../model/errors.ts';
import type { WebhookConfiguration } from '../../model/kinds.ts';
import { type Manifest, versionOf } from '../../model/objects.ts';
import type { Draft } from './draft.ts';

const RULE = 'restart-deadlock';

function exempt(draft: Draft, manifest: Manifest, exemption: Exemption): void {
  const { webhook, covers, openTo, addition } = exemption;
  if (addition.field === 'matchConditions' && versionOf(manifest.object.apiVersion) === 'v1beta1') {
    const text =
      'v1beta1 has no match conditions; move it to v1, or give the --kube-version of a cluster that serves it';
    return draft.leave(manifest, RULE, text);
  }
  const means =
    addition.field === 'matchConditions' ? 'a match condition, which needs Kubernetes 1.28' : `its ${addition.field}`;
  try {
    draft.change(
      manifest,
      RULE,
      `exempted ${covers} from ${webhook}, by ${means}. ${openTo}`,
      (copy: WebhookConfiguration) => {
        const webhooks = copy.webhooks?.map((entry) =>
          entry.name === webhook ? withExemption(entry, exemption) : entry,
        );
        Object.assign(copy, withExemptionsRecorded(copy, { ...copy, webhooks }));
      },
    );
  } catch (error) {
    if (!(error instanceof UserError)) throw error;
    draft.leave(manifest, RULE, error.message);
  }
}

/** Applies the smallest cut, to every copy of a configuration in which the webhook could block. */
export function breakDeadlocks(draft: Draft): void {
  const canEdit = ({ source, name }: { source: WebhookConfiguration; name: string }): boolean =>
    !draft.isIgnored(RULE, source, name);
  const copies = draft.manifests
    .filter(({ object }) => isWebhookConfiguration(object))
    .map((manifest) => {
      const blocking = calloutsIn(manifest.object).filter(
        ({ failsClosed, webhook }) => failsClosed && webhook?.rules.length,
      );
      return { manifest, ids: new Set(blocking.map(({ id }) => id)) };
    });
  for (const exemption of smallestCut(draft.installed(), { canEdit }).exemptions) {
    for (const { manifest, ids } of copies) if (ids.has(exemption.callout)) exempt(draft, manifest, exemption);
  }
}
