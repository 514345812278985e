// What the cluster tests of `fix` and `undo` share.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { type Cluster, eventually, type Manifest, scratchFolder } from './cluster/index.ts';
import { folderWith } from './folder-with.ts';
import { runProduct, runProductJson, spawnProduct } from './product.ts';
import type { WriteProxy } from './write-proxy.ts';

/** Somebody who runs the product on one machine, and so has one journal. */
export function operator(cluster: Cluster, kubeconfig = cluster.kubeconfig) {
  const home = scratchFolder();
  const options = { kubeconfig, home, env: { WEBHOOK_DOCTOR_DEBUG: '1' } };
  const json = (...args: string[]) => runProductJson(args, options);
  return {
    home,
    options,
    json,
    text: (...args: string[]) => runProduct(args, options),
    /** All that is in the journal's folders, drafts included. */
    journal() {
      const entries = readdirSync(join(home, '.local/state'), { recursive: true, withFileTypes: true });
      const files = entries.filter((entry) => entry.isFile());
      return files.map(({ parentPath, name }) => readFileSync(join(parentPath, name), 'utf8')).join('\n');
    },
    /** Runs `fix --yes`, and expects these repairs to verify. */
    async fixes(actions: string[], ...args: string[]) {
      const result = await json('fix', '--yes', ...args);
      const outcomes = new Set(result.json.repairs.map(({ action, state }: any) => `${action} ${state}`));
      const account = result.json.repairs.map(({ why }: any) => why).join('\n') + JSON.stringify(result.json.findings);
      expect([...outcomes], account).toEqual(actions.map((action) => `${action} verified`));
      expect(result.code, account).toBe(0);
      return result;
    },
    /** Runs `fix --yes`, and expects no repair. */
    async leavesAlone(...args: string[]) {
      const result = await json('fix', '--yes', ...args);
      expect(result.json.repairs, result.stdout).toEqual([]);
      return result;
    },
    async undoes(...args: string[]) {
      const result = await json('undo', '--yes', ...args);
      expect([...new Set(result.json.repairs.map(({ state }: any) => state))], result.stdout).toEqual(['undone']);
      expect(result.code).toBe(0);
      return result;
    },
  };
}

/** Kills the product at its Nth real write, before the server sees it or after. False if it makes fewer. */
export async function killAt(
  proxy: WriteProxy,
  user: ReturnType<typeof operator>,
  args: string[],
  nth: number,
  when: 'before' | 'after',
): Promise<boolean> {
  const { child, done } = await spawnProduct([...args, '--yes', '--kubeconfig', proxy.kubeconfig], user.options);
  let seen = 0;
  proxy.intercept = async ({ isDryRun }, moment) => {
    if (isDryRun || moment !== when || ++seen < nth) return undefined;
    child.kill('SIGKILL');
    await done;
    return 'drop';
  };
  const { code, stdout, stderr } = await done;
  expect([null, 0], stdout + stderr).toContain(code);
  return code === null;
}

/** The objects as stored, without what the server and the controllers keep. It fails on a field manager of ours. */
export function contentsOf(cluster: Cluster, ...objects: Manifest[]): Promise<unknown[]> {
  return Promise.all(
    objects.map(async (object) => {
      const { metadata, status: _status, ...content } = await cluster.api.get(object);
      const {
        'deployment.kubernetes.io/revision': _revision,
        'deprecated.daemonset.template.generation': _generation,
        ...annotations
      } = metadata.annotations ?? {};
      expect(metadata.managedFields?.map(({ manager }: any) => manager)).not.toContain('webhook-doctor');
      return { ...content, labels: metadata.labels, annotations };
    }),
  );
}

/** As a restore from a backup does: the same object, with another UID. */
export async function recreate(cluster: Cluster, { metadata, ...content }: Manifest): Promise<void> {
  const { name, namespace, labels, annotations } = metadata;
  const copy = { ...content, metadata: { name, namespace, labels, annotations } } as Manifest;
  await cluster.api.delete(copy);
  await cluster.api.create(copy);
}

export function chartOf(...objects: Manifest[]): string {
  const templates = objects
    .filter(({ kind }) => kind !== 'Namespace')
    .map((object) => JSON.stringify(object, undefined, 1));
  return folderWith({
    'Chart.yaml': 'apiVersion: v2\nname: hook\nversion: 1.0.0\n',
    'templates/all.yaml': templates.join('\n---\n'),
  });
}

export function refused(
  cluster: Cluster,
  object: Manifest,
  words: string | RegExp = 'failed calling webhook',
): Promise<unknown> {
  return eventually(() => expect(cluster.api.create(object, { dryRun: true })).rejects.toThrow(words));
}

/** At once, since `fix` has said that it verified. */
export async function admitted(cluster: Cluster, object: Manifest): Promise<void> {
  await cluster.api.create(object, { dryRun: true });
}
