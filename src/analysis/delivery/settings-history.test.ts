import { expect, it } from 'vitest';
import { workloadObject } from '../../../test/support/cluster/fixtures.ts';
import { strandedEarlier } from './settings-history.ts';

/** Each revision is a setting and an image, the oldest first. Gives the revisions to blame, and how many were read. */
async function judged(...history: string[]) {
  const [current, earlier, ...rest] = history
    .map((words, index) => {
      const [mode, image] = words.split(' ');
      const container = { image, envFrom: [{ configMapRef: { name: 'settings' } }] };
      const settings = {
        apiVersion: 'v1',
        kind: 'ConfigMap',
        metadata: { name: 'settings', namespace: 'a' },
        data: { mode },
      };
      const objects = [workloadObject({ name: 'web', namespace: 'a', container }), settings];
      return { number: index + 1, manifests: objects.map((object) => ({ object })) };
    })
    .reverse();
  let read = 0;
  async function* older() {
    for (const revision of rest) {
      read++;
      yield revision;
    }
  }
  const found = await strandedEarlier(current, earlier, older());
  return { blamed: found.map(({ since }) => since.number), read };
}

it('finds the last change that no later upgrade rolled out', async () => {
  expect(await judged('off v1', 'audit v1', 'enforce v1', 'enforce v1', 'enforce v1')).toEqual({
    blamed: [3],
    read: 3,
  });
});

it('passes over a change that was taken back', async () => {
  expect((await judged('audit v1', 'enforce v1', 'audit v1', 'audit v1')).blamed).toEqual([]);
});

it('reads no further than the last rollout', async () => {
  expect(await judged('audit v1', 'enforce v1', 'enforce v2')).toEqual({ blamed: [], read: 0 });
  expect(await judged('audit v1', 'enforce v1', 'enforce v2', 'enforce v2')).toEqual({ blamed: [], read: 1 });
  expect(await judged('audit v1', 'enforce v2', 'enforce v2')).toEqual({ blamed: [], read: 1 });
});

it('leaves a change of the last upgrade to the comparison of the last two', async () => {
  expect(await judged('off v1', 'audit v1', 'enforce v1')).toEqual({ blamed: [], read: 0 });
});
