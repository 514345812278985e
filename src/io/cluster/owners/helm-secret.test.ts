import { gzipSync } from 'node:zlib';
import { expect, it } from 'vitest';
import { decodeRevision } from './helm-secret.ts';

const stored = (bytes: Buffer) => ({
  apiVersion: 'v1',
  kind: 'Secret',
  metadata: { name: 'sh.helm.release.v1.a.v1', namespace: 'a' },
  data: { release: btoa(bytes.toString('base64')) },
});
const release = (more: object) => gzipSync(JSON.stringify({ version: 1, info: { status: 'deployed' }, ...more }));

it("places the objects in the release's namespace", () => {
  const manifest = 'apiVersion: v1\nkind: Service\nmetadata: { name: a }';
  expect(decodeRevision(stored(release({ manifest }))).manifests[0].object.metadata).toEqual({
    name: 'a',
    namespace: 'a',
  });
});

it.each([
  ['no JSON', gzipSync('canary')],
  ['no release', gzipSync('{"canary":1}')],
  ['a broken manifest', release({ manifest: 'apiVersion: v1\nkind: Secret\nmetadata: [canary' })],
  ['more than any release holds', release({ padding: ' '.repeat(65 * 2 ** 20) })],
])('refuses %s without quoting it', (_, bytes) => {
  expect(() => decodeRevision(stored(bytes))).toThrow(
    /^Secret a\/sh.helm.release.v1.a.v1 cannot be decoded as a Helm release$/,
  );
});
