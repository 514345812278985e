import { spawnSync } from 'node:child_process';
import { devNull } from 'node:os';
import { expect, it } from 'vitest';
import { parseYaml } from '../../src/io/manifests/yaml.ts';
import { describeWithPrograms } from '../support/cluster/describe.ts';

const TEXT = String.raw`apiVersion: example.com/v1
kind: Thing
metadata: {name: a}
spec:
  booleans: [yes, No, ON, off, y, N, True, tRue]
  nulls: [~, Null, nULL]
  numbers: [0644, 0o644, 1_000, 1e3, 0x1F, 0b11, 089, 1., .5, +1, -07, 1.10, 1234e56]
  strings: [12:30, 2024-01-01, 2024-01-01T00:00:00Z, =, 1e999, 1.2.3, <<, !!str 1, !!binary YQ==, !own a]
  keys: {1: a, on: b, twice: 1, twice: 2}
  first: &first {a: 1, b: 1}
  second: &second {b: 2, c: 2}
  merged: {a: 0, <<: [*first, *second], c: 3}
  closed: [
"a",
  ]
  quoted: "a
  b \' c"# a comment
  block: |# a comment
    a
  last: 1
`;

describeWithPrograms('YAML', ['kubectl'], ({ kubectl }) => {
  it('is read as kubectl reads it', () => {
    const { stdout, stderr } = spawnSync(kubectl, ['annotate', '--local', '-f', '-', 'a=b', '-o', 'json'], {
      input: TEXT,
      encoding: 'utf8',
      env: { KUBECONFIG: devNull },
    });
    expect(stderr).toBe('');
    const { value, locate } = parseYaml(TEXT, { file: 'a', line: 1 });
    expect((value as any).spec).toEqual(JSON.parse(stdout).spec);
    expect(locate(['spec', 'last']).line).toBe(20);
  });
});
