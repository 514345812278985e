// Some plugins write the CNI folders, but only add to the network that another one makes.
import { containerFactsOf } from '../../model/container-facts.ts';
import type { Workload } from '../../model/kinds.ts';
import { containersOf, templateOf } from '../../model/workloads.ts';

const BINARY_FOLDER = /(^\/opt\/cni|\/cni\/bin)\/?$/;
const CONFIGURATION_FOLDER = /(^\/etc\/cni|\/cni\/(net\.d|conf))\/?$/;
// What it takes to route pods: the packet filter's lock, kernel modules or BPF maps.
const DATAPATH = /\/(xtables\.lock|lib\/modules|sys\/fs\/bpf)\/?$/;

function mounts(plugin: Workload, path: RegExp): boolean {
  return (templateOf(plugin).spec?.volumes ?? []).some(({ hostPath }) => path.test(hostPath?.path ?? ''));
}

function seemsChained(plugin: Workload): boolean {
  const saysSo = containersOf(templateOf(plugin).spec).some((container) => containerFactsOf(container).isChained);
  if (saysSo || mounts(plugin, DATAPATH)) return saysSo;
  return mounts(plugin, BINARY_FOLDER) && !mounts(plugin, CONFIGURATION_FOLDER);
}

/** Those that cannot bring the network up. None is set aside in favour of one that shows no sign of routing pods. */
export function chainedAmong(plugins: readonly Workload[]): Workload[] {
  const others = plugins.filter((plugin) => !seemsChained(plugin));
  const isClear = others.length === 0 || others.some((plugin) => mounts(plugin, DATAPATH));
  return isClear ? plugins.filter((plugin) => !others.includes(plugin)) : [];
}
