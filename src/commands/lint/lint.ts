import { caveatsOn, namelessObjects } from '../../analysis/delivery/caveats.ts';
import type { Delivery } from '../../analysis/delivery/delivery.ts';
import { installedSnapshot, type Surroundings } from '../../analysis/delivery/install.ts';
import { transitionsOf } from '../../analysis/delivery/lifecycle.ts';
import { calloutsOf } from '../../model/callout.ts';
import { count } from '../../model/phrases.ts';
import { type Diagnosed, diagnose } from '../../report/diagnose.ts';
import type { Suppression } from '../../rules/suppression.ts';

/** What will go wrong when the render is installed, upgraded to itself, and uninstalled. */
export function lint(delivery: Delivery, surroundings: Surroundings, ignore?: readonly Suppression[]): Diagnosed {
  const { manifests } = delivery.render;
  const snapshot = installedSnapshot(delivery.tool, manifests, surroundings);
  const diagnosed = diagnose(snapshot, { delivery, ignore });
  const examined = `${count(manifests.length, 'object')}, with ${count(calloutsOf(snapshot).length, 'webhook or aggregated API', 'webhooks or aggregated APIs')}.`;
  return {
    ...diagnosed,
    unknown: [...namelessObjects(transitionsOf(delivery, snapshot)), ...diagnosed.unknown],
    summary: [examined, ...diagnosed.summary, ...caveatsOn(delivery, surroundings.kubeVersion)],
  };
}
