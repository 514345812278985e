import { ONLY_LABELS } from '../../analysis/delivery/outcome.ts';
import { formatRef } from '../../model/objects.ts';
import { count } from '../../model/phrases.ts';
import type { PlannedChange, Report } from '../../model/report.ts';
import { marked, type TextStyle, type Tone, wrap } from './style.ts';

// The most urgent first.
const ACTIONS: [PlannedChange['action'], Tone, string][] = [
  ['conflict', 'red', 'in conflict'],
  ['left-behind', 'yellow', 'left behind'],
  ['delete', 'cyan', 'deleted'],
  ['create', 'green', 'created'],
  ['update', 'bold', 'updated'],
  ['unchanged', 'dim', 'unchanged'],
];

const MARK_WIDTH = Math.max(...ACTIONS.map(([action]) => action.length));

export function changesSection({ changes }: Report, style: TextStyle): string[] {
  if (!changes) return [];
  const groups = ACTIONS.map(([action, tone, word]) => ({
    action,
    tone,
    word,
    members: changes.filter((change) => change.action === action),
  })).filter(({ members }) => members.length > 0);
  const tally = groups.map(({ word, members }) => `${members.length} ${word}`).join(', ');
  const stops =
    groups[0]?.action === 'conflict'
      ? ' A conflict fails the change; the rest is what happens once it is resolved.'
      : '';
  const isShown = ({ action, why }: PlannedChange): boolean =>
    style.verbose || (action !== 'unchanged' && why !== ONLY_LABELS);
  const rows = groups.flatMap(({ action, tone, members }) =>
    members
      .filter(isShown)
      .flatMap(({ object, why }) =>
        marked(style, tone, `  ${action.padEnd(MARK_WIDTH)}`, `${formatRef(object)}: ${why}`),
      ),
  );
  const relabelled = changes.filter((change) => change.why === ONLY_LABELS && !isShown(change)).length;
  const rest =
    relabelled > 0
      ? marked(style, 'dim', `  ${'update'.padEnd(MARK_WIDTH)}`, `${count(relabelled, 'object')}, in labels only`)
      : [];
  return [...wrap(style, `Changes: ${tally || 'none'}.${stops}`), ...rows, ...rest];
}
