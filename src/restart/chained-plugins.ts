// Some plugins write the CNI folders, but only add to the network that another one makes.
import type { Workload } from '../model/kinds.ts';
import { containersOf, templateOf } from '../model/workloads.ts';

const BINARY_FOLDER = /(^\/opt\/cni|\/cni\/bin)\/?$/;
const CONFIGURATION_FOLDER = /(^\/etc\/cni|\/cni\/(net\.d|conf))\/?$/;
// What it takes to route pods: the packet filter's lock, kernel modules or BPF maps.
const DATAPATH = /\/(xtables\.lock|lib\/modules|sys\/fs\/bpf)\/?$/;
const CHAINING_SWITCH = /CHAIN(ED|ING)/;
// Chaining to portmap is the other way round.
const CHAINING_FLAG = /(^|\s)--[\w-]{0,40}chain(ed|ing)[\w-]{0,40}=(?!none|false|portmap)\w/;

function mounts(plugin: Workload, path: RegExp): boolean {
  return (templateOf(plugin).spec?.volumes ?? []).some(({ hostPath }) => path.test(hostPath?.path ?? ''));
}

function seemsChained(plugin: Workload): boolean {
  const saysSo = containersOf(templateOf(plugin).spec).some(
    ({ command, args, env }) =>
      [...(command ?? []), ...(args ?? [])].some((word) => CHAINING_FLAG.test(word)) ||
      (env ?? []).some(({ name, value }) => CHAINING_SWITCH.test(name) && value === 'true'),
  );
  if (saysSo || mounts(plugin, DATAPATH)) return saysSo;
  return mounts(plugin, BINARY_FOLDER) && !mounts(plugin, CONFIGURATION_FOLDER);
}

/** Those that cannot bring the network up. None is set aside in favour of one that shows no sign of routing pods. */
export function chainedAmong(plugins: readonly Workload[]): Workload[] {
  const others = plugins.filter((plugin) => !seemsChained(plugin));
  const isClear = others.length === 0 || others.some((plugin) => mounts(plugin, DATAPATH));
  return isClear ? plugins.filter((plugin) => !others.includes(plugin)) : [];
}
