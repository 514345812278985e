import type { Labels } from '../../model/objects.ts';
import type { Match } from './call.ts';

const MAX_LENGTH = 4096;
const KEY = '([\\w./-]+)';
const TEXT = `("[^"]*"|'[^']*')`;
const TEST = new RegExp(
  `(all|global)\\(\\s*\\)|has\\(\\s*${KEY}\\s*\\)|${KEY}\\s*(?:(==|!=|contains|starts\\s*with|ends\\s*with)\\s*${TEXT}|\\s(not\\s*in|in)\\s*\\{([^}]*)\\})`,
  'g',
);

function compare(value: string | undefined, operator: string, text: string): boolean {
  if (operator === '!=') return value !== text;
  if (value === undefined) return false;
  if (operator === '==') return value === text;
  if (operator === 'contains') return value.includes(text);
  return operator.startsWith('starts') ? value.startsWith(text) : value.endsWith(text);
}

function holds(
  labels: Labels,
  [constant, present, key = '', operator, text = '', membership, set = '']: string[],
): boolean {
  if (constant) return constant === 'all';
  if (present) return Object.hasOwn(labels, present);
  const value = Object.hasOwn(labels, key) ? labels[key] : undefined;
  if (operator) return compare(value, operator, text.slice(1, -1));
  const isListed = set.match(new RegExp(TEXT, 'g'))?.some((item) => item.slice(1, -1) === value) ?? false;
  return isListed === (membership === 'in');
}

/** One step in working out a formula of 0 and 1, in the order in which its operators bind. */
function simplify(formula: string): string {
  const steps: [RegExp, (...parts: string[]) => boolean][] = [
    [/\(([01])\)/, (_, a) => a === '1'],
    [/!([01])/, (_, a) => a === '0'],
    [/([01])&&([01])/, (_, a, b) => a === '1' && b === '1'],
    [/(?<=^|\()[01](\|\|[01])+(?=$|\))/, (whole) => whole.includes('1')],
  ];
  const step = steps.find(([pattern]) => pattern.test(formula));
  return step ? formula.replace(step[0], (...parts: string[]) => (step[1](...parts) ? '1' : '0')) : formula;
}

/** Whether a selector in Calico's own language picks these labels. Undefined where it cannot be parsed. */
export function calicoSelects(selector: string | undefined, labels: Labels): Match {
  const text = `${selector ?? ''}`.trim();
  if (text === '') return true;
  if (text.length > MAX_LENGTH) return undefined;
  let formula = text.replace(TEST, (_, ...parts: string[]) => (holds(labels, parts) ? '1' : '0')).replace(/\s/g, '');
  for (let before = ''; before !== formula; formula = simplify(formula)) before = formula;
  return formula === '1' || formula === '0' ? formula === '1' : undefined;
}
