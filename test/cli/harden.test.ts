import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { parse, parseAllDocuments, stringify } from 'yaml';
import { rule, webhookFixture } from '../support/cluster/fixtures.ts';
import { describeWithPrograms } from '../support/cluster/index.ts';
import { start } from '../support/cluster/run.ts';
import { scratchFolder } from '../support/cluster/scratch.ts';
import { chartOf, guardedRelease, pathWith } from '../support/harden-fixtures.ts';
import { runProduct, runProductJson } from '../support/product.ts';

const textOf = (objects: object[]) =>
  objects.map((object) => `---\n# a comment\n${stringify(object, { aliasDuplicateObjects: false })}`).join('');
const objectsIn = (text: string) => parseAllDocuments(text).flatMap((document) => document.toJS() ?? []);
const configurationsIn = (text: string) => objectsIn(text).filter(({ webhooks }) => webhooks);

async function faultsIn(input: string, via: string) {
  const { json } = await runProductJson(['lint', '-', '--via', via], { input });
  return json.findings.filter(({ severity }: any) => severity !== 'info').map((finding: any) => finding.rule);
}

describe('harden', () => {
  it('passes healthy manifests through byte for byte', async () => {
    const input = `\uFEFF# é\n${textOf(webhookFixture({ name: 'hook' }).objects)}\n\n---\n...\n`;
    expect(await runProduct(['harden'], { input })).toMatchObject({
      code: 0,
      stdout: input,
      stderr: 'Nothing was changed.\n',
    });
  });

  it('cures a duplicate and a deadlock for Argo CD, and still fails closed', async () => {
    const { backend, objects } = guardedRelease();
    const input = textOf(objects);
    expect(await faultsIn(input, 'argocd')).toEqual(expect.arrayContaining(['restart-deadlock', 'duplicate-resource']));
    for (const args of [['harden', '--via', 'argocd'], ['harden']]) {
      const { code, stdout, stderr } = await runProduct(args, { input });
      expect(code).toBe(0);
      expect(stdout.startsWith(textOf(backend))).toBe(true);
      expect(configurationsIn(stdout)).toMatchObject([{ webhooks: [{ failurePolicy: 'Fail' }] }]);
      expect(stderr).toMatch(/^changed {2}duplicate-resource .*\nchanged {2}restart-deadlock /);
      expect(await faultsIn(stdout, 'argocd')).toEqual([]);
      expect((await runProduct(args, { input: stdout })).stdout).toBe(stdout);
    }
  });

  it('finds the namespace of objects that name none, and writes none into them', async () => {
    const { workload, service, configuration } = webhookFixture({ name: 'hook', rules: [rule(['pods'])] });
    for (const object of [workload, service]) {
      delete object.metadata.namespace;
      const { stdout } = await runProduct(['harden'], { input: textOf([workload, service, configuration]) });
      expect(stdout.startsWith(textOf([workload, service]))).toBe(true);
      expect(stdout).toContain('request.namespace == "hook"');
    }
  });

  it('lists what it cannot fix, and fails for that only when asked', async () => {
    const input = textOf(webhookFixture({ name: 'hook', certificate: 'wrong-name' }).objects);
    expect(await runProduct(['harden'], { input })).toMatchObject({
      code: 0,
      stdout: input,
      stderr: expect.stringContaining('not fixed  certificate-mismatch'),
    });
    expect((await runProduct(['harden', '--fail-on', 'error'], { input })).code).toBe(1);
  });

  it('joins the files of a folder', async () => {
    const folder = scratchFolder();
    const own = webhookFixture({ name: 'hook', rules: [rule(['pods'])] });
    writeFileSync(join(folder, 'a.json'), JSON.stringify(own.configuration));
    writeFileSync(join(folder, 'b.yaml'), textOf(own.backend));
    writeFileSync(join(folder, 'values.yaml'), 'replicas: 2\n');
    const { stdout } = await runProduct(['harden', folder]);
    expect(objectsIn(stdout)).toHaveLength(own.objects.length);
    expect(await faultsIn(stdout, 'kubectl')).toEqual([]);
  });

  it.each([
    ['', 'No Kubernetes objects'],
    ['apiVersion: v1\nkind: [', 'invalid YAML'],
  ])('prints no manifests for bad input: %j', async (input, message) => {
    expect(await runProduct(['harden'], { input })).toMatchObject({
      code: 2,
      stdout: '',
      stderr: expect.stringContaining(message),
    });
  });
});

