import { execFile } from 'node:child_process';
import { devNull } from 'node:os';
import { UserError } from '../../model/errors.ts';
import { maskProgramError } from '../../model/mask.ts';
import { MAX_BYTES, TOO_LARGE } from './limits.ts';

const DEADLINE_MS = 120_000;

/** Without any way to a cluster. */
function offlineEnvironment(): NodeJS.ProcessEnv {
  const kept = Object.entries(process.env).filter(([name]) => !/^(?:HELM_KUBE|HELM_DEBUG|KUBERNETES_)/.test(name));
  return { ...Object.fromEntries(kept), KUBECONFIG: devNull };
}

/** What the program prints for `path`, or undefined if it is not installed. */
export function render(
  program: string,
  args: string[],
  path: string,
  deadlineMs: number = DEADLINE_MS,
  input?: string,
): Promise<string | undefined> {
  const options = { env: offlineEnvironment(), maxBuffer: MAX_BYTES, timeout: deadlineMs };
  return new Promise((resolve, reject) => {
    const child = execFile(program, args, { ...options, killSignal: 'SIGKILL' }, (error, stdout, stderr) => {
      if (!error) return resolve(stdout);
      if (error.code === 'ENOENT') return resolve(undefined);
      // The error's own message repeats the arguments, and so the values.
      let why =
        maskProgramError(stderr.replace(/^Use --debug flag.*/m, '').trim()) ||
        `it ended with ${error.signal ?? error.code}.`;
      if (error.killed) why = `it did not finish in ${deadlineMs / 1000} seconds.`;
      if (error.code === 'ERR_CHILD_PROCESS_STDIO_MAXBUFFER') why = `its output ${TOO_LARGE}.`;
      reject(new UserError(`${program} could not render ${path}: ${why}`));
    });
    // A program that ends without reading its input is judged by how it ended.
    child.stdin?.on('error', () => {}).end(input);
  });
}
