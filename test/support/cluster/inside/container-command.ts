import type { Behaviour } from '../behaviour.ts';
import { API_ADDRESS, NODES } from './network.ts';

/** The command line and environment that the pod's first container would get, with the local program in front. */
export function containerCommand(pod: any, ip: string, behaviour: Behaviour): { argv: string[]; env: object } {
  const [container] = pod.spec.containers;
  const env: Record<string, string> = {
    HOSTNAME: pod.metadata.name,
    KUBERNETES_SERVICE_HOST: API_ADDRESS.host,
    KUBERNETES_SERVICE_PORT: String(API_ADDRESS.port),
  };
  const expand = (text: string): string =>
    text.replace(/\$\$|\$\((\w+)\)/g, (whole, name) => (name ? (env[name] ?? whole) : '$'));
  const fields = { ...pod, status: { podIP: ip, hostIP: NODES[pod.spec.nodeName] } };
  for (const { name, value = '', valueFrom } of container.env ?? []) {
    env[name] = valueFrom?.fieldRef ? fieldOf(fields, valueFrom.fieldRef.fieldPath) : expand(value);
  }
  const args = [...(container.command ?? []).slice(1), ...(container.args ?? [])].map(expand);
  return { argv: [...behaviour.command!, ...args], env: { ...env, ...behaviour.env } };
}

/** Reads `metadata.name` or `metadata.labels['key']`. */
function fieldOf(pod: any, fieldPath: string): string {
  const [path, key] = fieldPath.split(/\['|'\]/);
  return [...path!.split('.'), ...(key ? [key] : [])].reduce((value, step) => value?.[step], pod) ?? '';
}
