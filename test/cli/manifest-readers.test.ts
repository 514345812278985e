import { spawnSync } from 'node:child_process';
import { symlinkSync, truncateSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { gzipSync } from 'node:zlib';
import { afterEach, beforeEach, describe, expect, it, vi } from 'vitest';
import { type Input, readManifests, readTexts } from '../../src/io/manifests/inputs.ts';
import type { InputOptions } from '../../src/io/manifests/parts.ts';
import { formatObject, type Location } from '../../src/model/objects.ts';
import { describeWithPrograms } from '../support/cluster/describe.ts';
import { folderWith } from '../support/folder-with.ts';
import { CONFIGURATION, DEPLOYMENT, RELEASE, SERVICE } from '../support/saved-manifests.ts';

const object = (kind: string, metadata: string, apiVersion = 'v1') =>
  `apiVersion: ${apiVersion}\nkind: ${kind}\nmetadata:\n  ${metadata}\n`;
const definition = (kind: string, scope: string) =>
  `${object('CustomResourceDefinition', `name: ${kind.toLowerCase()}s.x.io`, 'apiextensions.k8s.io/v1')}spec: {group: x.io, scope: ${scope}, names: {kind: ${kind}}}\n`;
const names = ({ manifests }: Input) => manifests.map((manifest) => formatObject(manifest.object));
const place = (folder: string, { file, line }: Location) => `${relative(folder, file)}:${line}`;
const usePrograms = (...programs: string[]) => vi.stubEnv('PATH', programs.map(dirname).join(':') || folderWith({}));

afterEach(() => vi.unstubAllEnvs());

describe('files and folders', () => {
  it("reads a folder in order, keeps duplicates, and passes over what is not Kubernetes'", async () => {
    const folder = folderWith({
      'b/service.YML': `${SERVICE}---\n${SERVICE}`,
      'a.json': '{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "a"}}',
      'values.yaml': 'kind: Deployment\n',
      'playbook.yaml': '- kind: {{ item }}\n',
      'tsconfig.json': '{ // kind of JSON\n "a": }',
      'README.md': RELEASE,
      '.git/x.yaml': RELEASE,
      'node_modules/x.yaml': RELEASE,
    });
    symlinkSync(folder, join(folder, 'b/loop'));
    symlinkSync('gone', join(folder, 'dangling.yaml'));
    const input = await readManifests([folder, join(folder, 'a.json')]);
    expect(names(input)).toEqual(['Namespace/a', 'Service policy/policy', 'Service policy/policy']);
    expect(input.unknown).toEqual([]);
  });

  it.each([
    ['b.yaml', '---\n# Source: policy/templates/webhook.yaml\napiVersion: admissionreg'],
    ['b.json', '{"webhooks": [{"clientConfig": {"service": {"na'],
  ])('does not pass over %s, which was cut before its kind', async (name, text) => {
    await expect(readManifests([folderWith({ 'a.yaml': SERVICE, [name]: text })])).rejects.toThrow('truncated');
  });

  it.each([
    ['cite a template', '# Source: https://example.com/policy/templates/values.yaml\nkind: Deployment\n'],
    ['cite a page, and are a template', '# Source: the manual\nkind: {{ kind }} {{ suffix }}\n'],
    ['set a clientConfig, and are a template', 'webhook:\n  clientConfig:\n    url: {{ host }}/validate\n'],
  ])('passes over values that %s', async (_name, text) => {
    const input = await readManifests([folderWith({ 'a.yaml': SERVICE, 'values.yaml': text })]);
    expect(names(input)).toEqual(['Service policy/policy']);
  });

  it('reads a custom resource that has webhooks of its own', async () => {
    const head = object('InterpreterWebhookConfiguration', 'name: a', 'config.example.com/v1alpha1');
    const text = `${head}webhooks:\n- {name: a.example.com, clientConfig: {url: "https://example.com"}}\n`;
    expect((await readManifests([folderWith({ 'a.yaml': text })])).manifests).toHaveLength(1);
  });

  it('does not pass over a broken manifest in a folder', async () => {
    const folder = folderWith({ 'a.yaml': SERVICE, 'b.yaml': CONFIGURATION.replace('[pods]', '[pods') });
    await expect(readManifests([folder])).rejects.toThrow(/b\.yaml:2[01]: invalid YAML/);
  });

  it('does not pass over UTF-16 without a byte-order mark in a folder', async () => {
    const folder = folderWith({ 'a.yaml': SERVICE, 'b.yaml': Buffer.from(CONFIGURATION, 'utf16le').toString() });
    await expect(readManifests([folder])).rejects.toThrow(/b\.yaml:1: this is binary data/);
  });

  it('says what it was given and did not use', async () => {
    const folder = folderWith({ 'a.yaml': SERVICE, 'values.yaml': 'a: 1\n', 'old.tgz': '' });
    const { unknown } = await readManifests([join(folder, 'values.yaml'), folder], { set: ['a=2'] });
    expect(unknown.map(({ what }) => what)).toEqual([
      join(folder, 'values.yaml'),
      join(folder, 'old.tgz'),
      'the effect of --values and --set',
    ]);
  });

  it('gives each object the namespace that its scope calls for', async () => {
    const documents = [
      object('ConfigMap', 'name: a'),
      object('ConfigMap', '{name: a, namespace: other}'),
      object('ClusterRole', '{name: a, namespace: stray}', 'rbac.authorization.k8s.io/v1'),
      object('Zone', '{name: a, namespace: stray}', 'x.io/v1'),
      object('ClusterPlan', 'name: a', 'x.io/v1'),
      object('Issuer', 'name: a', 'y.io/v1'),
      object('ClusterIssuer', 'name: a', 'y.io/v1'),
      object('NodePool', '{name: a, uid: live}', 'y.io/v1'),
    ];
    const folder = folderWith({
      'a.yaml': documents.join('---\n'),
      'b.yaml': `${definition('Zone', 'Cluster')}---\n${definition('ClusterPlan', 'Namespaced')}`,
    });
    expect(names(await readManifests([folder], { namespace: 'n' })).slice(0, -2)).toEqual([
      'ConfigMap n/a',
      'ConfigMap other/a',
      'ClusterRole/a',
      'Zone/a',
      'ClusterPlan n/a',
      'Issuer n/a',
      'ClusterIssuer/a',
      'NodePool/a',
    ]);
  });

  it("takes the namespace from a release's listing", async () => {
    const folder = folderWith({ a: `NAME: a\nNAMESPACE: team\nMANIFEST:\n---\n${object('ConfigMap', 'name: a')}` });
    expect(names(await readManifests([join(folder, 'a')]))).toEqual(['ConfigMap team/a']);
  });

  it('refuses input that it cannot use', async () => {
    const folder = folderWith({
      'empty/a.yaml': '# nothing\n',
      'huge.yaml': '',
      'text.tgz': 'text',
      'bomb.tgz': Buffer.concat(Array(257).fill(gzipSync(Buffer.alloc(2 ** 20)))),
      'chart/Chart.yaml': 'name: a\n',
      'overlay/kustomization.yaml': 'resources: []\n',
    });
    truncateSync(join(folder, 'huge.yaml'), 2 ** 28 + 1);
    usePrograms();
    const refusals = {
      empty: 'No Kubernetes objects in',
      gone: 'gone: no such file or folder',
      'huge.yaml': 'larger than the limit of 256 MiB',
      'text.tgz': 'is not a chart archive',
      'bomb.tgz': 'larger than the limit of 256 MiB',
      chart: 'helm is not on the PATH',
      overlay: 'neither kustomize nor kubectl is on the PATH',
    };
    for (const [path, message] of Object.entries(refusals)) {
      await expect(readManifests([join(folder, path)])).rejects.toThrow(message);
    }
  });
});

const LONG_NAME = `${'long-'.repeat(25)}name.yaml`;
const CHART = {
  'c/Chart.yaml':
    'apiVersion: v2\nname: policy\nversion: 1.2.3\nappVersion: "4.5"\ndependencies: [{name: sub, version: 1.0.0, alias: side}]\n',
  'c/values.yaml': 'colour: red\nport: 443\n',
  'c/crds/both.yaml': `---\n${definition('Zone', 'Cluster')}---\n${definition('Plan', 'Cluster')}`,
  'c/templates/_names.tpl': `{{- define "old" }}{{ if lookup "v1" "Secret" "a" "b" }}x{{ end }}{{ end }}
{{- define "key" }}{{ include "old" . }}{{ randAlphaNum 20 }}{{ end }}
{{- define "name" }}{{/* no lookup */}}{{ .Values.lookup | default "lookup" }}{{ end }}`,
  'c/templates/secret.yaml': `${object('Secret', 'name: key')}stringData:\n  key: {{ include "key" . | quote }}\n`,
  'c/templates/facts.yaml': `{{- if .Values.never }}
${object('ConfigMap', 'name: {{ .Release.Name }}-never')}---
{{- end }}
${object('ConfigMap', 'name: {{ .Release.Name }}-facts')}data:
  name: {{ include "name" . }}
  colour: {{ .Values.colour | quote }}
  upgrade: "{{ .Release.IsUpgrade }}"
  minor: "{{ .Capabilities.KubeVersion.Minor }}"
  budgets: "{{ .Capabilities.APIVersions.Has "policy/v1/PodDisruptionBudget" }}"
`,
  'c/templates/webhook.yaml': CONFIGURATION.replace('port: 443', 'port: {{ .Values.port }}').replace(
    'webhooks:\n',
    '$&  {{- if .Values.never }}\n  - name: never.example.com\n  {{- end }}\n',
  ),
  'c/charts/sub/Chart.yaml': 'apiVersion: v2\nname: sub\nversion: 1.0.0\n',
  'c/charts/sub/crds/sub.yaml': definition('Side', 'Cluster'),
  [`c/charts/sub/templates/${LONG_NAME}`]: `# the Service\n${SERVICE}`,
  'blue.yaml': 'colour: blue\n',
};

for (const helm of ['helm3', 'helm4'] as const) {
  describeWithPrograms(`charts under ${helm}`, [helm], (paths) => {
    const folder = folderWith(CHART);
    const chart = join(folder, 'c');
    const facts = async (options: InputOptions) =>
      (await readManifests([chart], options)).manifests.find(({ object }) => object.kind === 'ConfigMap')?.object;
    beforeEach(() => usePrograms(paths[helm]));

    it.each(['folder', 'archive'])('points into the templates of a chart %s', async (form) => {
      const packed = folderWith({});
      if (form === 'archive') spawnSync(paths[helm], ['package', chart, '-d', packed]);
      const path = form === 'archive' ? join(packed, 'policy-1.2.3.tgz') : chart;
      const input = await readManifests([path]);
      expect(input.charts).toEqual([
        { path, name: 'policy', version: '1.2.3', appVersion: '4.5', releaseName: 'policy' },
      ]);
      expect(input.manifests.map((m) => [place(path, m.location), m.fromCrdsFolder, m.usesLookup])).toEqual([
        ['crds/both.yaml:2', true, undefined],
        ['crds/both.yaml:8', true, undefined],
        ['charts/sub/crds/sub.yaml:1', true, undefined],
        ['templates/secret.yaml:1', undefined, true],
        ['templates/facts.yaml:8', undefined, undefined],
        [`charts/sub/templates/${LONG_NAME}:2`, undefined, undefined],
        ['templates/webhook.yaml:1', undefined, undefined],
      ]);
      expect(input.manifests.at(-1)?.webhookLocations?.['pods.example.com']?.line).toBe(11);
    });

    it('renders twice to show what is random', async () => {
      const { manifests, secondRender } = await readManifests([folder], { renderTwice: true });
      const changed = manifests.filter((m, i) => JSON.stringify(m) !== JSON.stringify(secondRender?.[i]));
      expect(changed.map(({ object }) => object.kind)).toEqual(['Secret']);
    });

    it('renders as the delivery tool would', async () => {
      const options = { isUpgrade: true, namespace: 'n', releaseName: 'r', kubeVersion: '1.29' };
      expect(await facts({ ...options, via: helm, values: [join(folder, 'blue.yaml')] })).toMatchObject({
        metadata: { name: 'r-facts', namespace: 'n' },
        data: { colour: 'blue', upgrade: 'true', minor: '29', budgets: 'true' },
      });
      expect(await facts({ ...options, via: 'argocd', set: ['colour=$(id) x'] })).toMatchObject({
        data: { colour: '$(id) x', upgrade: 'false', budgets: 'true' },
      });
      expect(await facts({ via: 'kubectl', setJson: ['colour="a"'] })).toMatchObject({
        data: { colour: 'a', budgets: 'false' },
      });
    });

    it("passes on helm's own message, and names the template of a wrongly typed field", async () => {
      const failing = folderWith({ ...CHART, 'c/templates/x.yaml': '{{ required "name a team" .Values.team }}' });
      await expect(readManifests([failing])).rejects.toThrow(/helm could not render .*x\.yaml.*name a team/s);
      await expect(facts({ set: ['port=https'] })).rejects.toThrow(/webhook\.yaml:17: as rendered, .*port must be/);
    });
  });
}

const OVERLAYS = {
  'base/kustomization.yaml': 'resources: [app.yaml]\n',
  'base/app.yaml': `${DEPLOYMENT}---\n${CONFIGURATION}`,
  'prod/kustomization.yaml': `resources: [../base]
namePrefix: prod-
patches: [{path: patch.yaml}]
configMapGenerator: [{name: made, options: {disableNameSuffixHash: true}}]
`,
  'prod/patch.yaml': `${object('Deployment', '{name: policy, namespace: policy}', 'apps/v1')}spec: {replicas: 3}\n`,
  'test/kustomization.yaml': 'resources: [../base]\nnamePrefix: prod-\n',
};

for (const program of ['kustomize', 'kubectl'] as const) {
  describeWithPrograms(`kustomizations by ${program}`, [program], (paths) => {
    beforeEach(() => usePrograms(paths[program]));

    it('builds one overlay of a base, and points to where each object is written', async () => {
      const folder = folderWith(OVERLAYS);
      const input = await readManifests([folder]);
      expect(input.manifests.map((m) => `${formatObject(m.object)} ${place(folder, m.location)}`)).toEqual([
        'ConfigMap default/prod-made prod/kustomization.yaml:1',
        'Deployment policy/prod-policy base/app.yaml:1',
        'ValidatingWebhookConfiguration/prod-policy base/app.yaml:23',
      ]);
      expect(input.manifests[1]?.object).toMatchObject({ spec: { replicas: 3 } });
      expect(input.unknown).toMatchObject([{ what: join(folder, 'test') }]);
    });

    it('refuses to write out two overlays of one base as one', async () => {
      await expect(readTexts([folderWith(OVERLAYS)], {})).rejects.toThrow(/test would be left out: it builds/);
    });

    it("reads outside its folder only as Flux, and otherwise passes on the program's message", async () => {
      const folder = folderWith({ 'k/kustomization.yaml': 'resources: [../a.yaml]\n', 'a.yaml': SERVICE });
      expect(names(await readManifests([folder], { via: 'flux-kustomize' }))).toEqual(['Service policy/policy']);
      await expect(readManifests([join(folder, 'k/kustomization.yaml')])).rejects.toThrow(
        /could not render.*security/s,
      );
    });
  });
}
