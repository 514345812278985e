import { expect } from 'vitest';
import { savedForm } from '../../src/io/snapshots/form.ts';
import { NOT_SAVED } from '../../src/io/snapshots/text.ts';
import { maskCredentials } from '../../src/model/mask.ts';
import { Snapshot } from '../../src/model/snapshot.ts';
import { diagnose } from '../../src/report/diagnose.ts';
import type { RunOptions } from '../../src/rules/run.ts';

/** The live value as a saved snapshot must give it: with addresses masked, and quotations cut where the saved ones are. */
function comparable(live: any, saved: any): unknown {
  if (typeof live === 'string') {
    const masked = maskCredentials(live);
    const cut = typeof saved === 'string' ? saved.indexOf(NOT_SAVED) : -1;
    return cut >= 0 && masked.startsWith(saved.slice(0, cut).trimEnd()) ? saved : masked;
  }
  if (typeof live !== 'object' || live === null) return live;
  if (Array.isArray(live)) return live.map((item, index) => comparable(item, saved?.[index]));
  return Object.fromEntries(Object.entries(live).map(([key, item]) => [key, comparable(item, saved?.[key])]));
}

/** Compares two reports in their JSON, the second of which is of the first one's saved snapshot. */
export function expectSameReport(live: any, saved: any): void {
  const parts = ({ findings, unknown, silenced, callouts }: any) =>
    JSON.parse(
      JSON.stringify({
        findings: findings.map(({ facts: _facts, ...finding }) => finding),
        unknown,
        silenced,
        callouts,
      }),
    );
  const hint = 'a saved snapshot gives another report: list what the rule reads in src/io/snapshots/';
  const masked = comparable(parts(saved), undefined);
  expect(masked, hint).toEqual(comparable(parts(live), masked));
}

export function expectSameWhenSaved({ data }: Snapshot, options: Pick<RunOptions, 'ignore' | 'namespace'> = {}): void {
  const [live, saved] = [data, savedForm(data)].map((each) => diagnose(new Snapshot(each), options));
  expectSameReport(live, saved);
  expect(saved.summary).toEqual(live.summary);
}
