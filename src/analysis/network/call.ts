// A call from the API server to a backend's pod, as a network policy sees it.

import type { KubeObject, Labels } from '../../model/objects.ts';
import { formatObject } from '../../model/objects.ts';
import type { PodTemplate } from '../../model/pod-spec.ts';
import type { Snapshot } from '../../model/snapshot.ts';
import { serviceAccountIn, templateOf } from '../../model/workloads.ts';
import { podPort } from '../backends/backend.ts';
import { infrastructureOf } from '../restart/infrastructure.ts';

/** Undefined where it depends on something that is not known, such as the caller's address. */
export type Match = boolean | undefined;

export function allOf(matches: readonly Match[]): Match {
  return matches.includes(false) ? false : matches.includes(undefined) ? undefined : true;
}

export function anyOf(matches: readonly Match[]): Match {
  return matches.includes(true) ? true : matches.includes(undefined) ? undefined : false;
}

export function not(match: Match): Match {
  return match === undefined ? undefined : !match;
}

export interface PodIdentity {
  namespace: string;
  labels: Labels;
  namespaceLabels: Labels;
  serviceAccount: string;
}

export interface Caller {
  description: string;
  /** Absent for the control plane itself, and for an agent on its node's network. */
  pod?: PodIdentity;
  isNode?: boolean;
}

export interface Call {
  from: Caller;
  to: PodIdentity;
  port: number;
  isPortNamed: (name: string) => boolean;
}

/** What a plugin's policies do with a call. */
export interface Ruling {
  /** `unlisted`: policies isolate the pod, and none of their rules allows the call. */
  effect: 'allows' | 'denies' | 'unlisted';
  policies: KubeObject[];
  /** Such as `ingress rule 2`. */
  rule?: string;
  /** What could not be evaluated, and might change the effect. */
  doubts: string[];
}

function identityOf(snapshot: Snapshot, namespace: string, { metadata, spec }: PodTemplate): PodIdentity {
  const own = snapshot.get('Namespace', namespace)?.metadata.labels;
  return {
    namespace,
    labels: metadata?.labels ?? {},
    namespaceLabels: { 'kubernetes.io/metadata.name': namespace, ...own },
    serviceAccount: serviceAccountIn(spec),
  };
}

/** Where there is a tunnel, its agents make the connection. */
function callersIn(snapshot: Snapshot): Caller[] {
  const agents = infrastructureOf(snapshot).tunnel.map((agent): Caller => {
    const template = templateOf(agent);
    const description = `the tunnel's agents (${formatObject(agent)})`;
    if (template.spec?.hostNetwork) return { description, isNode: true };
    return { description, pod: identityOf(snapshot, agent.metadata.namespace ?? '', template) };
  });
  return agents.length > 0 ? agents : [{ description: 'the control plane' }];
}

export function callsTo(snapshot: Snapshot, namespace: string, pod: PodTemplate, port: number): Call[] {
  const to = identityOf(snapshot, namespace, pod);
  const isPortNamed = (name: string): boolean => podPort({ port, targetPort: name }, pod.spec) === port;
  return callersIn(snapshot).map((from) => ({ from, to, port, isPortNamed }));
}
