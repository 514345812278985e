import { type ChildProcess, spawn } from 'node:child_process';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { buildSync } from 'esbuild';
import type { Controls } from './inside/supervisor.ts';
import { systemEnv } from './programs.ts';

/** Starts the supervisor in its namespaces and calls it over Node's IPC socket, whose closing ends it. */
export class SupervisorLink {
  readonly #child: ChildProcess;
  readonly #ended: Promise<void>;
  readonly #pending = new Map<number, { resolve: (result: any) => void; reject: (error: Error) => void }>();
  #lastId = 0;

  constructor(folder: string, isolation: string[]) {
    const outfile = join(folder, 'supervisor.cjs');
    const entry = fileURLToPath(new URL('inside/supervisor.ts', import.meta.url));
    buildSync({ entryPoints: [entry], outfile, bundle: true, platform: 'node', logLevel: 'error' });
    // Detached, so that it is still there to remove its folder after a Ctrl-C has ended the tests.
    this.#child = spawn('unshare', [...isolation, process.execPath, outfile, folder], {
      env: systemEnv(),
      detached: true,
      stdio: ['ignore', 'ignore', 'inherit', 'ipc'],
    });
    this.#child.on('message', ({ id, result, error }: any) => {
      if (error === undefined) this.#pending.get(id)?.resolve(result);
      else this.#pending.get(id)?.reject(new Error(error));
      this.#pending.delete(id);
    });
    this.#ended = new Promise((resolve) => {
      this.#child.once('exit', () => {
        for (const { reject } of this.#pending.values()) reject(new Error('The test cluster has stopped'));
        resolve();
      });
    });
  }

  call<Name extends keyof Controls>(
    name: Name,
    ...args: Parameters<Controls[Name]>
  ): Promise<Awaited<ReturnType<Controls[Name]>>> {
    return new Promise((resolve, reject) => {
      const id = ++this.#lastId;
      this.#pending.set(id, { resolve, reject });
      this.#child.send({ id, name, args }, (error) => error && reject(error));
    });
  }

  stop(): Promise<void> {
    if (this.#child.connected) this.#child.disconnect();
    return this.#ended;
  }
}
