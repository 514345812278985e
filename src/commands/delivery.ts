import type { Render } from '../analysis/delivery/delivery.ts';
import type { Surroundings } from '../analysis/delivery/install.ts';
import type { DeliveryTool } from '../analysis/delivery/models.ts';
import type { Input } from '../io/manifests/inputs.ts';
import { NEWEST_KUBE_VERSION } from '../model/kube-version.ts';

export const DEFAULT_TOOL: DeliveryTool = 'helm4';

export function renderOf({ manifests, secondRender, charts }: Input): Render {
  return { manifests, second: secondRender, charts };
}

/** What stands in for a cluster where there are only manifests. Ask after rendering, which may issue certificates. */
export function surroundingsOf({ kubeVersion = NEWEST_KUBE_VERSION }: { kubeVersion?: string }): Surroundings {
  return { kubeVersion, capturedAt: new Date().toISOString() };
}
