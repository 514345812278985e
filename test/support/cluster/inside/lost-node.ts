// The parts of the node lifecycle controller and of the pod garbage collector, without their minutes of waiting.
import { type Api, ignoreNotFound } from '../api.ts';
import { Reconciler } from './reconciler.ts';

const UNREACHABLE = 'node.kubernetes.io/unreachable';

function pathOf({ metadata }: any): string {
  return `/api/v1/namespaces/${metadata.namespace}/pods/${metadata.name}`;
}

/** A webhook may refuse the deletion, so it goes on being tried after this has resolved. */
function reportAndDelete(api: Api, pod: any, status: object, options?: object): Promise<void> {
  const { uid } = pod.metadata;
  return new Reconciler(async () => {
    if ((await api.get(pathOf(pod)).catch(ignoreNotFound))?.metadata.uid !== uid) return;
    await api.patch(`${pathOf(pod)}/status`, { metadata: { uid }, status }, 'strategic');
    if (options) await api.delete(pathOf(pod), { ...options, preconditions: { uid } });
  }).run();
}

export async function markLost(api: Api, name: string): Promise<void> {
  const path = `/api/v1/nodes/${name}`;
  await api.patch(`${path}/status`, { status: { conditions: [{ type: 'Ready', status: 'Unknown' }] } });
  await api.patch(path, {
    spec: { taints: ['NoSchedule', 'NoExecute'].map((effect) => ({ key: UNREACHABLE, effect })) },
  });
}

export function expelPod(api: Api, pod: any): Promise<void> {
  const toleration = pod.spec.tolerations?.find(({ key }: any) => !key || key === UNREACHABLE);
  const stays = toleration && toleration.tolerationSeconds === undefined;
  return reportAndDelete(api, pod, { conditions: [{ type: 'Ready', status: 'False' }] }, stays ? undefined : {});
}

export function collectPod(api: Api, pod: any): Promise<void> {
  return reportAndDelete(api, pod, { phase: 'Failed' }, { gracePeriodSeconds: 0 });
}
