import { readdirSync, readFileSync, statSync } from 'node:fs';
import { extname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { LISTED_RULES } from '../src/rules/index.ts';
import type { Rule } from '../src/rules/rule.ts';
import { runProduct } from '../test/support/product.ts';

const FOLDER = fileURLToPath(new URL('../src/rules', import.meta.url));
const COMMAND_LINE = /^# webhook-doctor (.*)\n/;
/** The first two lines of a finding: its rule and object, then its cause. */
const FINDING = /^\S ([a-z-]+) {2}.*\n {2}Cause .*/gm;

const OPENING = `<!-- Made by "npm run docs" from src/rules/*/docs.ts and src/rules/*/example*. -->

# Rules

A *callout* is anything that the API server calls: an admission webhook, a CRD's conversion webhook, or an aggregated APIService.
The backend and certificate rules cover all three, and a failing callout gets one cause. A configuration that the cloud provider
reconciles is reported only while it fails.

\`webhook-doctor rules ID\` shows a rule in the terminal, and [reports.md](reports.md#silencing-a-finding) says how to silence one.
The examples run as they stand in each rule's folder under [src/rules](../src/rules). Each shows the first two lines of its finding.
`;

interface Example {
  /** Text by path. A chart has several files. */
  files: [string, string][];
  command: string;
}

/** `example.yaml` and the chart `example` start with their command. `example.json` is a saved snapshot. */
function exampleOf(id: string): Example {
  const folder = join(FOLDER, id);
  const name = readdirSync(folder).find((entry) => entry.startsWith('example'));
  if (!name) throw new Error(`src/rules/${id} has no example`);
  const paths = statSync(join(folder, name)).isDirectory()
    ? readdirSync(join(folder, name), { recursive: true, encoding: 'utf8' }).map((path) => join(name, path))
    : [name];
  const files = paths
    .filter((path) => statSync(join(folder, path)).isFile())
    .sort()
    .map((path): [string, string] => [path, readFileSync(join(folder, path), 'utf8')]);
  return { files, command: COMMAND_LINE.exec(files[0]?.[1] ?? '')?.[1] ?? `scan -f ${name}` };
}

export function runExample(id: string, ...flags: string[]): ReturnType<typeof runProduct> {
  return runProduct([...exampleOf(id).command.split(' '), ...flags], { cwd: join(FOLDER, id), programs: ['helm3'] });
}

async function findingOf(id: string, command: string): Promise<string> {
  const { stdout, stderr } = await runExample(id);
  const findings = [...stdout.matchAll(FINDING)];
  if (!findings[0] || findings.some(([, rule]) => rule !== id)) {
    throw new Error(`"${command}" should fire ${id} and no other rule, but printed:\n${stdout}${stderr}`);
  }
  return findings[0][0];
}

/** The rules' docs are plain text, in which Markdown would take these for markup. */
function literal(text: string): string {
  return text.replace(/[*_<|]/g, '\\$&');
}

async function sectionOf({ id, docs }: Rule): Promise<string> {
  const { files, command } = exampleOf(id);
  const inputs = files.map(
    ([path, text]) =>
      `<details><summary>${path}</summary>\n\n\`\`\`${extname(path).slice(1)}\n${text.replace(COMMAND_LINE, '')}\`\`\`\n\n</details>\n`,
  );
  return [
    `## ${id}\n\n${literal(docs.summary)}\n`,
    `- **Fires:** ${literal(docs.fires)}\n- **Silent:** ${literal(docs.silent)}\n- **Repair:** ${literal(docs.repair)}\n`,
    ...inputs,
    `\`\`\`console\n$ webhook-doctor ${command}\n${await findingOf(id, command)}\n\`\`\`\n`,
  ].join('\n');
}

/** Runs each rule's example through the built product, and throws if it does not fire that rule alone. */
export async function rulesPage(): Promise<string> {
  const rows = LISTED_RULES.map(({ id, docs }) => `| [\`${id}\`](#${id}) | ${literal(docs.summary)} |\n`);
  const sections: string[] = [];
  for (const rule of LISTED_RULES) sections.push(await sectionOf(rule));
  return [OPENING, `| Rule | Fault |\n|---|---|\n${rows.join('')}`, ...sections].join('\n');
}
