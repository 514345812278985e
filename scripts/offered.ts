// What programs may rely on, as one line for each thing. `npm run docs` adds new lines to the record and removes none.
import { fileURLToPath } from 'node:url';
import { RULE_IDS } from '../src/rules/index.ts';
import { reportSchema } from './report-schema.ts';
import { runExample } from './rules-page.ts';

export const OFFERED_FILE = fileURLToPath(new URL('../test/fixtures/offered.txt', import.meta.url));

interface Schema {
  type?: string;
  enum?: string[];
  items?: Schema;
  properties?: Record<string, Schema>;
  required?: string[];
  $ref?: string;
  allOf?: Schema[];
  definitions?: Record<string, Schema>;
}

function flagsIn(command: string, help: string): string[] {
  return help.split(/^(?= {2}-)/m).flatMap((option) => {
    const [, short, long] = /^ {2}(?:(-\w), )?(--[\w-]+)/.exec(option) ?? [];
    if (!long) return [`command ${command}`];
    const choices = /\(choices:\s(.*?)(?:,\s+default|\))/s.exec(option)?.[1]?.match(/[\w-]+/g) ?? [];
    const uses = [long, ...(short ? [short] : []), ...choices.map((choice) => `${long} ${choice}`)];
    return uses.map((use) => `flag ${command} ${use}`);
  });
}

function fieldsIn(schema: Schema, path: string, root: Schema): string[] {
  const { type, items, properties = {}, required = [], $ref, allOf, enum: values = [] } = schema;
  if (allOf) return allOf.flatMap((part) => fieldsIn(part, path, root));
  if ($ref) return fieldsIn(root.definitions?.[$ref.replace('#/definitions/', '')] ?? {}, path, root);
  return [
    `json ${path || '.'} has type ${type}`,
    ...values.map((value) => `json ${path} may be ${value}`),
    ...required.map((name) => `json ${path}.${name} is always there`),
    ...(items ? fieldsIn(items, `${path}[]`, root) : []),
    ...Object.entries(properties).flatMap(([name, inner]) => fieldsIn(inner, `${path}.${name}`, root)),
  ];
}

/** A baseline knows a finding by its id alone. */
async function findingIds(): Promise<string[]> {
  const lines: string[] = [];
  for (const rule of RULE_IDS) {
    const { findings } = JSON.parse((await runExample(rule, '-o', 'json')).stdout);
    for (const finding of findings)
      if (finding.rule === rule) lines.push(`rule ${rule} gives its example ${finding.id}`);
  }
  return lines;
}

export async function offered(helps: ReadonlyMap<string, string>): Promise<string[]> {
  const flags = [...helps].flatMap(([command, help]) => flagsIn(command, help));
  const schema = reportSchema() as Schema;
  return [...flags, ...fieldsIn(schema, '', schema), ...(await findingIds())];
}
