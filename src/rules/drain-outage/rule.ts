import { describeIntercepts } from '../../analysis/admission/intercepts.ts';
import { isDownNow, isNeverCalled } from '../../analysis/backends/symptoms.ts';
import { forecast } from '../../analysis/drain/forecast.ts';
import { formatAction, formatScenario, type Scenario } from '../../analysis/drain/scenario.ts';
import type { Premises } from '../../analysis/drain/simulate.ts';
import type { Callout } from '../../model/callout.ts';
import { cached, groupBy } from '../../model/groups.ts';
import { keyOf, refKey } from '../../model/objects.ts';
import type { Remedy } from '../../model/remedy.ts';
import type { Diagnosis, Rule, RuleContext } from '../rule.ts';
import { docs } from './docs.ts';
import type { Cause, DrainFacts, Fault } from './fault.ts';
import { hangsOf } from './hangs.ts';
import { outagesOf } from './outages.ts';
import { failingOnPods, strandedOf } from './stranded.ts';
import { unknownsOf } from './unknowns.ts';

interface Occurrence {
  scenario: Scenario;
  fault: Fault;
  subject: Fault['subjects'][number];
  isOutage: boolean;
}

function premisesOf({ snapshot, causeOf }: RuleContext): Premises {
  const failing = new Map<Callout, boolean>();
  return {
    isFailing: (callout) =>
      cached(failing, callout, () => causeOf(callout) !== undefined || isDownNow(snapshot, callout)),
  };
}

function variantOf({ cause, severity, culprit = [] }: Fault): string {
  return [cause, severity, ...culprit.map(refKey)].join(' ');
}

/** One finding for all the scenarios that end alike. It tells the first of them. */
function describe(occurrences: Occurrence[], remedies: Map<Fault, Remedy>): Diagnosis<Cause, DrainFacts> {
  const { scenario, fault, subject, isOutage } = occurrences[0] as Occurrence;
  const { cause, severity, culprit, effect, evidence, blockers = [], hasOtherObstacle = false } = fault;
  const scenarios = [...new Set(occurrences.map((each) => each.scenario))];
  const { callout } = subject;
  const verb = callout?.failsClosed ? 'Would fail' : 'Would be admitted without it';
  const example = scenarios.length > 1 && !isOutage ? [`for ${formatScenario(scenario)}:`] : [];
  return {
    ...subject,
    cause,
    severity,
    active: false,
    culprit,
    variant: variantOf(fault),
    message: `${formatAction(scenarios)} ${effect}`,
    evidence: [...new Set([[...example, evidence[0]].join(' '), ...evidence.slice(1)])],
    blocks: callout && isOutage ? describeIntercepts(callout).map((request) => `${verb}: ${request}`) : undefined,
    remedy: cached(remedies, fault, fault.remedy),
    facts: { scenarios, blockers, hasOtherObstacle },
  };
}

export const drainOutage: Rule<'drain-outage', Cause, DrainFacts> = {
  id: 'drain-outage',
  docs,
  *check(context) {
    const { snapshot, scenarios } = context;
    if (!scenarios) return;
    const premises = premisesOf(context);
    const failing = failingOnPods(snapshot, premises);
    const occurrences: Occurrence[] = [];
    for (const scenario of scenarios) {
      const outcome = forecast(snapshot, premises, scenario);
      const outages = outagesOf(snapshot, premises, outcome);
      const stranded = strandedOf(snapshot, outcome, failing);
      for (const fault of [...outages, ...hangsOf(snapshot, outcome), ...stranded.faults]) {
        const isOutage = outages.includes(fault);
        const harmed = fault.subjects.filter(
          ({ callout }) => !(isOutage && callout && isNeverCalled(snapshot, callout)),
        );
        occurrences.push(...harmed.map((subject) => ({ scenario, fault, subject, isOutage })));
      }
      yield* [...outcome.unknown, ...stranded.unknown];
    }
    const alike = groupBy(
      occurrences,
      ({ fault, subject }) => `${subject.callout ? subject.callout.id : keyOf(subject.object)} ${variantOf(fault)}`,
    );
    const remedies = new Map<Fault, Remedy>();
    for (const some of alike.values()) yield describe(some, remedies);
    yield* unknownsOf(snapshot, premises, scenarios);
  },
};
