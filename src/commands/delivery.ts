import type { Render } from '../analysis/delivery/delivery.ts';
import type { DeliveryTool } from '../analysis/delivery/models.ts';
import type { Input } from '../io/manifests/inputs.ts';

export const DEFAULT_TOOL: DeliveryTool = 'helm4';

export function renderOf({ manifests, secondRender, charts }: Input): Render {
  return { manifests, second: secondRender, charts };
}
