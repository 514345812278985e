import type { Report } from '../model/report.ts';

const SCHEMA_VERSION = 1;

// JSON escapes the other control codes itself.
const UNESCAPED_CONTROLS = /[\u007f-\u009f\u202a-\u202e\u2066-\u2069]/g;

export function toJsonText(document: unknown): string {
  const escaped = (code: string): string => `\\u${code.charCodeAt(0).toString(16).padStart(4, '0')}`;
  return `${JSON.stringify(document, undefined, 2).replace(UNESCAPED_CONTROLS, escaped)}\n`;
}

export function renderJson(report: Report): string {
  const { unknown, silenced, callouts, changes, calls, symptoms, repairs } = report;
  const findings = report.findings.map(({ cause: _cause, facts: _facts, ...finding }) => finding);
  return toJsonText({
    schemaVersion: SCHEMA_VERSION,
    findings,
    unknown,
    silenced,
    callouts,
    changes,
    calls,
    symptoms,
    repairs,
  });
}
