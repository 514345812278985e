import { Option } from 'commander';
import type { KubeClient } from '../io/kube/client.ts';
import { connect } from '../io/kube/connect.ts';
import type { ClusterFlags } from './cluster-flags.ts';

export interface ArgocdFlag {
  argocdContext?: string;
}

export function argocdOption(): Option {
  return new Option('--argocd-context <name>', "the context in which Argo CD's Applications live, if another");
}

/** Impersonation is meant for the cluster under examination, so it does not carry over. */
export function connectArgocd({
  argocdContext,
  kubeconfig,
  requestTimeout,
}: ClusterFlags & ArgocdFlag): KubeClient | undefined {
  return argocdContext ? connect({ kubeconfig, requestTimeout, context: argocdContext }) : undefined;
}
