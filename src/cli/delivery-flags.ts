import { Option } from 'commander';
import type { Render } from '../analysis/delivery/delivery.ts';
import { DELIVERY_TOOLS, type DeliveryTool } from '../analysis/delivery/tool.ts';
import type { Input } from '../io/manifests/inputs.ts';

export const DEFAULT_TOOL: DeliveryTool = 'helm4';

export function viaOption(description: string = 'the tool that delivers it'): Option {
  return new Option('--via <tool>', description).choices(DELIVERY_TOOLS);
}

export function renderOf({ manifests, secondRender, charts }: Input): Render {
  return { manifests, second: secondRender, charts };
}
