import type { Finding, RuleId } from '../model/finding.ts';
import type { RULES } from './index.ts';
import type { Rule } from './rule.ts';

type Declared<Id extends RuleId> =
  Extract<(typeof RULES)[number], { id: Id }> extends Rule<Id, infer Cause, infer Facts>
    ? { cause: Cause; facts: Facts }
    : never;

/** Any rule's fault may have been answered with `fix --fail-open`, which is then reported under that rule. */
export type CauseOf<Id extends RuleId> = Declared<Id>['cause'] | 'failed-open';

export type FactsOf<Id extends RuleId> = Declared<Id>['facts'];

/** Whether a finding is this rule's, with one of these causes. Code that goes by a cause asks here, so that the compiler checks it. */
export function hasCause<Id extends RuleId>(finding: Finding, rule: Id, ...causes: CauseOf<Id>[]): boolean {
  return finding.rule === rule && causes.some((cause) => cause === finding.cause);
}

/** What this rule found out for the planners. Undefined for another rule's finding. */
export function factsOf<Id extends RuleId>(finding: Finding, rule: Id): FactsOf<Id> | undefined {
  return finding.rule === rule ? (finding.facts as FactsOf<Id> | undefined) : undefined;
}
