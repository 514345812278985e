import { z } from 'zod';
import { type Finding, SEVERITIES, type Unknown } from '../src/model/finding.ts';
import type {
  CalloutStatus,
  PlannedChange,
  RankedPlace,
  RepairStatus,
  RestartVerdict,
  Symptom,
  TracedCall,
} from '../src/model/report.ts';
import { RULE_IDS } from '../src/rules/index.ts';

/** A schema for every field of the type, so that a new field fails the type check until it is described here. */
type Shape<T> = { [Field in keyof T]-?: z.ZodType<T[Field]> };

const text = z.string();
const texts = z.array(text);
const rule = z.enum(RULE_IDS);
const cluster = text.optional().describe("The kubeconfig's context.");
const webhook = text.optional().describe("The webhook's name, where it concerns one.");
const inBaseline = z.boolean().optional().describe('Under --baseline: whether the earlier report had it.');
const owner = z.looseObject({ tool: text, name: text, namespace: text.optional() }).meta({ id: 'owner' }).optional();
const object = z
  .looseObject({ group: text, kind: text, name: text, namespace: text.optional() })
  .meta({ id: 'object' });

const finding = {
  id: text.describe('The same for the same fault in every run. In a fleet it is unique together with cluster.'),
  rule,
  active: z.boolean().describe('True: failing now. False: a prediction.'),
  severity: z.enum(SEVERITIES),
  object,
  webhook,
  cluster,
  owner,
  blocks: texts.optional(),
  message: text,
  evidence: texts,
  remedy: text.describe('A line that starts with "$ " is a command; an indented line is part of a manifest.'),
  location: z.looseObject({ file: text, line: z.int().min(1) }).optional(),
  inBaseline,
} satisfies Shape<Omit<Finding, 'cause' | 'culprit' | 'facts' | 'unchecked'>>;

const unknown = { what: text, why: text, cluster, inBaseline } satisfies Shape<Omit<Unknown, 'code' | 'subject'>>;

const callout = {
  object,
  webhook,
  cluster,
  state: z.enum(['answering', 'failing', 'unknown']),
  why: text,
  type: z.enum(['mutating', 'validating', 'conversion', 'apiservice']),
  intercepts: texts,
  failurePolicy: text,
  backend: text,
  owner,
  certificateExpires: text.optional().describe('ISO 8601.'),
  latencyMs: z.number().optional(),
} satisfies Shape<CalloutStatus>;

const change = {
  object,
  action: z.enum(['create', 'update', 'delete', 'unchanged', 'left-behind', 'conflict']),
  why: text,
} satisfies Shape<PlannedChange>;

const call = {
  object,
  configuration: text,
  webhook: text,
  type: z.enum(['mutating', 'validating']),
  verdict: z.enum(['called', 'skipped', 'rejected', 'unknown']),
  why: text,
} satisfies Shape<TracedCall>;

const symptom = {
  text,
  webhook,
  candidates: z.array(rule).describe('The likeliest first. Empty for a denial.'),
  count: z.int(),
  meaning: text,
  state: z.enum(['confirmed', 'cleared', 'unknown', 'unchecked', 'denied']),
  outcome: text.optional(),
  ruledOut: z.array(z.looseObject({ rule, why: text })).optional(),
  next: text.optional(),
} satisfies Shape<Symptom>;

const repair = {
  id: text.describe('Of the run of fix, as undo takes it.'),
  object,
  action: text,
  state: z.enum(['planned', 'applied', 'verified', 'failed', 'undone']),
  summary: text,
  causes: texts,
  diff: texts,
  notes: texts,
  patch: text.optional().describe('What to commit so that the repair lasts.'),
  why: text.optional(),
} satisfies Shape<RepairStatus>;

const restart = {
  survives: z.enum(['yes', 'no', 'unknown']).describe('yes only where every backend was shown to come back.'),
  untried: texts.optional().describe("What was not checked about the backends' next pods, and why."),
} satisfies Shape<RestartVerdict>;

const place = {
  type: z.enum(['node', 'zone']),
  name: text,
  errors: z.int(),
  warnings: z.int(),
  findings: texts.describe('Their ids.'),
} satisfies Shape<RankedPlace>;

function listOf(shape: z.ZodRawShape): z.ZodArray {
  return z.array(z.looseObject(shape));
}

/** The JSON Schema of `-o json`. */
export function reportSchema(): object {
  const report = z.looseObject({
    schemaVersion: z.literal(1),
    findings: listOf(finding),
    unknown: listOf(unknown),
    silenced: z.int().optional().describe('How many findings an annotation or --ignore left out.'),
    restart: z.looseObject(restart).optional().describe('From scan, lint and plan. For a fleet, the worst answer.'),
    callouts: listOf(callout).optional().describe('From scan and wait.'),
    changes: listOf(change).optional().describe('From plan.'),
    calls: listOf(call).optional().describe('From trace.'),
    symptoms: listOf(symptom).optional().describe('From explain.'),
    repairs: listOf(repair).optional().describe('From fix and undo.'),
    ranking: listOf(place).optional().describe('From preflight without nodes. The worst first.'),
  });
  const description = 'Later releases may add rules, fields and values, and may change severities and prose.';
  return z.toJSONSchema(report.meta({ title: 'webhook-doctor report', description }), { target: 'draft-7' });
}
