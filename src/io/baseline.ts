import { UserError } from '../model/errors.ts';
import { isRecord } from '../model/objects.ts';
import type { Baseline } from '../model/report.ts';
import { parseJsonDocument } from './json-document.ts';
import { InputError } from './manifests/input-error.ts';
import { boolean, describeFieldError, fields, list, required, string } from './manifests/shape.ts';
import { nameOfPath, readText } from './manifests/text.ts';

const checkReport = fields({
  findings: required(list(fields({ id: required(string), cluster: string, severity: string, active: boolean }))),
  unknown: list(fields({ what: string, cluster: string })),
});

/** An earlier JSON report, of any `schemaVersion`. */
export async function readBaseline(path: string): Promise<Baseline> {
  const text = await readText(path);
  const name = nameOfPath(path);
  const document = text.trimStart().startsWith('{') ? parseJsonDocument(text, name) : undefined;
  if (!isRecord(document?.value) || !document.value.schemaVersion) {
    throw new UserError(`the baseline ${name} is not a JSON report; write one with -o json`);
  }
  const invalid = checkReport(document.value);
  if (invalid)
    throw new InputError(document.locate(invalid.path), `the baseline is damaged: ${describeFieldError(invalid)}.`);
  const { findings, unknown } = document.value as unknown as Baseline;
  return {
    findings: findings.map(({ id, cluster, severity, active }) => ({ id, cluster, severity, active })),
    unknown: (unknown ?? []).map(({ what, cluster }) => ({ what, cluster })),
  };
}
