import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterEach, expect, it } from 'vitest';
import { describeCluster, eventually, startCluster, webhookFixture } from '../../support/cluster/index.ts';
import { admitted, contentsOf, operator, recreate } from '../../support/repairing.ts';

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

  it('leaves objects that others have created since under the same names, and finishes once they are gone', async () => {
    const theirs = ['policy', 'orphan'].map((name) => webhookFixture({ name }).configuration);
    await cluster.api.apply(theirs);
    const before = await cluster.fingerprint();
    const user = operator(cluster);
    store(user.home, await ownId(), VERSION_1.replaceAll(record.cluster.id, await ownId()));

    expect((await user.text('undo')).stdout).toContain('This cannot be reverted');
    const { code, json } = await user.json('undo', '--yes');
    expect(code).toBe(1);
    // The new policy has no exemption to take out.
    const left = { object: { name: 'orphan' }, state: 'failed', why: expect.stringContaining('created again') };
    expect(json.repairs).toMatchObject([{ state: 'undone' }, left]);
    expect((await user.json('undo', '--list')).json.repairs).toMatchObject([left, { state: 'undone' }]);
    expect(await cluster.fingerprint()).toEqual(before);

    await cluster.remove(theirs[1]!);
    await user.undoes();
    expect((await cluster.api.get(deletion.saved)).webhooks).toEqual(deletion.saved.webhooks);
    expect(user.journal()).not.toContain('clientConfig');
  });

  it('closes a configuration that was created again while it failed open, but not one that only looks so', async () => {
    const hook = webhookFixture({ name: 'deaf', behaviour: { listening: false } });
    await cluster.install(hook);
    const user = operator(cluster);
    await user.fixes(['fail-open'], 'deaf', '--fail-open');
    const opened = await cluster.api.get(hook.configuration);

    await recreate(cluster, { ...opened, metadata: { name: 'deaf' } });
    const theirs = await cluster.api.get(hook.configuration);
    expect(await user.text('undo', '--yes')).toMatchObject({ code: 1, stdout: expect.stringContaining('--forget') });
    expect((await user.text('undo', '--list')).stdout).toContain('1 not undone');
    expect(await cluster.api.get(hook.configuration)).toEqual(theirs);

    await recreate(cluster, opened);
    await user.undoes();
    const { metadata, webhooks } = await cluster.api.get(hook.configuration);
    expect([metadata.annotations, webhooks[0].failurePolicy]).toEqual([undefined, 'Fail']);
  });

  it('takes a new certificate out of a backend that was restored from a backup, and then holds no key', async () => {
    const hook = webhookFixture({ name: 'restored', certificate: 'expired' });
    await cluster.install(hook);
    const objects = [hook.configuration, hook.secret, hook.workload];
    const before = await contentsOf(cluster, ...objects);
    const user = operator(cluster);
    const notice = expect.stringMatching(/old private key.*\.json.*--forget/);
    expect((await user.json('fix', 'restored')).json.repairs[0].notes).toContainEqual(notice);
    expect((await user.fixes(['reissue-certificate'], 'restored')).json.repairs[0].notes).toContainEqual(notice);
    expect(user.journal()).toContain(hook.secret.data['tls.key']);
    expect(user.journal()).not.toContain((await cluster.api.get(hook.secret)).data['tls.key']);

    for (const object of objects) await recreate(cluster, await cluster.api.get(object));
    await user.undoes();
    expect(await contentsOf(cluster, ...objects)).toEqual(before);
    expect(user.journal()).not.toContain(hook.secret.data['tls.key']);
  });

  it('keeps trusting the new certificate while the pods of a workload that was delivered anew may serve it', async () => {
    const hook = webhookFixture({ name: 'anew', certificate: 'expired' });
    await cluster.install(hook);
    const user = operator(cluster);
    await user.fixes(['reissue-certificate'], 'anew');
    await cluster.kubectl(['delete', 'deployment/anew', '-n', 'anew', '--cascade=foreground']);
    await cluster.api.create(hook.workload);
    await cluster.waitForPods(hook.pods);
    const before = await contentsOf(cluster, hook.workload);

    const { code, json } = await user.json('undo', '--yes');
    expect([code, json.repairs[0].why]).toEqual([1, expect.stringContaining('rollout restart')]);
    expect(await contentsOf(cluster, hook.workload)).toEqual(before);
    await cluster.settle();
    await eventually(() => admitted(cluster, hook.sample));
  });

  it('forgets a fix when told to, and then neither undoes it nor calls it undone', async () => {
    const user = operator(cluster);
    store(user.home, await ownId(), VERSION_1.replaceAll(record.cluster.id, await ownId()));
    expect((await user.text('undo', '--forget')).code).toBe(2);
    expect((await user.text('undo', record.id, '--forget')).code).toBe(0);
    expect(user.journal()).not.toContain('clientConfig');
    expect((await user.text('undo', '--list')).stdout).toMatch(/1 not undone[^]*forgotten/);
    expect((await user.text('undo', record.id, '--yes')).code).toBe(2);
    expect((await user.text('undo', '--yes')).stdout).toContain('no fix to undo');
  });

  it('does not pass over a newer file that it cannot read, and still lists the rest', async () => {
    const user = operator(cluster);
    store(user.home, await ownId(), VERSION_1.replaceAll(record.cluster.id, await ownId()));
    store(user.home, await ownId(), '{"version": 3}', '29990101-000000-000');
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
