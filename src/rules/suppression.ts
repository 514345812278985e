import { answersToName } from '../model/callout.ts';
import { UserError } from '../model/errors.ts';
import type { Finding, RuleId } from '../model/finding.ts';
import type { KubeObject } from '../model/objects.ts';
import { RULE_IDS } from './index.ts';

const IGNORE_ANNOTATION = 'webhook-doctor/ignore';

export interface Suppression {
  rule: string;
  name?: string;
}

export function parseRuleId(text: string): RuleId {
  const id = RULE_IDS.find((known) => known === text);
  if (!id) throw new UserError(`there is no rule "${text}"; "webhook-doctor rules" lists them`);
  return id;
}

/** Reads `RULE[:NAME]`. A mistyped rule would silence nothing without saying so. */
export function parseSuppression(text: string): Suppression {
  const [rule = '', name] = text.split(/:(.*)/);
  return { rule: parseRuleId(rule), name: name || undefined };
}

export function isSilenced(
  finding: Pick<Finding, 'rule' | 'object' | 'webhook'>,
  source: KubeObject | undefined,
  suppressions: readonly Suppression[],
): boolean {
  const annotated = source?.metadata.annotations?.[IGNORE_ANNOTATION]?.split(',') ?? [];
  return (
    annotated.some((rule) => rule.trim() === finding.rule) ||
    suppressions.some(
      ({ rule, name }) =>
        rule === finding.rule && (name === undefined || answersToName(name, finding.object, finding.webhook)),
    )
  );
}
