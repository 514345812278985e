import { LISTED_RULES, ruleOf } from '../../rules/index.ts';
import type { Rule } from '../../rules/rule.ts';
import { parseRuleId } from '../../rules/suppression.ts';

/** One rule, or all in the order of the manual. */
export function rulesNamed(id?: string): readonly Rule[] {
  return id === undefined ? LISTED_RULES : [ruleOf(parseRuleId(id))];
}
