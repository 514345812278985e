import type { Location, ObjectRef } from './objects.ts';
import type { Remedy } from './remedy.ts';

/** Has a key for each rule. `rules/index.ts` fills it in from its list, since this layer cannot import the rules. */
export interface RuleIds {}

export type RuleId = keyof RuleIds;

export const SEVERITIES = ['error', 'warning', 'info'] as const;

export type Severity = (typeof SEVERITIES)[number];

export interface Owner {
  tool: string;
  name: string;
  namespace?: string;
}

export interface Finding {
  /** The same for the same fault in every run. */
  id: string;
  rule: RuleId;
  /** True: failing now. False: a prediction. */
  active: boolean;
  severity: Severity;
  object: ObjectRef;
  webhook?: string;
  cluster?: string;
  owner?: Owner;
  blocks?: string[];
  /** The requests that pass unchecked, where its webhook fails open. It is not part of the JSON. */
  unchecked?: string[];
  message: string;
  evidence: string[];
  remedy: Remedy;
  location?: Location;
  /** Set under `--baseline`. */
  inBaseline?: boolean;
  /** Which of its rule's cases this is, such as `scaled-to-zero`. Ask with `hasCause`. It is not part of the JSON. */
  cause: string;
  /** What a planner needs to know. Read it with `factsOf`. It is not part of the JSON. */
  facts?: unknown;
}

export interface Unknown {
  what: string;
  why: string;
  /** For code that decides by it. `unproven`: a probe showed nothing. It is not part of the JSON. */
  code?: 'not-probed' | 'unproven' | 'unread';
  /** The callout or object that `code` is about, by its id or `refKey`. It is not part of the JSON. */
  subject?: { id: string; name: string };
  cluster?: string;
  /** Set under `--baseline`. */
  inBaseline?: boolean;
}
