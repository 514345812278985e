import type { Callout } from '../../model/callout.ts';
import type { KubeObject } from '../../model/objects.ts';
import type { Snapshot } from '../../model/snapshot.ts';
import type { Fault, Proposal, Repair } from '../repair.ts';

/** A serving Secret as it is, and with a new certificate and key. It holds private keys. */
export interface Reissue {
  before: KubeObject;
  after: KubeObject;
  /** The new CA, as a `caBundle`. */
  authority: string;
  names: string[];
}

/** A Service that a misdirected callout may have meant, and why it will not do. */
export interface Candidate {
  callout: Callout;
  /** The CA in the candidate's own Secret, where the callout's bundle has none. */
  authority?: string;
  objection?: string;
  /** Its pods were seen to serve a certificate on that port. */
  servesTls?: boolean;
  /** The callout's bundle signs its certificate, so it is the same product even if it does not work. */
  isTrusted?: boolean;
}

/** What planning needs beyond the snapshot. A string in place of a value says why it could not be had. */
export interface Materials {
  /** By the Secret's key. */
  reissues: Map<string, Reissue | string>;
  /** By callout id. */
  candidates: Map<string, Candidate[] | string>;
}

export interface PlanContext extends Materials {
  snapshot: Snapshot;
  /** What the earlier planners propose. */
  planned: readonly Repair[];
}

/** Pure. It gets the faults that no earlier planner took, and takes those that it repairs or refuses. */
export type Planner = (faults: readonly Fault[], context: PlanContext) => Proposal[];

export type CalloutFault = Fault & { callout: Callout };

export function hasCallout(fault: Fault): fault is CalloutFault {
  return fault.callout !== undefined;
}
