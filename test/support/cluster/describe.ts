import { afterAll, beforeAll, describe, it } from 'vitest';
import { Cluster, type ClusterOptions } from './cluster.ts';
import { type ProgramName, programPath, Unavailable } from './programs.ts';

/** A suite with one cluster, started before its first test and stopped after its last. */
export function describeCluster(name: string, body: (cluster: Cluster) => void): void;
export function describeCluster(name: string, options: ClusterOptions, body: (cluster: Cluster) => void): void;
export function describeCluster(name: string, ...rest: any[]): void {
  const body = rest.pop();
  describeIfAvailable(
    name,
    () => new Cluster(rest[0]),
    (cluster) => {
      beforeAll(() => cluster.start());
      afterAll(() => cluster.stop());
      body(cluster);
    },
  );
}

/** A suite that needs programs but no cluster. */
export function describeWithPrograms<Name extends ProgramName>(
  name: string,
  programs: Name[],
  body: (paths: Record<Name, string>) => void,
): void {
  const find = () => Object.fromEntries(programs.map((program) => [program, programPath(program)]));
  describeIfAvailable(name, find as () => Record<Name, string>, body);
}

function describeIfAvailable<T>(name: string, prepare: () => T, body: (prepared: T) => void): void {
  let prepared: T;
  try {
    prepared = prepare();
  } catch (error) {
    if (!(error instanceof Unavailable) || process.env.CI === 'true') throw error;
    const bar = '!'.repeat(80);
    process.stderr.write(`\n${bar}\nSKIPPED: ${name}\n${error.message}\n${bar}\n\n`);
    describe(name, () => it.skip(error.message, () => {}));
    return;
  }
  describe(name, () => body(prepared));
}
