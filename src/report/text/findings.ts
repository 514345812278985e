import type { Severity, Unknown } from '../../model/finding.ts';
import { groupBy } from '../../model/groups.ts';
import { listSome } from '../../model/phrases.ts';
import type { Report } from '../../model/report.ts';
import { type FindingGroup, groupFindings } from '../finding-groups.ts';
import { badgesOf, detailsOf, headingOf, messagesOf } from '../finding-parts.ts';
import { jointRemedy } from '../joint-remedy.ts';
import { labelled, marked, spaced, type TextStyle, type Tone } from './style.ts';

const MARKS: Record<Severity, [Tone, string]> = { error: ['red', '✗'], warning: ['yellow', '!'], info: ['cyan', 'i'] };
const MAX_LINES = 8;

function shortened(items: readonly string[], style: TextStyle): readonly string[] {
  if (style.verbose || items.length <= MAX_LINES + 1) return items;
  return [...items.slice(0, MAX_LINES), `and ${items.length - MAX_LINES} more (-v shows them)`];
}

function renderFinding(finding: FindingGroup, style: TextStyle, inFleet: boolean): string[] {
  const { rule, severity } = finding;
  const [tone, mark] = MARKS[severity];
  const heading = [headingOf(finding), ...badgesOf(finding).map((badge) => `(${badge})`)].join('  ');
  const fits = mark.length + rule.length + 2 + 40 <= style.width;
  return [
    ...(fits ? marked(style, tone, `${mark} ${rule} `, heading) : marked(style, tone, mark, `${rule} ${heading}`)),
    ...labelled(style, 'Cause', shortened(messagesOf(finding), style)),
    ...detailsOf(finding, inFleet).flatMap(([label, values]) => labelled(style, label, shortened(values, style))),
    ...labelled(style, 'Fix', jointRemedy(finding)),
  ];
}

export function findingsSection({ findings, clusters }: Report, style: TextStyle): string[] {
  const groups = groupFindings(findings.filter(({ severity }) => style.verbose || severity !== 'info'));
  return spaced(groups.map((finding) => renderFinding(finding, style, clusters !== undefined)));
}

function listSubjects(entries: Unknown[], { verbose }: TextStyle, inFleet: boolean): string {
  const max = verbose ? entries.length : 2;
  const whats = entries.map(({ what, cluster }) => (inFleet && cluster ? `${what} (${cluster})` : what));
  const names = entries.flatMap(({ code, subject }) =>
    subject && (code === 'unproven' || code === 'not-probed') ? subject.name : [],
  );
  return !inFleet && names.length > 1 && names.length === whats.length
    ? `whether ${listSome(names, max)} answer`
    : listSome(whats, max);
}

/** One line for each reason, however many things it hides. */
export function unknownSection({ unknown }: Report, style: TextStyle): string[] {
  const inFleet = new Set(unknown.map(({ cluster }) => cluster)).size > 1;
  const lines = [...groupBy(unknown, ({ why }) => why)].map(
    ([why, entries]) => `${listSubjects(entries, style, inFleet)}: ${why}`,
  );
  return shortened(lines, style).flatMap((line) => marked(style, 'yellow', '?', line));
}
