// What the guard adds to a configuration, and how it takes that out again. It never changes what is already there.
import { createHash } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import { type Exemption, withExemption } from '../analysis/restart/exemption.ts';
import type { WebhookConfiguration, WebhookEntry } from '../model/kinds.ts';
import { applyEdits, type Edit, type PathSegment, valueAt } from './edits.ts';
import { type Added, type HealRecord, withRecord } from './heal-record.ts';

export type EntryAddition = Pick<Exemption, 'webhook' | 'addition'>;

export const HEAL_PREFIX = 'webhook-doctor/heal-';

function digest(text: string): string {
  return createHash('sha256').update(text).digest('hex').slice(0, 8);
}

/** The start of the names of one guard's standing conditions. `guard` is its workload's `namespace/name`. */
export function standingPrefix(guard: string): string {
  return `webhook-doctor/guard-${digest(guard)}-`;
}

/** A condition is named after its expression, so that it cannot replace one that `fix` or a person has added. */
export function named({ webhook, addition }: EntryAddition, prefix: string): EntryAddition {
  if (addition.field !== 'matchConditions') return { webhook, addition };
  const { expression } = addition.condition;
  return { webhook, addition: { ...addition, condition: { name: prefix + digest(expression), expression } } };
}

function describe({ webhook, addition }: EntryAddition): Added {
  if (addition.field === 'matchConditions') return { webhook, condition: addition.condition.name };
  const { key, values = [] } = addition.requirement;
  return { webhook, selector: addition.field, requirement: { key, operator: 'NotIn', values } };
}

/** The configuration with the additions, and those of them that it did not have. */
export function open(
  configuration: WebhookConfiguration,
  additions: readonly EntryAddition[],
): { opened: WebhookConfiguration; added: Added[] } {
  const added: Added[] = [];
  const add = (entry: WebhookEntry, one: EntryAddition): WebhookEntry => {
    const next = one.webhook === entry.name ? withExemption(entry, one) : entry;
    if (next !== entry) added.push(describe(one));
    return next;
  };
  const webhooks = configuration.webhooks?.map((entry) => additions.reduce(add, entry));
  return { opened: { ...configuration, webhooks }, added };
}

function pathOf(added: Added): PathSegment[] {
  const within =
    'condition' in added
      ? ['matchConditions', { name: added.condition }]
      : [added.selector, 'matchExpressions', added.requirement];
  return ['webhooks', { name: added.webhook }, ...within];
}

function without(configuration: WebhookConfiguration, added: readonly Added[]): WebhookConfiguration {
  const removals = added.map(pathOf).map((path): Edit => ({ path, from: valueAt(configuration, path) }));
  return applyEdits(configuration, removals).result;
}

/** Takes out the conditions whose names start so, except in the webhooks that are spared. */
export function withoutConditions(
  configuration: WebhookConfiguration,
  prefix: string,
  spared?: ReadonlySet<string>,
): WebhookConfiguration {
  const webhooks = (configuration.webhooks ?? []).filter(({ name }) => !spared?.has(name));
  const conditions = webhooks.flatMap(({ name: webhook, matchConditions = [] }) =>
    matchConditions.filter(({ name }) => name.startsWith(prefix)).map(({ name }) => ({ webhook, condition: name })),
  );
  return without(configuration, conditions);
}

/** As it would be had there been no heal. Conditions are found by their names, so that none outlives a lost record. */
export function restored(configuration: WebhookConfiguration, record: HealRecord | undefined): WebhookConfiguration {
  const selectors = record?.added.filter((added) => 'selector' in added) ?? [];
  return withRecord(without(withoutConditions(configuration, HEAL_PREFIX), selectors), undefined);
}

export function hasHealConditions(configuration: WebhookConfiguration): boolean {
  return !isDeepStrictEqual(withoutConditions(configuration, HEAL_PREFIX), configuration);
}

export function hasSelectors(configuration: WebhookConfiguration, { added }: HealRecord): boolean {
  return added.some((one) => 'selector' in one && valueAt(configuration, pathOf(one)) !== undefined);
}

export function isIntact(configuration: WebhookConfiguration, { added }: HealRecord): boolean {
  return added.every((one) => valueAt(configuration, pathOf(one)) !== undefined);
}
