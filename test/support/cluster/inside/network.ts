import { execFileSync } from 'node:child_process';

export const API_ADDRESS = { host: '10.0.0.1', port: 6443 };
export const API_URL = `https://${API_ADDRESS.host}:${API_ADDRESS.port}`;
/** Addresses by name. `setUpNetwork` fills it. */
export const NODES: Record<string, string> = {};
export const KUBELET_PORT = 10250;

/** Endpoints may not be loopback addresses, so the loopback device answers for the cluster's ranges. */
export function setUpNetwork(nodes: number): void {
  for (let index = 1; index <= nodes; index++) NODES[`node-${index}`] = `10.0.0.${10 + index}`;
  const commands = [
    'link set lo up',
    ...[API_ADDRESS.host, ...Object.values(NODES)].map((address) => `addr add ${address}/32 dev lo`),
    'route add local 10.244.0.0/16 dev lo',
  ];
  runIp(commands);
}

function runIp(commands: string[]): void {
  execFileSync('ip', ['-batch', '-'], { input: commands.join('\n'), stdio: 'pipe' });
}

let allocated = 0;

/** Addresses are never reused, so a stale endpoint leads nowhere. */
export function allocateAddress(): string {
  const index = allocated++;
  return `10.244.${Math.floor(index / 250)}.${(index % 250) + 2}`;
}

/** The two ends of a cable to a pod that has a network namespace of its own. */
export interface Link {
  ip: string;
  gateway: string;
}

let links = 0;
let devices = 0;

export function allocateLink(): Link {
  const index = links++;
  const address = (offset: number): string => `10.245.${index >> 6}.${(index % 64) * 4 + offset}`;
  return { gateway: address(1), ip: address(2) };
}

/** Lays the cable to that process's namespace, and gives the `ip` commands that it must run on its side. */
export function plugIn({ ip, gateway }: Link, pid: number): string[] {
  const device = `pod${devices++}`;
  runIp([
    `link add name ${device} type veth peer name eth0 netns ${pid}`,
    `addr add ${gateway}/32 dev ${device}`,
    `link set ${device} up`,
    // The device of an earlier run of the same pod may linger.
    `route replace ${ip}/32 dev ${device} src ${gateway}`,
  ]);
  return ['link set lo up', `addr add ${ip}/30 dev eth0`, 'link set eth0 up', `route add 10.0.0.0/8 via ${gateway}`];
}
