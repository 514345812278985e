import type { Release } from '../../model/release.ts';

export const DELIVERY_TOOLS = ['helm3', 'helm4', 'argocd', 'flux-helm', 'flux-kustomize', 'kubectl'] as const;

export type DeliveryTool = (typeof DELIVERY_TOOLS)[number];

/** The tool that last delivered a live release. */
export function toolOf({ tool, applyMethod }: Release): DeliveryTool {
  // OLM has no model. Like kubectl, it runs no hooks and keeps no inventory.
  if (tool === 'olm') return 'kubectl';
  if (tool !== 'helm') return tool;
  return applyMethod ? 'helm4' : 'helm3';
}
