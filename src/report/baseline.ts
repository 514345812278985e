import { type Finding, SEVERITIES } from '../model/finding.ts';
import type { Baseline, Report } from '../model/report.ts';

/**
 * Marks what the baseline already had, and puts it last. A finding that has grown more severe, or has begun to fail, is new.
 * Where either side covers several clusters, each is compared with itself alone.
 */
export function againstBaseline(report: Report, baseline: Baseline): Report {
  const perCluster = report.clusters !== undefined || new Set(baseline.findings.map(({ cluster }) => cluster)).size > 1;
  const key = (identity?: string, cluster?: string): string => `${perCluster ? cluster : ''}\n${identity}`;
  const earlier = new Map(baseline.findings.map((finding) => [key(finding.id, finding.cluster), finding]));
  const open = new Set(baseline.unknown.map(({ what, cluster }) => key(what, cluster)));
  const had = ({ id, cluster, severity, active }: Finding): boolean => {
    const before = earlier.get(key(id, cluster));
    if (!before || (active && before.active === false)) return false;
    return SEVERITIES.indexOf(severity) >= SEVERITIES.indexOf(before.severity ?? severity);
  };
  return {
    ...report,
    findings: report.findings
      .map((finding) => ({ ...finding, inBaseline: had(finding) }))
      .sort((a, b) => Number(a.inBaseline) - Number(b.inBaseline)),
    unknown: report.unknown.map((entry) => ({ ...entry, inBaseline: open.has(key(entry.what, entry.cluster)) })),
  };
}
