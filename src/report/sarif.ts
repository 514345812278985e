import type { Log, ReportingDescriptor, Result, Location as SarifLocation } from 'sarif';
import type { Finding } from '../model/finding.ts';
import { formatRef } from '../model/objects.ts';
import { remedyText } from '../model/remedy.ts';
import type { Report } from '../model/report.ts';
import { RULES } from '../rules/index.ts';
import type { Rule } from '../rules/rule.ts';
import { toJsonText } from './json.ts';

const LEVELS = { error: 'error', warning: 'warning', info: 'note' } as const;

function uriOf(file: string): string {
  const path = file.replaceAll('\\', '/').replace(/^\.\//, '');
  const encoded = Buffer.from(path).toString().split('/').map(encodeURIComponent).join('/');
  if (/^[A-Za-z]:\//.test(path)) return `file:///${encoded.replace('%3A', ':')}`;
  return path.startsWith('/') ? `file://${encoded}` : encoded;
}

/** In a SARIF message, brackets make a link and braces a placeholder. */
function message(text: string): { text: string } {
  return { text: text.replace(/[[\]]/g, '\\$&').replace(/\{\d+\}/g, '{$&}') };
}

function locationOf({ location, object, webhook, cluster }: Finding): SarifLocation {
  const fullyQualifiedName = [cluster, formatRef(object), webhook].filter(Boolean).join(' ');
  return {
    physicalLocation: location && {
      artifactLocation: { uri: uriOf(location.file) },
      region: { startLine: Math.max(location.line, 1) },
    },
    logicalLocations: [{ name: object.name, fullyQualifiedName, kind: 'resource' }],
  };
}

function resultOf(finding: Finding): Result {
  const { id, rule, severity, object, webhook, evidence, remedy, active, cluster, owner, blocks, inBaseline } = finding;
  const subject = webhook ? `${webhook} in ${formatRef(object)}` : formatRef(object);
  return {
    ruleId: rule,
    ruleIndex: RULES.findIndex((known) => known.id === rule),
    level: LEVELS[severity],
    message: message(remedyText([`${subject}: ${finding.message}`, evidence.map((line) => `- ${line}`), remedy])),
    locations: [locationOf(finding)],
    partialFingerprints: { 'findingId/v1': id },
    baselineState: inBaseline === undefined ? undefined : inBaseline ? 'unchanged' : 'new',
    properties: { active, cluster, owner, blocks },
  };
}

function descriptorOf({ id, docs }: Rule): ReportingDescriptor {
  return {
    id,
    shortDescription: { text: docs.summary },
    fullDescription: { text: docs.fires },
    help: { text: docs.repair },
  };
}

export function renderSarif({ findings, unknown }: Report, version: string): string {
  const notes = unknown.map(({ what, why }) => ({
    level: 'note' as const,
    message: message(`Unknown: ${what}: ${why}`),
  }));
  const log: Log = {
    $schema: 'https://json.schemastore.org/sarif-2.1.0.json',
    version: '2.1.0',
    runs: [
      {
        tool: { driver: { name: 'webhook-doctor', version, rules: RULES.map(descriptorOf) } },
        invocations: [{ executionSuccessful: true, toolExecutionNotifications: notes }],
        results: findings.map(resultOf),
      },
    ],
  };
  return toJsonText(log);
}
