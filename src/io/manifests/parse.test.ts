import fc from 'fast-check';
import { dump, loadAll } from 'js-yaml';
import { describe, expect, it } from 'vitest';
import { CONFIGURATION, DEPLOYMENT, RELEASE, SERVICE } from '../../../test/support/saved-manifests.ts';
import { calloutsIn } from '../../model/callout.ts';
import { UserError } from '../../model/errors.ts';
import { decodeText } from '../decode.ts';
import { parseDocuments, parseManifests } from './parse.ts';

const OBJECTS = loadAll(RELEASE) as any[];
const SECRET = 'apiVersion: v1\nkind: Secret\nmetadata:\n  name: keys\nstringData:\n';
const CUSTOM = 'apiVersion: example.com/v1\nkind: Thing\nmetadata: {name: a}\n';

const objectsIn = (text: string): any[] => parseManifests(text, 'a.yaml').map(({ object }) => object);

function faultIn(text: string): string | undefined {
  try {
    objectsIn(text);
    return undefined;
  } catch (error) {
    if (!(error instanceof UserError)) throw error;
    return error.message;
  }
}

const HELM_GET_ALL = `NAME: policy
NAMESPACE: policy
STATUS: deployed
USER-SUPPLIED VALUES:
null

COMPUTED VALUES:
kind: Deployment
metadata: {}

HOOKS:
---
# Source: policy/templates/webhook.yaml
${CONFIGURATION}MANIFEST:
---
${SERVICE}---
${DEPLOYMENT}
NOTES:
Thank you: now try: this
---
${CUSTOM}`;

describe('input as people save it', () => {
  const saved = {
    'empty and comment-only documents': `---\n---\n# none\n---\n${RELEASE}--- # end\n{}\n---\nnull\n...\n`,
    'a YAML directive': `%YAML 1.1\n---\n${RELEASE}`,
    'no final newline': RELEASE.trimEnd(),
    'files with byte-order marks, joined': [SERVICE, DEPLOYMENT, CONFIGURATION].map((d) => `\uFEFF---\n${d}`).join(''),
    'a List': dump({ apiVersion: 'v1', items: OBJECTS, kind: 'List' }),
    'an array': JSON.stringify(OBJECTS, null, '\t'),
    'concatenated JSON': OBJECTS.map((object) => JSON.stringify(object, null, 2)).join(''),
    'JSON lines': OBJECTS.map((object) => JSON.stringify(object)).join('\n'),
    'JSON after separators': OBJECTS.map((object) => `--- ${JSON.stringify(object)}\n`).join(''),
    "Helm's pull messages": `Pulled: example.com/policy:1.0\nDigest: sha256:00ff\n---\n${RELEASE}`,
    'any message above a separator': `Error in plugin: "diff: gone\n---\n${RELEASE}`,
    'warnings with no separator': `WARNING: insecure: config\ncoalesce.go:286: warning: skipped\n${RELEASE}`,
    'a warning above JSON': `Warning: v1 is deprecated\n${JSON.stringify(OBJECTS)}`,
    'helm get all': HELM_GET_ALL,
    'anchors and merges': RELEASE.replace('matchLabels:', 'matchLabels: &labels').replace(
      ' labels:\n        app: policy',
      ' labels:\n        <<: *labels',
    ),
    'the nulls that templates leave': RELEASE.replace('  name: policy\n', '$&  annotations:\n').replace(
      'webhooks:\n',
      '$&  -\n',
    ),
    'a null for the core group': RELEASE.replace('[""]', '[null]'),
  };
  const encodings: Record<string, (text: string) => Buffer> = {
    plain: (text) => Buffer.from(text),
    'CRLF and a byte-order mark': (text) => Buffer.from(`\uFEFF${text.replaceAll('\n', '\r\n')}`),
    'lone carriage returns': (text) => Buffer.from(text.replaceAll('\n', '\r')),
    'UTF-16': (text) => Buffer.from(`\uFEFF${text.replaceAll('\n', '\r\n')}`, 'utf16le'),
    'big-endian UTF-16': (text) => Buffer.from(`\uFEFF${text}`, 'utf16le').swap16(),
  };

  it.each(Object.entries(saved))('reads %s in each encoding', (_, text) => {
    for (const [name, encode] of Object.entries(encodings)) {
      expect(objectsIn(decodeText(encode(text))), name).toEqual(OBJECTS);
    }
  });

  it('gives the items of a typed list their kind', () => {
    const list = { kind: 'ServiceList', apiVersion: 'v1', items: [{ metadata: { name: 'a' } }] };
    expect(objectsIn(JSON.stringify(list))).toEqual([{ apiVersion: 'v1', kind: 'Service', metadata: { name: 'a' } }]);
  });

  it('reads a v1beta1 configuration, which demands less', () => {
    const legacy = CONFIGURATION.replace('io/v1', 'io/v1beta1').replace(/.*(sideEffects|Review|failureP).*\n/g, '');
    expect(calloutsIn(objectsIn(legacy)[0])).toMatchObject([{ failsClosed: false, webhook: { timeoutSeconds: 30 } }]);
  });

  it.each([
    'replicas: 2\n',
    'apiVersion: v2\nname: chart\n',
    'apiVersion: v1\nkind: Config\nclusters: []\n',
    'apiVersion: kind.x-k8s.io/v1alpha4\nkind: Cluster\n',
    'kind: pipeline\nsteps: []\n',
    '- op: remove\n  path: /spec\n',
  ])('finds no object in %j', (text) => expect(objectsIn(text)).toEqual([]));

  it('leaves braces alone where they are data', () => {
    expect(objectsIn(`${CUSTOM}summary: "{{ $labels.pod }} is down"\n`)).toHaveLength(1);
  });
});

