import { describeIntercepts } from '../analysis/admission/intercepts.ts';
import { isAnswering } from '../analysis/backends/symptoms.ts';
import { FAIL_OPEN_ANNOTATION, failOpenRecordsOf } from '../model/fail-open.ts';
import type { RuleId } from '../model/finding.ts';
import { commandLine, kubectlOn } from '../model/remedy.ts';
import { RULE_IDS } from './index.ts';
import type { Diagnosis, RuleContext } from './rule.ts';

/** The webhooks that `fix --fail-open` opened for a fault of this rule. A last resort must not become the rule unseen. */
export function failedOpen({ snapshot, callouts }: RuleContext, rule: RuleId): Diagnosis<'failed-open'>[] {
  return callouts.flatMap((callout) => {
    const records = callout.failsClosed ? {} : failOpenRecordsOf(callout.source, RULE_IDS);
    const record = Object.hasOwn(records, callout.name) ? records[callout.name] : undefined;
    if (record?.rule !== rule) return [];
    const answers = isAnswering(snapshot, callout);
    return {
      callout,
      severity: 'warning',
      active: false,
      cause: 'failed-open',
      variant: 'failed-open',
      message: `It was made to fail open as a last resort, and still does.${answers ? ' Its backend answers again.' : ''}`,
      blocks: describeIntercepts(callout).map(
        (request) => `Nothing. Admitted unchecked whenever it is down: ${request}`,
      ),
      evidence: [`"webhook-doctor fix --fail-open" set failurePolicy: Ignore at ${record.since}`],
      remedy: [
        `${answers ? 'Close it again' : 'Once it answers, close it again'}, on the machine that opened it:`,
        commandLine('webhook-doctor', 'undo', '--list'),
        `Or set failurePolicy back to Fail, and remove the annotation ${FAIL_OPEN_ANNOTATION}:`,
        kubectlOn('edit', callout.object),
      ],
    };
  });
}
