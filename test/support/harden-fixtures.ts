import { mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { stringify } from 'yaml';
import { rule, webhookFixture } from './cluster/fixtures.ts';
import { scratchFolder } from './cluster/scratch.ts';
import { productPath } from './product.ts';

/** A self-blocking webhook that is registered by a hook, and an inert twin that removes it on uninstall. */
export function guardedRelease(name = 'policy'): any {
  const fixture = webhookFixture({ name, type: 'mutating', rules: [rule(['pods'])] });
  const { configuration, webhook } = fixture;
  const copy = (annotations: object, entry: object): object => ({
    ...configuration,
    metadata: { name, annotations },
    webhooks: [entry],
  });
  const twin = copy(
    { 'helm.sh/hook': 'post-delete', 'helm.sh/hook-delete-policy': 'before-hook-creation,hook-succeeded' },
    { ...webhook, failurePolicy: 'Ignore', rules: [] },
  );
  return {
    ...fixture,
    objects: [...fixture.backend, twin, copy({ 'helm.sh/hook': 'post-install,post-upgrade' }, webhook)],
  };
}

/** The folder of a chart that renders these objects, but for a Namespace. */
export function chartOf(objects: any[]): string {
  const folder = scratchFolder();
  const documents = objects.filter(({ kind }) => kind !== 'Namespace').map((object) => stringify(object));
  mkdirSync(join(folder, 'templates'));
  writeFileSync(join(folder, 'Chart.yaml'), 'apiVersion: v2\nname: policy\nversion: 1.0.0\n');
  writeFileSync(join(folder, 'templates', 'all.yaml'), documents.join('---\n'));
  return folder;
}

/** A PATH on which the built product is `webhook-doctor`, and this program is `helm`. */
export async function pathWith(helm?: string): Promise<string> {
  const folder = scratchFolder();
  symlinkSync(await productPath(), join(folder, 'webhook-doctor'));
  symlinkSync(process.execPath, join(folder, 'node'));
  if (helm) symlinkSync(helm, join(folder, 'helm'));
  return [folder, '/usr/bin', '/bin'].join(delimiter);
}
