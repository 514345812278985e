import { SERVICE_NAME_LABEL } from '../../analysis/backends/backend.ts';
import type { Snapshot } from '../../model/snapshot.ts';
import type { Collector } from './collector.ts';
import { readSomeNodes } from './nodes.ts';

// Where to look for a tunnel's agent when there are too many Deployments to read them all.
// These decide nothing: the restart analysis goes by what a workload does.
const LIKELY_NAMESPACE = /konnectivity|tunnel|proxy|vpn|^kube-|system$/;
const LIKELY_LABELS = ['k8s-app', 'app', 'app.kubernetes.io/name'];
const LIKELY_NAMES = 'konnectivity-agent,konnectivity,proxy-agent,tunnelfront,aks-link,vpn-shoot';
const MAX_LIKELY_NAMESPACES = 20;

async function readDeployments(collector: Collector, namespaces: string[], known: Snapshot): Promise<void> {
  if (await collector.listIfFew('Deployment')) return;
  const names = known.all('Namespace').map(({ metadata }) => metadata.name);
  const likely = names.filter((name) => LIKELY_NAMESPACE.test(name)).slice(0, MAX_LIKELY_NAMESPACES);
  await Promise.all([
    collector.listIn('Deployment', [...namespaces, ...likely]),
    ...LIKELY_LABELS.map((label) => collector.list('Deployment', { selector: `${label} in (${LIKELY_NAMES})` })),
  ]);
}

async function readDaemonSets(collector: Collector, namespaces: string[]): Promise<void> {
  if (!(await collector.list('DaemonSet'))) await collector.listIn('DaemonSet', namespaces);
}

/** The workloads in the backends' namespaces, and those that a cluster needs in order to start: its network and tunnel. */
export async function readWorkloads(collector: Collector, backendNamespaces: string[], known: Snapshot): Promise<void> {
  const namespaces = [...backendNamespaces, 'kube-system'];
  await Promise.all([
    readDeployments(collector, namespaces, known),
    readDaemonSets(collector, namespaces),
    collector.listIn('StatefulSet', namespaces),
  ]);
}

/** Some nodes, whose labels tell the platform, and the API server's own addresses, which a NetworkPolicy has to admit. */
export async function readControlPlane(collector: Collector): Promise<void> {
  await Promise.all([
    readSomeNodes(collector),
    collector.list('EndpointSlice', { namespace: 'default', selector: `${SERVICE_NAME_LABEL}=kubernetes` }),
  ]);
}
