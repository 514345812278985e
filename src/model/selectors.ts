import type { Labels } from './objects.ts';

export interface SelectorRequirement {
  key: string;
  operator: string;
  values?: string[];
}

export interface LabelSelector {
  matchLabels?: Labels;
  matchExpressions?: SelectorRequirement[];
}

export function requirementsOf(selector: LabelSelector | undefined): SelectorRequirement[] {
  const exact = Object.entries(selector?.matchLabels ?? {}).map(([key, value]) => ({
    key,
    operator: 'In',
    values: [value],
  }));
  return [...exact, ...(selector?.matchExpressions ?? [])];
}

function isMet({ key, operator, values }: SelectorRequirement, labels: Labels): boolean {
  const value = Object.hasOwn(labels, key) ? labels[key] : undefined;
  const listed = value !== undefined && (values ?? []).includes(value);
  if (operator === 'In') return listed;
  if (operator === 'NotIn') return !listed;
  if (operator === 'Exists') return value !== undefined;
  return operator === 'DoesNotExist' && value === undefined;
}

/** The first requirement that the labels do not meet. An absent or empty selector selects everything. */
export function unmetRequirement(
  selector: LabelSelector | undefined,
  labels: Labels | undefined,
): SelectorRequirement | undefined {
  // Not through `requirementsOf`, whose copies dominate a scan of a thousand webhooks.
  const { matchLabels, matchExpressions } = selector ?? {};
  for (const key in matchLabels) {
    const value = matchLabels[key] ?? '';
    if (labels?.[key] !== value) return { key, operator: 'In', values: [value] };
  }
  return matchExpressions?.find((requirement) => !isMet(requirement, labels ?? {}));
}

export function selects(selector: LabelSelector | undefined, labels: Labels | undefined): boolean {
  return unmetRequirement(selector, labels) === undefined;
}

export function selectsEverything({ matchLabels, matchExpressions }: LabelSelector): boolean {
  return Object.keys(matchLabels ?? {}).length === 0 && (matchExpressions ?? []).length === 0;
}

/** Whether a list in a webhook's or a role's rule names one of these, or has the wildcard. */
export function coversAny(listed: readonly string[] | undefined, ...wanted: string[]): boolean {
  return listed?.some((item) => item === '*' || wanted.includes(item)) ?? false;
}

export function formatRequirement({ key, operator, values = [] }: SelectorRequirement): string {
  if (operator === 'Exists') return key;
  if (operator === 'DoesNotExist') return `!${key}`;
  if (values.length === 1) return `${key}${operator === 'In' ? '=' : '!='}${values[0]}`;
  return `${key} ${operator.toLowerCase()} (${values.join(',')})`;
}

/** The selector in the syntax of `kubectl -l`, sorted so that equal selectors give equal text. */
export function formatSelector(selector: LabelSelector | undefined): string {
  return requirementsOf(selector).map(formatRequirement).sort().join(',');
}
