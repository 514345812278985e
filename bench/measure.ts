import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { start } from '../test/support/cluster/run.ts';
import { scratchFolder } from '../test/support/cluster/scratch.ts';
import { productPath } from '../test/support/product.ts';

export interface Usage {
  wallMs: number;
  /** Known for Node programs. */
  cpuMs?: number;
  mib?: number;
}

export interface Program {
  name: string;
  run: () => Promise<Usage>;
}

export interface Target {
  what: string;
  value: number;
  most: number;
}

/** Measures, prints its figures, and gives the targets that they are held to. */
export type Section = () => Promise<Target[]>;

interface ProgramOptions {
  kubeconfig?: string;
  /** Throws if the run did not do its job, since a quick failure is no result. */
  check?: (stdout: string) => void;
}

const USAGE_HOOK = fileURLToPath(new URL('usage.cjs', import.meta.url));

export function program(name: string, argv: string[], options: ProgramOptions & { env?: object } = {}): Program {
  const env = { HOME: scratchFolder(), KUBECONFIG: options.kubeconfig, ...options.env };
  return {
    name,
    async run() {
      const started = performance.now();
      const { code, stdout, stderr } = await start(argv[0]!, argv.slice(1), { env, input: '' }).done;
      const wallMs = performance.now() - started;
      if (code !== 0) throw new Error(`${name} exited with ${code}: ${stderr}`);
      options.check?.(stdout);
      return { wallMs };
    },
  };
}

export function nodeProgram(name: string, args: string[], options: ProgramOptions = {}): Program {
  const file = join(scratchFolder(), 'usage.json');
  const timed = program(name, [process.execPath, '-r', USAGE_HOOK, ...args], {
    ...options,
    env: { BENCH_USAGE_FILE: file },
  });
  return { name, run: async () => ({ ...(await timed.run()), ...JSON.parse(readFileSync(file, 'utf8')) }) };
}

/** A `scan` whose report must hold so many callouts, all in this state if one is given. */
export async function scanProgram(
  name: string,
  kubeconfig: string,
  flags: string[],
  callouts: number,
  state?: string,
): Promise<Program> {
  const check = (stdout: string): void => {
    const report = JSON.parse(stdout);
    const found = report.callouts.filter((callout: any) => (state ?? callout.state) === callout.state);
    if (found.length === callouts) return;
    throw new Error(`${name} reported ${found.length} of ${callouts} callouts: ${JSON.stringify(report.unknown[0])}`);
  };
  return nodeProgram(name, [await productPath(), 'scan', ...flags, '-o', 'json', '--fail-on', 'never'], {
    kubeconfig,
    check,
  });
}

function median(values: (number | undefined)[]): number {
  return values.map((value) => value ?? Number.NaN).sort((a, b) => a - b)[Math.floor(values.length / 2)]!;
}

/** The median of each program's runs. They take turns, so that a busy moment slows them alike. A first round warms up. */
export async function measure(rounds: number, ...programs: Program[]): Promise<Required<Usage>[]> {
  const runs = programs.map((): Usage[] => []);
  for (let round = 0; round <= rounds; round++) {
    for (const [index, { run }] of programs.entries()) runs[index]!.push(await run());
  }
  return programs.map(({ name }, index) => {
    const of = (field: keyof Usage): number => median(runs[index]!.slice(1).map((usage) => usage[field]));
    const usage = { wallMs: of('wallMs'), cpuMs: of('cpuMs'), mib: of('mib') };
    const column = (value: number, unit: string): string =>
      Number.isNaN(value) ? '' : `${value.toFixed(0).padStart(7)} ${unit}`;
    console.log(
      `  ${name.padEnd(52)}${column(usage.wallMs, 'ms')}${column(usage.cpuMs, 'ms CPU')}${column(usage.mib, 'MiB')}`,
    );
    return usage;
  });
}
