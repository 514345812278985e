import type { Callout } from '../../model/callout.ts';
import type { Unknown } from '../../model/finding.ts';
import type { Node, Pod } from '../../model/kinds.ts';
import type { Budget } from './budgets.ts';
import type { Server } from './servers.ts';

/** What keeps a pod from leaving its node, or from being replaced. */
export type Obstacle = { evidence: string[] } & (
  | { type: 'no-controller' | 'node-bound' | 'no-node' | 'cannot-start' | 'awaits-removal' }
  /** A webhook that is down, or for `denied` one that refuses the eviction. */
  | { type: 'webhook' | 'denied'; callout: Callout }
  | { type: 'budget' | 'overlap'; budgets: Budget[] }
);

export interface Held {
  object: Pod | Node;
  obstacle: Obstacle;
}

export interface Outcome {
  /** Those that are down at some moment, and were not before. */
  interrupted: Set<Server>;
  /** Those of them that are still down when nothing more happens. */
  down: Set<Server>;
  /** The pods that are not replaced. */
  unreplaced: Map<Pod, Obstacle>;
  /** The pods and nodes for which the drain waits, or on which it fails. */
  held: Held[];
  unknown: Unknown[];
  /** Why a webhook that was down may have been in the way, where it was taken not to be. */
  doubts: Set<string>;
}