describe('places', () => {
  it('gives the line of each object and webhook', () => {
    const manifests = parseManifests(`# a comment\n${RELEASE}`, 'a.yaml');
    expect(manifests.map(({ location }) => location.line)).toEqual([2, 14, 36]);
    expect(manifests[2]?.webhookLocations).toEqual({ 'pods.example.com': { file: 'a.yaml', line: 43 } });
  });

  it('gives the line of each item of a list', () => {
    const text = `{"kind": "List", "apiVersion": "v1", "items": [\n${OBJECTS.map((o) => JSON.stringify(o)).join(',\n')}]}`;
    expect(parseManifests(text, 'a').map(({ location, list }) => [list?.line, location.line])).toEqual([
      [1, 2],
      [1, 3],
      [1, 4],
    ]);
  });

  it("gives each document's exact text", () => {
    const documents = [`# first\n${SERVICE}\n`, DEPLOYMENT.replaceAll('\n', '\r\n'), CONFIGURATION];
    const text = `Pulled: x\n---\n${documents.join('--- # next\n')}`;
    expect(parseDocuments(text, 'a').map(({ start, end }) => text.slice(start, end))).toEqual(documents);
  });

  it('knows what a saved render took from crds/', () => {
    const sources = [
      'c/crds/a.yaml',
      undefined,
      'c/charts/d/crds/a.yaml',
      'c/templates/crds/a.yaml',
      'c/charts/crds/templates/a.yaml',
    ];
    const text = sources.map((source) => `---\n${source ? `# Source: ${source}\n` : ''}${CUSTOM}`).join('');
    expect(parseManifests(text, 'a').map((manifest) => manifest.fromCrdsFolder ?? false)).toEqual([
      true,
      true,
      true,
      false,
      false,
    ]);
  });
});

describe('faults', () => {
  it.each([
    ['port: 443\n    f', 'port: "443"\n    f', /:48: .*webhooks\[0].clientConfig.service.port must be a whole number/],
    ['app: policy', 'app: 1.0', /:8: Service\/policy: spec.selector.app must be a string, but is a number: put it in/],
    ['[pods]', 'pods', /:54: .*resources must be a list, but is a string/],
    ['Fail', 'fail', /:49: .*failurePolicy must be one of Fail, Ignore/],
    ['kind: Deployment\n', '', /:13: kind is missing/],
    ['replicas: 2', 'replicas: {{ .Values.replicas }}', /:19: this is an unrendered template/],
    ['name: policy', 'name: "{{ .Release.Name }}"', /:4: this is an unrendered template/],
    ['name: policy', 'name: x-{{ .Release.Name }}', /:4: this is an unrendered template/],
    ['apiVersion: v1', '{{- if .Values.on }}\napiVersion: v1', /:1: this is an unrendered template/],
    ['    app: policy', '    {{- include "labels" . | nindent 4 }}', /:8: this is an unrendered template/],
    ['  replicas: 2', '<<<<<<< HEAD\n  replicas: 2\n=======\n>>>>>>> main', /:19: a merge conflict/],
    ['  replicas: 2', '\treplicas: 2', /:19: invalid YAML/],
    ['---\n', '---\nstray text\n---\n', /:13: this document is not a Kubernetes object/],
    ['apiVersion', '```yaml\napiVersion', /:1: this is a Markdown fence/],
    ['apiVersion: ', 'apiVersion:\u00A0', /:1: a no-break space/],
    ['apiVersion', 'Error: YAML parse error on a.yaml: line 3\n---\napiVersion', /:1: .*reports an error here/],
    ['---\n', 'error: the server has no such type\n---\n', /:12: .*reports an error here/],
    ['admissionregistration.k8s.io/v1', 'v1', /apiVersion must be admissionregistration.k8s.io\/v1/],
    ['admissionregistration.k8s.io/v1', 'admissionregistration.k8s.io/v2', /apiVersion must be/],
    ['WebhookConfiguration', 'WebhookConfig', /kind must be MutatingWebhookConfiguration or/],
    ['Service', '\0', /:2: this is binary data/],
  ])('names the place and the cause when %j becomes %j', (from, to, message) => {
    expect(faultIn(RELEASE.replace(from, to))).toMatch(message);
  });

  it.each([
    ['a configuration', CONFIGURATION, CONFIGURATION.indexOf('  - name:') + 3],
    ['a workload', `${SERVICE}---\n${DEPLOYMENT}`, SERVICE.length + 6],
    ['a List', dump({ apiVersion: 'v1', items: OBJECTS.slice(2), kind: 'List' }), 30],
    ['JSON', JSON.stringify(OBJECTS, null, 2), 10],
  ])('refuses %s that is cut anywhere', (_, text, from) => {
    // A cut in the very last value can leave a valid file.
    const to = text.lastIndexOf(': ');
    for (let length = from; length < to; length++) {
      expect(faultIn(text.slice(0, length)), text.slice(0, length)).toMatch(/^a\.yaml:\d+: /);
    }
  });

  it.each([
    'a: *hunter2',
    'a: !hunter2!x b',
    'a: !!hunter2 b',
    'a: "hunter2',
    'a: hunter2: x',
    'hunter2: [x]',
    'a: !%hunter2 b',
  ])("never quotes a Secret's %j", (line) => {
    const fault = faultIn(`${SECRET}  ${line}\n`);
    expect(fault).toMatch(/^a\.yaml:[56]: /);
    expect(fault).not.toContain('hunter2');
  });
});

describe('limits', () => {
  const nested = (levels: number) => `${CUSTOM}spec: ${'['.repeat(levels - 1)}1${']'.repeat(levels - 1)}\n`;
  const chain = (length: number, width: number) =>
    `${CUSTOM}a0: &a0 [x]\n${Array.from({ length }, (_, i) => `a${i + 1}: &a${i + 1} [${Array(width).fill(`*a${i}`).join()}]\n`).join('')}`;

  it('takes 100 levels and no more', () => {
    expect(faultIn(nested(100))).toBeUndefined();
    expect(faultIn(nested(101))).toMatch(/:4: .*limit of 100 levels/);
    expect(faultIn(nested(100_000))).toMatch(/limit of 100 levels/);
    expect(faultIn(chain(120, 1))).toMatch(/with its aliases.*100 levels/);
  });

  it('bounds what aliases expand to', () => {
    expect(faultIn(chain(3, 9))).toBeUndefined();
    expect(faultIn(chain(30, 9))).toMatch(/aliases expand the document beyond the limit/);
  });

  it('refuses a cycle', () => expect(faultIn(`${CUSTOM}spec: &a\n  b: [*a]\n`)).toMatch(/:5: .*cycle/));
});

describe('fuzzing', () => {
  const settings = { seed: 7, numRuns: 1000 };

  it('reads edited text or names a line in it', () => {
    const token = fc.constantFrom(
      ...'--- ... \n \t \r : - [ ] { } {{ " \' # &a *a ! !! % | > << ? , \\ \uFEFF'.split(' '),
      ' ',
    );
    const edit = fc.tuple(fc.nat(1500), fc.nat(20), fc.oneof(token, fc.string({ unit: 'binary', maxLength: 3 })));
    const texts = fc.constantFrom(RELEASE, HELM_GET_ALL, JSON.stringify(OBJECTS, null, 1));
    fc.assert(
      fc.property(texts, fc.array(edit, { maxLength: 4 }), (original, edits) => {
        const text = edits.reduce((t, [at, cut, added]) => t.slice(0, at) + added + t.slice(at + cut), original);
        const line = Number(/^a\.yaml:(\d+): /.exec(faultIn(text) ?? 'a.yaml:1: ')?.[1]);
        expect(line).toBeLessThanOrEqual(text.split(/\r\n?|\n/).length);
      }),
      settings,
    );
  });

  it('lets no wrongly typed field through', () => {
    const pathsIn = (value: any): string[][] =>
      typeof value === 'object'
        ? Object.keys(value).flatMap((k) => [[k], ...pathsIn(value[k]).map((p) => [k, ...p])])
        : [];
    const typeOf = (value: unknown) => (Array.isArray(value) ? 'list' : typeof value);
    const paths = pathsIn(OBJECTS).filter((path) => path.length > 1 && path.at(-1) !== 'targetPort');
    fc.assert(
      fc.property(fc.constantFrom(...paths), fc.jsonValue({ maxDepth: 1 }), (path, value) => {
        const objects = structuredClone(OBJECTS);
        const parent = path.slice(0, -1).reduce((inner: any, key) => inner[key], objects);
        fc.pre(value !== null && typeOf(value) !== typeOf(parent[path.at(-1)!]));
        parent[path.at(-1)!] = value;
        expect(faultIn(JSON.stringify(objects))).toContain('must be');
      }),
      settings,
    );
  });

  it('reads any JSON back as it was', () => {
    fc.assert(
      fc.property(fc.array(fc.jsonValue({ stringUnit: 'binary' }), { maxLength: 3 }), fc.nat(2), (specs, indent) => {
        const texts = specs.map((spec) => JSON.stringify({ ...OBJECTS[0], kind: 'Thing', spec }, null, indent));
        expect(objectsIn(texts.join(''))).toEqual(texts.map((text) => JSON.parse(text)));
      }),
      settings,
    );
  });
});

describe('documents joined without ---', () => {
  const list = (items: any[]) => dump({ apiVersion: 'v1', items, kind: 'List', metadata: { resourceVersion: '' } });

  it.each([
    ['two dumps', list(OBJECTS), list(OBJECTS.slice(0, 1))],
    ['a dump and an empty one', list(OBJECTS), list([])],
    ['two objects', CONFIGURATION, SERVICE],
    ['a second file with a byte order mark', CUSTOM, `\uFEFF${CUSTOM}`],
  ])('are refused where the second begins: %s', (_, first, second) => {
    expect(faultIn(first + second)).toMatch(new RegExp(`^a.yaml:${first.split('\n').length}: .*"---"`));
  });

  it("are not seen in one repeated key, nor in another program's settings", () => {
    expect(objectsIn(`${CUSTOM}kind: Other\n`)).toMatchObject([{ kind: 'Other' }]);
    expect(objectsIn('apiVersion: 1\nkind: a\n'.repeat(2))).toEqual([]);
  });
});
