import type { Scenario } from '../../analysis/drain/scenario.ts';
import type { Callout } from '../../model/callout.ts';
import type { Severity } from '../../model/finding.ts';
import type { KubeObject, ObjectRef } from '../../model/objects.ts';
import type { Remedy } from '../../model/remedy.ts';

export type Cause =
  // The backend comes back by itself.
  | 'gap'
  // It does not.
  | 'deadlock'
  | 'behind-failure'
  | 'cannot-start'
  | 'no-node'
  | 'no-controller'
  | 'node-bound'
  | 'awaits-removal'
  // The drain does not finish.
  | 'budget'
  | 'overlap'
  | 'refuses-drain'
  | 'denies-eviction'
  // The pods of other workloads do not come back.
  | 'refuses-replacements';

export interface DrainFacts {
  /** Those in which it happens. */
  scenarios: Scenario[];
  /** The ids of the webhooks that keep the backend down. */
  blockers: string[];
  /** It would stay down even if they let its replacement through. */
  hasOtherObstacle: boolean;
}

/** What goes wrong in one scenario. */
export interface Fault {
  cause: Cause;
  severity: Severity;
  subjects: readonly ({ callout: Callout } | { object: KubeObject; callout?: undefined })[];
  culprit?: ObjectRef[];
  /** Follows `Draining node a`. */
  effect: string;
  evidence: string[];
  /** Made only for the scenario that is shown. */
  remedy: () => Remedy;
  blockers?: string[];
  hasOtherObstacle?: boolean;
}