describeWithPrograms('harden with other programs', ['helm3', 'helm4', 'kustomize'], (paths) => {
  it('writes patches with which kustomize builds the same objects', async () => {
    const cwd = scratchFolder();
    const own = webhookFixture({
      name: 'hook',
      rules: [rule(['pods'])],
      container: { envFrom: [{ configMapRef: { name: 'settings' } }] },
    });
    own.configuration.metadata.annotations = { 'cert-manager.io/inject-ca-from': 'hook/serving' };
    // Charts often give a cluster-scoped object a namespace.
    own.configuration.metadata.namespace = 'hook';
    own.webhook.clientConfig.caBundle = 'Cg==';
    const annotations = { 'helm.sh/hook': 'pre-upgrade', 'helm.sh/hook-delete-policy': 'hook-failed' };
    const settings = {
      apiVersion: 'v1',
      kind: 'ConfigMap',
      metadata: { name: 'settings', namespace: 'hook' },
      data: { a: '1' },
    };
    const task = { ...settings, metadata: { name: 'task.v1', namespace: 'hook', annotations } };
    const lookalike = { ...settings, metadata: { name: 'task-v1', namespace: 'hook' } };
    writeFileSync(join(cwd, 'app.yaml'), textOf([...own.objects, settings, task, lookalike]));

    const patches = await runProduct(['harden', '-o', 'kustomize', 'app.yaml'], { cwd });
    expect(parse(patches.stdout).patches).toHaveLength(3);
    writeFileSync(join(cwd, 'kustomization.yaml'), patches.stdout);
    const built = await start(paths.kustomize, ['build', cwd], { input: '' }).done;
    const hardened = objectsIn((await runProduct(['harden', 'app.yaml'], { cwd })).stdout);
    expect(objectsIn(built.stdout)).toEqual(expect.arrayContaining(hardened));
    expect((await runProduct(['harden', cwd], { programs: ['kustomize'] })).stdout).toBe(built.stdout);
  });

  it('says that patches cannot resolve duplicates', async () => {
    const { stderr } = await runProduct(['harden', '-o', 'kustomize', '--via', 'argocd'], {
      input: textOf(guardedRelease().objects),
    });
    expect(stderr).toMatch(/not fixed {2}duplicate-resource .*cannot resolve duplicates/);
  });

  it('renders a chart that is given by its path', async () => {
    const { stdout } = await runProduct(['harden', chartOf(guardedRelease().objects), '--via', 'helm4'], {
      programs: ['helm4'],
    });
    expect(configurationsIn(stdout).map(({ webhooks }) => webhooks[0].matchConditions?.length)).toEqual([undefined, 1]);
  });

  it("runs the Argo CD plugin's command, which stops at a failed render", async () => {
    const { command, args } = parse(
      readFileSync(new URL('../../integrations/argocd/plugin.yaml', import.meta.url), 'utf8'),
    ).spec.generate;
    const cwd = chartOf(guardedRelease().objects);
    mkdirSync(join(cwd, 'my values'));
    writeFileSync(join(cwd, 'my values', 'a.yaml'), 'a: 1\n');
    const build = {
      ARGOCD_APP_NAME: 'team_policy',
      ARGOCD_APP_NAMESPACE: 'policy',
      KUBE_VERSION: '1.27',
      KUBE_API_VERSIONS: 'v1,apps/v1',
    };
    const generate = async (values: string) => {
      const env = {
        ...build,
        ARGOCD_ENV_VALUES_FILE: values,
        HOME: scratchFolder(),
        PATH: await pathWith(paths.helm3),
      };
      return start(command[0], [...command.slice(1), ...args], { cwd, env, input: '' }).done;
    };
    const { stdout } = await generate('my values/a.yaml');
    expect(configurationsIn(stdout)).toMatchObject([{ webhooks: [{ failurePolicy: 'Fail', objectSelector: {} }] }]);
    expect(await generate('missing.yaml')).toMatchObject({ code: 1, stdout: '' });
  });
});
