import { type ChildProcessWithoutNullStreams, spawn } from 'node:child_process';

export interface RunResult {
  /** Null when a signal ended it. */
  code: number | null;
  stdout: string;
  stderr: string;
}

export interface RunOptions {
  input?: string | Buffer;
  env?: Record<string, string | undefined>;
  cwd?: string;
}

export interface Running {
  child: ChildProcessWithoutNullStreams;
  /** What it has printed so far. */
  output: { stdout: string; stderr: string };
  done: Promise<RunResult>;
}

/** Starts a program with exactly the environment given. Standard input stays open unless `input` is given. */
export function start(file: string, args: string[], { input, env = {}, cwd }: RunOptions): Running {
  const child = spawn(file, args, { env, cwd });
  const output = { stdout: '', stderr: '' };
  child.stdout.setEncoding('utf8').on('data', (chunk) => (output.stdout += chunk));
  child.stderr.setEncoding('utf8').on('data', (chunk) => (output.stderr += chunk));
  // A program may exit without reading its input.
  child.stdin.on('error', () => {});
  if (input !== undefined) child.stdin.end(input);
  const kill = (): boolean => child.kill('SIGKILL');
  process.once('exit', kill);
  const done = new Promise<RunResult>((resolve, reject) => {
    child.on('error', reject).on('close', (code) => resolve({ code, ...output }));
  }).finally(() => process.off('exit', kill));
  return { child, output, done };
}
