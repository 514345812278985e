import type { Node } from '../../model/kinds.ts';
import type { Collector } from './collector.ts';

const FIRST_NODES = 10;

/** All the nodes of a small cluster, and a sample of a large one's. */
export function readSomeNodes(collector: Collector): Promise<void> {
  return collector.listFirst('Node', FIRST_NODES);
}

/** Every node, without its images. Undefined if they cannot be listed. */
export function readAllNodes(collector: Collector): Promise<Node[] | undefined> {
  return collector.list('Node');
}
