import { backendOf } from '../analysis/backends/backend.ts';
import { lostCertificateOf, renewerOf, trustOf } from '../analysis/certificates/trust.ts';
import type { Callout } from '../model/callout.ts';
import { refOf } from '../model/objects.ts';
import { kubectlOn, type Remedy } from '../model/remedy.ts';
import type { Snapshot } from '../model/snapshot.ts';

export function restartCommands(snapshot: Snapshot, callout: Callout): Remedy[] {
  return backendOf(snapshot, callout)?.workloads.map((each) => kubectlOn('rollout restart', refOf(each))) ?? [];
}

export function restartRemedy(snapshot: Snapshot, callout: Callout): Remedy {
  const restarts = restartCommands(snapshot, callout);
  return [`Restart the pods, so that they load the Secret${restarts.length > 0 ? ':' : '.'}`, ...restarts];
}

export function reissueRemedy(snapshot: Snapshot, callout: Callout): string {
  const { stored, name } = trustOf(snapshot, callout);
  const renewer = stored && renewerOf(snapshot, callout, stored.secret);
  if (renewer)
    return `Have ${renewer.description} issue a certificate for ${name}${renewer.trouble ? `; ${renewer.trouble}` : ''}.`;
  const lost = stored && lostCertificateOf(snapshot, callout);
  if (lost)
    return `Restore Certificate ${lost}, which does not exist. cert-manager then renews ${stored.where}, and injects its CA.`;
  return `${stored && snapshot.isLive ? 'Nothing renews it. ' : ''}Issue a new certificate for ${name}, and put its CA in caBundle.`;
}
