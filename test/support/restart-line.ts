import { judgeRestart } from '../../src/analysis/restart/summary.ts';
import { keyOf } from '../../src/model/objects.ts';
import { Snapshot } from '../../src/model/snapshot.ts';
import { workloadsOf } from '../../src/model/workloads.ts';

export function nodeObject(name: string, labels: Record<string, string> = {}, spec: object = {}): any {
  return { apiVersion: 'v1', kind: 'Node', metadata: { name, labels }, spec };
}

/** The closing line, in a cluster that has a node and admits every pod. */
export function restartLineOf(snapshot: Snapshot): string {
  const admitted = workloadsOf(snapshot).map((workload) => [keyOf(workload), { state: 'admitted', detail: '' }]);
  const objects = [...snapshot.data.objects, nodeObject('node-1')];
  return judgeRestart(new Snapshot({ ...snapshot.data, objects, podTrials: Object.fromEntries(admitted) })).line;
}
