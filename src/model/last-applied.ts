import { isRecord, type KubeObject, parseRecord } from './objects.ts';

export const LAST_APPLIED = 'kubectl.kubernetes.io/last-applied-configuration';

/** The manifest that kubectl or Argo CD last applied on the client side. */
export function lastAppliedOf({ apiVersion, kind, metadata }: KubeObject): KubeObject | undefined {
  const copy = parseRecord(metadata.annotations?.[LAST_APPLIED]);
  if (!isRecord(copy?.metadata)) return undefined;
  return {
    ...copy,
    apiVersion,
    kind,
    metadata: { ...copy.metadata, name: metadata.name, namespace: metadata.namespace },
  };
}
