// The first process of a cluster's network and PID namespaces. When it exits, the kernel ends all the others.
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import type { Behaviour, PodSelector, RecordedReview, Tunnel } from '../behaviour.ts';
import { bridgeTo } from '../bridge.ts';
import { issueCertificate, type KeyPair } from '../certificates.ts';
import { type ArgoCdSettings, startArgoCd } from './argocd.ts';
import { Backend, reviews } from './backend.ts';
import { ControlPlane, type Settings } from './control-plane.ts';
import { fingerprint } from './etcd.ts';
import { Kubelet } from './kubelet.ts';
import { serveKubeletEndpoint } from './kubelet-endpoint.ts';
import { API_ADDRESS, allocateAddress, setUpNetwork } from './network.ts';
import type { PodProcess } from './pod-process.ts';
import { serveTunnel } from './tunnel.ts';

const folder = process.argv[2]!;
process.chdir(folder);
const tunnelSocket = join(folder, 'tunnel.sock');
const servers = new Map<string, Backend>();
let controlPlane: ControlPlane;
let kubelet: Kubelet;
let tunnel: Tunnel = 'direct';

const recheckTunnel = serveTunnel(tunnelSocket, () =>
  typeof tunnel === 'object' ? kubelet.isRunning(tunnel.agent) : tunnel !== 'bad-gateway',
);

function processOf(namespace: string, name: string): PodProcess {
  const found = kubelet.find(namespace, name)?.process;
  if (!found) throw new Error(`Pod ${namespace}/${name} runs no command`);
  return found;
}

const controls = {
  async start(settings: Settings, initialTunnel: Tunnel): Promise<void> {
    setUpNetwork(settings.nodes.length);
    bridgeTo(API_ADDRESS).listen(join(folder, 'api.sock'));
    tunnel = initialTunnel;
    controlPlane = new ControlPlane(folder, settings);
    kubelet = new Kubelet(controlPlane, settings.nodes, recheckTunnel);
    serveKubeletEndpoint(issueCertificate(settings.ca, {}), (namespace, name) => kubelet.find(namespace, name));
    await controlPlane.startEtcd();
    await controls.startApiServer(null);
    await Promise.all([kubelet.start(), controlPlane.startControllers()]);
  },
  startApiServer: (flags: string[] | null): Promise<void> =>
    controlPlane.startApiServer(tunnel === 'direct' ? undefined : tunnelSocket, flags),
  stopApiServer: (): Promise<void> => controlPlane.stopApiServer(),
  async powerOff(): Promise<void> {
    controlPlane.signalControllers('SIGSTOP');
    await kubelet.powerOff();
  },
  powerOn: (): void => controlPlane.signalControllers('SIGCONT'),
  holdPods(): void {
    controlPlane.signalControllers('SIGSTOP');
    kubelet.hold();
  },
  releasePods: (): Promise<void> => kubelet.release(() => controlPlane.signalControllers('SIGCONT')),
  loseNodes: (names: string[]): Promise<void> => kubelet.lose(names),
  removeNodes: (names: string[]): Promise<void> => kubelet.remove(names),
  restoreNodes: (): Promise<void> => kubelet.restore(),
  /** Tells whether the API server must restart for the change to count. */
  setTunnel(next: Tunnel): boolean {
    const needsRestart = (tunnel === 'direct') !== (next === 'direct');
    tunnel = next;
    recheckTunnel();
    return needsRestart;
  },
  requireCni: (pods: PodSelector | null): Promise<void> => kubelet.requireCni(pods),
  setBehaviour: (pods: PodSelector, behaviour: Behaviour): Promise<void> => kubelet.setBehaviour(pods, behaviour),
  async reset(): Promise<void> {
    if (tunnel !== 'direct') tunnel = 'healthy';
    await kubelet.reset();
  },
  serve(ip: string, port: number, pair: KeyPair, behaviour: Behaviour): Promise<void> {
    if (!servers.has(ip)) servers.set(ip, new Backend({ server: ip }, ip, pair));
    return servers.get(ip)!.serve([port], behaviour);
  },
  reviews: (filter: Partial<RecordedReview>): RecordedReview[] =>
    reviews.filter((review: any) => Object.entries(filter).every(([field, value]) => review[field] === value)),
  clearReviews: (): void => void reviews.splice(0),
  podProcess(namespace: string, name: string) {
    const { pid, folder, logs, restarts, exitCode } = processOf(namespace, name);
    return { pid, folder, logs, restarts, exitCode };
  },
  signalPod: (namespace: string, name: string, signal: NodeJS.Signals): void =>
    processOf(namespace, name).signal(signal),
  async fetchFromPod(namespace: string, name: string, port: number, path: string) {
    const url = `http://${processOf(namespace, name).ip}:${port}${path}`;
    const response = await fetch(url, { signal: AbortSignal.timeout(60_000) });
    return { status: response.status, body: await response.text() };
  },
  startArgoCd: (settings: ArgoCdSettings): void => startArgoCd(folder, settings),
  allocateAddress,
  fingerprint,
};

export type Controls = typeof controls;

async function answer({ id, name, args }: any): Promise<void> {
  const reply = (message: object): unknown => process.connected && process.send!({ id, ...message });
  try {
    reply({ result: await (controls as any)[name](...args) });
  } catch (error) {
    reply({ error: error instanceof Error ? error.message : String(error) });
  }
}

process.on('message', (message) => void answer(message));
process.on('disconnect', () => process.exit());
process.on('exit', () => rmSync(folder, { recursive: true, force: true, maxRetries: 5 }));
// The tests may have gone before there was a listener to notice.
if (!process.connected) process.exit();
