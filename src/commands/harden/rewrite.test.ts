import { describe, expect, it } from 'vitest';
import { parseDocuments, parseManifests } from '../../io/manifests/parse.ts';
import { rewrite } from './rewrite.ts';

const read = (text: string): any[] => parseManifests(text, 'in').map(({ object }) => object);
const map = (name: string, rest = '') => `apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: ${name}\n${rest}`;

/** Annotates the object named "edit" and removes the one named "drop". */
function revised(text: string) {
  const change = (before: any) => {
    if (before.metadata.name !== 'edit') return before.metadata.name === 'drop' ? undefined : before;
    return {
      ...before,
      metadata: { ...before.metadata, annotations: { ...before.metadata.annotations, added: 'yes' } },
    };
  };
  const documents = parseDocuments(text, 'in').map((document) => ({
    ...document,
    revisions: document.manifests.map(({ object }, index) => ({
      path: document.paths[index],
      before: object,
      after: change(object),
    })),
  }));
  const result = rewrite(text, documents, read);
  expect(read(result)).toEqual(read(text).flatMap((object) => change(object) ?? []));
  return result;
}

const ADDED = "  annotations:\n    added: 'yes'\n";

describe('rewrite', () => {
  it('touches no byte outside a changed document', () => {
    const before = `\uFEFF# head\n---   # one\n${map('keep', 'data:   {a:  "1"}   \n\n\n')}---\n# only a comment\n---\n`;
    const after = `...\n---\n${map('last').replaceAll('\n', '\r\n')}`;
    expect(revised(before + map('edit') + after)).toBe(before + map('edit', ADDED) + after);
  });

  it.each([
    ['what Helm pulled', `Pulled: example.com/a:1\nDigest: sha256:ab\n---\n${map('a')}`, `---\n${map('a')}`],
    ['a directive', `%YAML 1.1\n---\n${map('a')}`, `---\n${map('a')}`],
    ['a warning', `WARNING: a: b\r\n# kept\n${map('edit')}`, `# kept\n${map('edit', ADDED)}`],
    [
      'a warning above JSON',
      `Warning: old\n${JSON.stringify(read(map('a'))[0])}\n`,
      `${JSON.stringify(read(map('a'))[0])}\n`,
    ],
    [
      'the marks of joined files',
      `${map('a')}\uFEFF---\n${map('b')}---\n\uFEFF${map('c')}`,
      ['a', 'b', 'c'].map((name) => map(name)).join('---\n'),
    ],
    [
      'the values and notes of a release',
      `NAME: a\nUSER-SUPPLIED VALUES:\nkey: hunter2\nHOOKS:\nMANIFEST:\n---\n${map('a')}---\n${map('b')}NOTES:\n--- Enjoy\n`,
      `---\n${map('a')}---\n${map('b')}`,
    ],
  ])('leaves out %s, which kubectl would not take', (_, text, clean) => {
    expect(revised(text)).toBe(clean);
  });

  it('keeps the comments, scalars and lists of a changed one', () => {
    const rest =
      'x:\n  mode: 0644 # octal\n  flag: on\n  empty:\n  big: 9223372036854775807\n  list:\n  - [a,   "b"]\n\n\n  other:\n      - c\n  script: |\n    echo  a\n';
    expect(revised(`# Source: a.yaml\n${map('edit', rest)}`)).toBe(`# Source: a.yaml\n${map('edit', ADDED + rest)}`);
  });

  it.each([
    ['first', `${map('drop')}---\n${map('keep')}`, `---\n${map('keep')}`],
    ['last', `${map('keep')}---\n# Source: x\n${map('drop')}`, map('keep')],
    ['middle', `${map('a')}---\n${map('drop')}---\n${map('b')}`, `${map('a')}---\n${map('b')}`],
  ])('removes the %s document with one separator', (_, text, expected) => {
    expect(revised(text)).toBe(expected);
  });

  it('keeps Windows line ends', () => {
    expect(revised(map('edit').replaceAll('\n', '\r\n'))).toBe(map('edit', ADDED).replaceAll('\n', '\r\n'));
  });

  const item = (name: string) => ({ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name } });
  const list = { apiVersion: 'v1', kind: 'List', items: ['drop', 'edit', 'keep'].map(item) };

  it.each([
    [
      'an anchor that is shared',
      map('edit', '  annotations: &shared {a: b}\n  labels: *shared\nx: {on: 0644, s: "no"}\n'),
    ],
    ['an alias', map('edit', '  labels: &shared {a: b}\n  annotations: *shared\n')],
    ['a merge key', 'x: &m {name: edit, annotations: {a: b}}\napiVersion: v1\nkind: ConfigMap\nmetadata:\n  <<: *m\n'],
    ['a null', map('edit', '  annotations:\n')],
    ['a repeated key', map('edit', '  annotations: {a: b}\n  annotations: {c: d}\n')],
    [
      'a document on its separator line',
      `${map('keep')}--- {apiVersion: v1, kind: ConfigMap, metadata: {name: edit}}\n`,
    ],
    ['a JSON list', JSON.stringify(list, undefined, 2)],
    ['a JSON stream', list.items.map((each) => JSON.stringify(each)).join('\n')],
    ['a YAML list', `kind: List\napiVersion: v1\nitems: ${JSON.stringify(list.items)}\n`],
  ])('changes nothing else despite %s', (_, text) => {
    expect(revised(text)).toContain('added');
  });
});

it.each([
  ['data:\n', 'data: {}\n'],
  ['data: # filled later\n', 'data: # filled later\n  {}\n'],
])('keeps the lines around %j when it loses all its keys', (heading, emptied) => {
  const around = (data: string) => map('a', `# above\n${data}immutable: false # below\n`);
  const text = around(`${heading}  one: ""\n  two: ""\n`);
  const documents = parseDocuments(text, 'in').map((document) => ({
    ...document,
    revisions: document.manifests.map(({ object }) => ({ path: [], before: object, after: { ...object, data: {} } })),
  }));
  expect(rewrite(text, documents, read)).toBe(around(emptied));
});
