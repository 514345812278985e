import { argocd } from './argocd.ts';
import { fluxHelm } from './flux-helm.ts';
import { fluxKustomize } from './flux-kustomize.ts';
import { helm3 } from './helm3.ts';
import { helm4 } from './helm4.ts';
import { kubectl } from './kubectl.ts';
import type { DeliveryModel } from './model.ts';
import type { DeliveryTool } from './tool.ts';

const MODELS: Record<DeliveryTool, DeliveryModel> = {
  helm3,
  helm4,
  argocd,
  'flux-helm': fluxHelm,
  'flux-kustomize': fluxKustomize,
  kubectl,
};

export function modelOf(tool: DeliveryTool): DeliveryModel {
  return MODELS[tool];
}
