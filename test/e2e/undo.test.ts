import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterEach, expect, it } from 'vitest';
import { describeCluster, startCluster, webhookFixture } from '../cluster/index.ts';
import { operator } from '../repairing.ts';

// Written by the first release, on a cluster that is long gone. It must never be regenerated.
const VERSION_1 = readFileSync('test/fixtures/journal-v1.json', 'utf8');

describeCluster('undo, from a stored journal', (cluster) => {
  const record = JSON.parse(VERSION_1);
  const [deletion] = record.repairs[0].steps;
  const [exemption] = record.repairs[1].steps;
  afterEach(() => cluster.reset());

  function store(home: string, clusterId: string, text: string, id = record.id) {
    const folder = join(home, '.local/state/webhook-doctor/journal', clusterId);
    mkdirSync(folder, { recursive: true });
    writeFileSync(join(folder, `${id}.json`), text);
  }

  const ownId = async () => (await cluster.api.get('/api/v1/namespaces/kube-system')).metadata.uid;

  it('refuses the fix of another cluster, though the context has the same name', async () => {
    const user = operator(cluster);
    store(user.home, record.cluster.id, VERSION_1);
    for (const args of [[], [record.id]]) {
      expect(await user.text('undo', '--yes', ...args)).toMatchObject({
        code: 2,
        stderr: expect.stringContaining('another cluster'),
      });
    }
    store(user.home, await ownId(), VERSION_1);
    expect((await user.text('undo', '--yes')).code).toBe(2);
    expect(await cluster.api.exists(deletion.saved)).toBe(false);
  });

  it('refuses on a second cluster what it then takes back on the first', async () => {
    const { configuration } = webhookFixture({ name: 'orphan' });
    await cluster.api.apply(configuration);
    const user = operator(cluster);
    const [{ id }] = (await user.fixes(['delete-orphan'], 'orphan')).json.repairs;
    const second = await startCluster();
    try {
      for (const args of [[], [id]]) {
        expect(await user.text('undo', '--yes', '--kubeconfig', second.kubeconfig, ...args)).toMatchObject({
          code: 2,
          stderr: expect.stringContaining('another cluster'),
        });
      }
      expect(await second.api.exists(configuration)).toBe(false);
    } finally {
      await second.stop();
    }
    await user.undoes();
    expect(await cluster.api.exists(configuration)).toBe(true);
  });

  it('takes back a fix of format version 1', async () => {
    const own = { name: 'theirs', expression: 'true' };
    const { configuration } = webhookFixture({
      name: 'policy',
      webhook: { matchConditions: [exemption.edits[0].to, own] },
    });
    const { metadata } = await cluster.api.apply(configuration);
    const user = operator(cluster);
    store(
      user.home,
      await ownId(),
      VERSION_1.replaceAll(record.cluster.id, await ownId()).replaceAll(exemption.basis.uid, metadata.uid),
    );

    await user.undoes();
    expect((await cluster.api.get(deletion.saved)).webhooks).toEqual(deletion.saved.webhooks);
    expect((await cluster.api.get(configuration)).webhooks[0].matchConditions).toEqual([own]);
    expect((await user.json('undo', '--list')).json.repairs).toMatchObject([{ state: 'undone' }, { state: 'undone' }]);
  });

  it('leaves objects that others have created since under the same names', async () => {
    const theirs = ['policy', 'orphan'].map((name) => webhookFixture({ name }).configuration);
    await cluster.api.apply(theirs);
    const before = await cluster.fingerprint();
    const user = operator(cluster);
    store(user.home, await ownId(), VERSION_1.replaceAll(record.cluster.id, await ownId()));

    expect((await user.text('undo')).stdout).toContain('This cannot be reverted');
    const { code, json } = await user.json('undo', '--yes');
    expect(code).toBe(1);
    expect(json.repairs.map(({ why }: any) => why)).toEqual([
      expect.stringContaining('created again'),
      expect.stringContaining('created again'),
    ]);
    expect(await cluster.fingerprint()).toEqual(before);
  });

  it('does not pass over a newer file that it cannot read, and still lists the rest', async () => {
    const user = operator(cluster);
    store(user.home, await ownId(), VERSION_1.replaceAll(record.cluster.id, await ownId()));
    store(user.home, await ownId(), '{"version": 2}', '29990101-000000-000');
    expect(await user.text('undo', '--yes')).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('needs a newer webhook-doctor'),
    });
    expect((await user.json('undo', '--list')).json).toMatchObject({
      repairs: [{ id: record.id }, { id: record.id }],
      unknown: [{}],
    });
  });
});
