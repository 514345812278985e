import { stoppedAgents } from '../../analysis/restart/infrastructure.ts';
import { formatObject, refOf } from '../../model/objects.ts';
import { listSome } from '../../model/phrases.ts';
import { kubectlOn } from '../../model/remedy.ts';
import type { Snapshot } from '../../model/snapshot.ts';
import type { CalloutDiagnosis } from '../rule.ts';

/** Where the tunnel fails for want of an agent, neither the backend nor a firewall is to blame. */
export function stoppedTunnel(
  snapshot: Snapshot,
): Pick<CalloutDiagnosis, 'message' | 'evidence' | 'remedy'> | undefined {
  const agents = stoppedAgents(snapshot);
  const [first] = agents;
  if (!first) return undefined;
  const isOff = first.spec?.replicas === 0;
  return {
    message: `The control plane's tunnel has no agent: no pod of ${listSome(agents.map(formatObject))} is ready. This is the network, not the certificate: TLS never started.`,
    evidence: [`${formatObject(first)} runs the tunnel's agent, and ${isOff ? 'has replicas: 0' : 'has no ready pod'}`],
    remedy: [
      'Bring the agent back. Until then the API server reaches no pod.',
      isOff ? kubectlOn('scale', refOf(first), '--replicas=1') : kubectlOn('describe', refOf(first)),
    ],
  };
}
