import { UserError } from '../../model/errors.ts';
import type { LabelSelector, SelectorRequirement } from '../../model/selectors.ts';

const KEY = String.raw`([A-Za-z\d][\w./-]*)`;
const PRESENCE = new RegExp(String.raw`^(!?)\s*${KEY}$`);
const EQUALITY = new RegExp(String.raw`^${KEY}\s*(==?|!=)\s*([\w.-]*)$`);
const MEMBERSHIP = new RegExp(String.raw`^${KEY}\s+(in|notin)\s*\(([\w.,\s-]*)\)$`);

function parseRequirement(text: string): SelectorRequirement | undefined {
  const [, negation, present] = PRESENCE.exec(text) ?? [];
  if (present) return { key: present, operator: negation ? 'DoesNotExist' : 'Exists' };
  const [, key, sign, values = ''] = EQUALITY.exec(text) ?? MEMBERSHIP.exec(text) ?? [];
  const operator = sign === '!=' || sign === 'notin' ? 'NotIn' : 'In';
  return key ? { key, operator, values: values.split(',').map((value) => value.trim()) } : undefined;
}

/** The syntax of `kubectl -l`. */
export function parseSelector(text: string): LabelSelector {
  const matchExpressions = text.split(/,(?![^(]*\))/).map((part) => {
    const requirement = parseRequirement(part.trim());
    if (requirement) return requirement;
    throw new UserError(`"${text}" is no label selector. Give one such as pool=blue or 'zone in (a,b)'.`);
  });
  return { matchExpressions };
}
