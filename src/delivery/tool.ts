import type { Release } from '../model/release.ts';

export const DELIVERY_TOOLS = ['helm3', 'helm4', 'argocd', 'flux-helm', 'flux-kustomize', 'kubectl'] as const;

export type DeliveryTool = (typeof DELIVERY_TOOLS)[number];

/** The tool that last delivered a live release. */
export function toolOf({ tool, applyMethod }: Release): DeliveryTool {
  if (tool !== 'helm') return tool;
  return applyMethod ? 'helm4' : 'helm3';
}
