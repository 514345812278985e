import type { Severity, Unknown } from '../../model/finding.ts';
import { groupBy } from '../../model/groups.ts';
import { formatRef } from '../../model/objects.ts';
import { listSome } from '../../model/phrases.ts';
import type { Report } from '../../model/report.ts';
import { badgesOf, detailsOf } from '../finding-parts.ts';
import { type FindingGroup, groupFindings } from '../verdict.ts';
import { labelled, marked, type TextStyle, type Tone } from './style.ts';

const MARKS: Record<Severity, [Tone, string]> = { error: ['red', '✗'], warning: ['yellow', '!'], info: ['cyan', 'i'] };
const MAX_LINES = 8;

function shortened(items: readonly string[], style: TextStyle): readonly string[] {
  if (style.verbose || items.length <= MAX_LINES + 1) return items;
  return [...items.slice(0, MAX_LINES), `and ${items.length - MAX_LINES} more (-v shows them)`];
}

function renderFinding(finding: FindingGroup, style: TextStyle, inFleet: boolean): string[] {
  const { rule, severity, object } = finding;
  const [tone, mark] = MARKS[severity];
  const heading = [formatRef(object), ...badgesOf(finding).map((badge) => `(${badge})`)].join('  ');
  const fits = mark.length + rule.length + 2 + 40 <= style.width;
  return [
    ...(fits ? marked(style, tone, `${mark} ${rule} `, heading) : marked(style, tone, mark, `${rule} ${heading}`)),
    ...labelled(style, 'Cause', [finding.message]),
    ...detailsOf(finding, inFleet).flatMap(([label, values]) => labelled(style, label, shortened(values, style))),
    ...labelled(style, 'Fix', finding.remedy),
  ];
}

export function findingsSection({ findings, clusters }: Report, style: TextStyle): string[] {
  return groupFindings(findings.filter(({ severity }) => style.verbose || severity !== 'info')).flatMap(
    (finding, index) => [...(index > 0 ? [''] : []), ...renderFinding(finding, style, clusters !== undefined)],
  );
}

function listSubjects(whats: string[], { verbose }: TextStyle): string {
  const most = verbose ? whats.length : 2;
  const names = whats.flatMap((what) => /^whether (\S+) answers$/.exec(what)?.[1] ?? []);
  return names.length > 1 && names.length === whats.length
    ? `whether ${listSome(names, most)} answer`
    : listSome(whats, most);
}

/** One line for each reason, however many things it hides. */
export function unknownSection({ unknown }: Report, style: TextStyle): string[] {
  const inFleet = new Set(unknown.map(({ cluster }) => cluster)).size > 1;
  const subjectOf = ({ what, cluster }: Unknown): string => (inFleet && cluster ? `${what} (${cluster})` : what);
  const lines = [...groupBy(unknown, ({ why }) => why)].map(
    ([why, entries]) => `${listSubjects(entries.map(subjectOf), style)}: ${why}`,
  );
  return shortened(lines, style).flatMap((line) => marked(style, 'yellow', '?', line));
}
