import type { Callout } from '../../model/callout.ts';
import type { Secret } from '../../model/kinds.ts';
import type { KubeObject } from '../../model/objects.ts';
import type { Snapshot } from '../../model/snapshot.ts';
import type { Proposal, Repair, RepairTarget } from '../repair.ts';

/** A serving Secret as it is, and with a new certificate and key. It holds private keys. */
export interface Reissue {
  before: KubeObject;
  after: KubeObject;
  /** The new CA, as a `caBundle`. */
  authority: string;
  names: string[];
}

/** Gives the new contents of a Secret, or why there are none. The snapshot holds no keys, so this comes from outside. */
export type Issuer = (secret: Secret) => Reissue | string;

export interface PlanContext {
  issue: Issuer;
  snapshot: Snapshot;
  /** What the earlier planners propose. */
  planned: readonly Repair[];
}

/** Pure. It gets the faults that no earlier planner took, and takes those that it repairs or refuses. */
export type Planner = (faults: readonly RepairTarget[], context: PlanContext) => Proposal[];

export type CalloutTarget = RepairTarget & { callout: Callout };

export function hasCallout(fault: RepairTarget): fault is CalloutTarget {
  return fault.callout !== undefined;
}
