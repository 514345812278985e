import { readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, afterEach, beforeAll, describe, expect, it } from 'vitest';
import { connect } from '../../../src/io/kube/connect.ts';
import { sendDelete, sendPatch } from '../../../src/io/write/write.ts';
import {
  apiServiceFixture,
  base64,
  createCa,
  describeCluster,
  eventually,
  rule,
  scratchFolder,
  webhookFixture,
} from '../../support/cluster/index.ts';
import { start } from '../../support/cluster/run.ts';
import { productCommand, runProduct, spawnProduct } from '../../support/product.ts';
import { labelWithChart } from '../../support/releases.ts';
import { admitted, contentsOf, operator, refused } from '../../support/repairing.ts';
import { startWriteProxy, type WriteProxy } from '../../support/write-proxy.ts';

describeCluster('the safety of fix', (cluster) => {
  const hook = webhookFixture({ name: 'hook' });
  const wrongBundle = base64(createCa().cert);
  const orphan = webhookFixture({ name: 'orphan', behaviour: { paths: [] } });
  labelWithChart(orphan.configuration, '1.0.0');
  labelWithChart(orphan.workload, '2.0.0');
  let proxy: WriteProxy;

  const setBundle = (caBundle: string) =>
    cluster.api.patch(
      hook.configuration,
      { webhooks: [{ name: hook.webhook.name, clientConfig: { caBundle } }] },
      'strategic',
    );
  const entry = async () => (await cluster.api.get(hook.configuration)).webhooks[0];

  async function breakBundle() {
    await cluster.kubectl(['apply', '--server-side', '-f', '-'], {
      input: JSON.stringify(hook.configuration).replace(hook.caBundle, wrongBundle),
    });
    await refused(cluster, hook.sample);
  }

  async function leaveOrphan() {
    await cluster.api.apply(orphan.configuration);
    await refused(cluster, orphan.sample);
  }

  beforeAll(async () => {
    await cluster.api.apply(hook.backend, orphan.backend);
    for (const { service } of [hook, orphan]) await cluster.waitForEndpoints(service);
    proxy = await startWriteProxy(cluster);
  });
  afterAll(() => proxy.close());
  afterEach(async () => {
    proxy.intercept = () => {};
    proxy.writes.length = 0;
    await cluster.reset();
  });

  it('leaves the object after a dry-run delete, and refuses a write to a revision that has moved', async () => {
    const client = connect({ kubeconfig: cluster.kubeconfig });
    const live = await cluster.api.apply(orphan.configuration);
    await sendDelete(client, live, { dryRun: true });
    expect(await cluster.api.get(live)).toEqual(live);

    await cluster.api.patch(live, { metadata: { labels: { edited: 'yes' } } });
    await expect(sendDelete(client, live)).rejects.toMatchObject({ status: 409 });
    await expect(sendPatch(client, live, { ...live, webhooks: [] })).rejects.toMatchObject({ status: 409 });
  });

  it('shows the cluster and the diff, and changes nothing, without a terminal or --yes', async () => {
    await leaveOrphan();
    const before = await cluster.fingerprint();
    const user = operator(cluster);
    const { code, stdout, stderr } = await runProduct(['fix'], { ...user.options, input: 'yes\n' });
    expect(code).toBe(1);
    expect(stdout).toContain(`test (${cluster.server})`);
    expect(stdout).toMatch(/@ delete ValidatingWebhookConfiguration\/orphan[^]*- +failurePolicy: Fail/);
    expect(stderr).toContain('--yes');
    expect((await user.json('fix')).json.repairs).toMatchObject([{ state: 'planned' }]);
    expect(await cluster.fingerprint()).toEqual(before);
    expect(readdirSync(user.home)).toEqual([]);
  });

  describe('on a terminal', () => {
    async function answer(home: string, verb: string, reply: string, meanwhile?: () => Promise<unknown>) {
      const command = [...(await productCommand()), verb].map((word) => `'${word}'`).join(' ');
      const env = { PATH: process.env.PATH, HOME: home, KUBECONFIG: cluster.kubeconfig };
      const { child, output, done } = start('script', ['--quiet', '--return', '--command', command, '/dev/null'], {
        env,
      });
      await eventually(() => output.stdout.includes('Make these changes to test? [y/N]'), { timeoutMs: 60_000 });
      await meanwhile?.();
      child.stdin.write(reply);
      return done;
    }

    it('acts on a yes alone', async () => {
      await leaveOrphan();
      const home = scratchFolder();
      for (const reply of ['\n', '\u0004']) expect((await answer(home, 'fix', reply)).code).toBe(1);
      expect(await cluster.api.exists(orphan.configuration)).toBe(true);
      expect((await answer(home, 'fix', 'y\n')).code).toBe(0);
      expect((await answer(home, 'undo', 'n\n')).code).toBe(1);
      expect(await cluster.api.exists(orphan.configuration)).toBe(false);
      expect((await answer(home, 'undo', 'yes\n')).code).toBe(0);
      expect(await cluster.api.exists(orphan.configuration)).toBe(true);
    });

    it('does not delete what was edited while it asked', async () => {
      await leaveOrphan();
      const adopt = () => cluster.api.patch(orphan.configuration, { metadata: { labels: { team: 'a' } } });
      const { code, stdout } = await answer(scratchFolder(), 'fix', 'y\n', adopt);
      expect(code).toBe(1);
      expect(stdout).toMatch(/changed\s+by\s+somebody\s+else/);
      expect(await cluster.api.exists(orphan.configuration)).toBe(true);
    });
  });

  it('dry-runs and journals each change before it makes it, under preconditions, for its owner alone', async () => {
    await Promise.all([breakBundle(), leaveOrphan()]);
    const user = operator(cluster, proxy.kubeconfig);
    const root = join(user.home, '.local/state/webhook-doctor/journal');
    const folder = join(root, (await cluster.api.get('/api/v1/namespaces/kube-system')).metadata.uid);
    const started: string[] = [];
    proxy.intercept = ({ isDryRun }, moment) => {
      if (isDryRun || moment === 'after') return;
      const { repairs } = JSON.parse(readFileSync(join(folder, readdirSync(folder)[0]!), 'utf8'));
      started.push(
        repairs
          .flatMap(({ steps }: any) => steps)
          .filter(({ state }: any) => state === 'started')
          .map(({ object }: any) => object.name)
          .join(),
      );
    };
    await user.fixes(['delete-orphan', 'set-ca-bundle']);

    expect(started).toEqual(['orphan', 'hook', 'hook']);
    const real = proxy.writes.filter(({ isDryRun }) => !isDryRun);
    for (const { body } of real)
      expect(body.preconditions ?? body.metadata).toMatchObject({
        uid: expect.any(String),
        resourceVersion: expect.any(String),
      });
    for (const write of real.filter(({ body }) => !body.metadata?.managedFields)) {
      // The probes that renew the evidence come between the two.
      const earlier = proxy.writes.slice(0, proxy.writes.indexOf(write));
      const rehearsal = earlier.findLast(({ path }) => path.split('?')[0] === write.path.split('?')[0]);
      expect(rehearsal).toMatchObject({ method: write.method, isDryRun: true, body: write.body });
    }
    const files = [root, folder, ...readdirSync(folder).map((name) => join(folder, name))];
    expect(files.map((path) => statSync(path).mode & 0o777)).toEqual([0o700, 0o700, 0o600]);
  });

  it('changes nothing if the journal cannot be written', async () => {
    await leaveOrphan();
    const file = join(scratchFolder(), 'not-a-folder');
    writeFileSync(file, '');
    const { code, stderr } = await runProduct(['fix', '--yes'], {
      kubeconfig: cluster.kubeconfig,
      env: { XDG_STATE_HOME: file },
    });
    expect({ code, stderr }).toEqual({ code: 2, stderr: expect.stringContaining('cannot write the journal') });
    expect(await cluster.api.exists(orphan.configuration)).toBe(true);
  });

  it('never overwrites an edit that lands between its dry run and its write', async () => {
    await breakBundle();
    proxy.intercept = async ({ isDryRun }, moment) => {
      if (isDryRun || moment === 'after') return;
      await cluster.api.patch(
        hook.configuration,
        { webhooks: [{ name: hook.webhook.name, timeoutSeconds: 7 }] },
        'strategic',
      );
    };
    const user = operator(cluster, proxy.kubeconfig);
    const { code, json } = await user.json('fix', '--yes');
    expect(code).toBe(1);
    expect(json.repairs).toMatchObject([{ state: 'failed', why: expect.stringContaining('changed by somebody else') }]);
    expect(await entry()).toMatchObject({ timeoutSeconds: 7, clientConfig: { caBundle: wrongBundle } });
    expect((await user.json('undo', '--yes')).json.repairs).toEqual([]);
  });

  it('notices a controller that writes the old value back, and remembers it', async () => {
    await breakBundle();
    const revert = [
      'patch',
      'validatingwebhookconfiguration/hook',
      '--field-manager=argocd-controller',
      '-p',
      JSON.stringify({ webhooks: [{ name: hook.webhook.name, clientConfig: { caBundle: wrongBundle } }] }),
    ];
    proxy.intercept = async ({ body }, moment) => {
      if (moment === 'after' && body?.metadata?.managedFields) await cluster.kubectl(revert);
    };
    const user = operator(cluster, proxy.kubeconfig);
    const { code, json } = await user.json('fix', '--yes');
    expect(code).toBe(1);
    expect(json.repairs).toMatchObject([
      {
        state: 'failed',
        why: expect.stringContaining('changed back by "argocd-controller"'),
        patch: expect.stringContaining(hook.caBundle),
      },
    ]);
    expect((await user.text('fix')).stdout).toContain(`last by fix ${json.repairs[0].id}, and was reverted`);
  });

  it("undoes around other people's later edits, and says what it cannot revert", async () => {
    await breakBundle();
    const user = operator(cluster);
    await user.fixes(['set-ca-bundle']);
    await cluster.api.patch(
      hook.configuration,
      { webhooks: [{ name: hook.webhook.name, timeoutSeconds: 7 }] },
      'strategic',
    );
    await user.undoes();
    expect(await entry()).toMatchObject({ timeoutSeconds: 7, clientConfig: { caBundle: wrongBundle } });

    await user.fixes(['set-ca-bundle']);
    const theirs = base64(hook.ca.cert + createCa().cert);
    await setBundle(theirs);
    const { code, json } = await user.json('undo', '--yes');
    expect(code).toBe(1);
    expect(json.repairs).toMatchObject([{ state: 'failed', why: expect.stringContaining('clientConfig.caBundle') }]);
    expect((await entry()).clientConfig.caBundle).toBe(theirs);
    expect((await user.text('undo', '--yes')).code).toBe(1);
    await setBundle(hook.caBundle);
    await user.undoes();
    expect((await entry()).clientConfig.caBundle).toBe(wrongBundle);
  });

  it('fails open by name for what it cannot repair, and scan reports that until it is undone', async () => {
    const deaf = webhookFixture({ name: 'deaf', behaviour: { listening: false } });
    deaf.configuration.webhooks.push(hook.webhook);
    await cluster.install(deaf);
    await refused(cluster, deaf.sample);
    const before = await contentsOf(cluster, deaf.configuration);
    const user = operator(cluster);
    const opened = async () =>
      (await user.json('scan')).json.findings.filter(({ message }: any) => message.includes('made to fail open'));

    expect(await user.leavesAlone()).toMatchObject({ code: 1, stdout: expect.stringContaining('--fail-open') });
    await user.fixes(['fail-open'], 'deaf', '--fail-open');
    await admitted(cluster, deaf.sample);
    expect((await cluster.api.get(deaf.configuration)).webhooks).toMatchObject([
      { failurePolicy: 'Ignore' },
      { failurePolicy: 'Fail' },
    ]);
    await user.leavesAlone('deaf', '--fail-open');

    await cluster.setBehaviour(deaf.pods, { listening: true });
    expect(await opened()).toMatchObject([
      { rule: 'backend-unreachable', webhook: 'deaf.example.com', severity: 'warning' },
    ]);
    await user.undoes();
    expect(await contentsOf(cluster, deaf.configuration)).toEqual(before);
    expect(await opened()).toEqual([]);
  });

  it('undoes by id and in turn, under any context name, across an object that was deleted and restored', async () => {
    await leaveOrphan();
    const before = await contentsOf(cluster, orphan.configuration);
    const user = operator(cluster);
    const first = (await user.fixes(['fail-open'], 'validating/orphan', '--fail-open')).json.repairs[0].id;
    const second = (await user.fixes(['delete-orphan'], 'orphan')).json.repairs[0].id;
    expect((await user.json('undo', '--list')).json.repairs.map(({ id }: any) => id)).toEqual([second, first]);

    const renamed = join(scratchFolder(), 'kubeconfig');
    writeFileSync(renamed, readFileSync(proxy.kubeconfig, 'utf8').replaceAll('"test"', '"production"'));
    await user.undoes('--kubeconfig', renamed);
    await user.undoes(first);
    expect(await contentsOf(cluster, orphan.configuration)).toEqual(before);
  });

  it('fails only the one repair whose dry run a hanging webhook holds up', async () => {
    const api = apiServiceFixture({ name: 'lost' });
    const wall = webhookFixture({
      name: 'wall',
      behaviour: { answer: 'hang' },
      rules: [rule(['apiservices'], ['DELETE'], ['*'])],
      webhook: { timeoutSeconds: 6 },
    });
    await cluster.api.apply(api.apiService);
    await cluster.install(wall);
    const { code, json } = await operator(cluster).json('fix', 'v1.lost.example.com', '--yes', '--request-timeout=4s');
    expect(code).toBe(1);
    expect(json.repairs).toMatchObject([{ state: 'failed', why: expect.stringContaining('holding up the write') }]);
    await cluster.remove(wall.configuration, api.apiService);
  });

  it('says how to go on when it is interrupted', async () => {
    await leaveOrphan();
    const { child, done } = await spawnProduct(['fix', '--yes'], { kubeconfig: proxy.kubeconfig });
    proxy.intercept = async ({ isDryRun }) => {
      if (isDryRun) return undefined;
      child.kill('SIGINT');
      await done;
      return 'drop';
    };
    expect(await done).toMatchObject({
      code: null,
      stderr: expect.stringContaining('Run fix again to finish, or undo'),
    });
  });

  it('refuses a name that nothing has, and a user who may not delete', async () => {
    await leaveOrphan();
    expect(await operator(cluster).text('fix', 'orphans', '--yes')).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('named "orphans"; there are orphan'),
    });
    const reader = await cluster.kubeconfigForUser('reader', [
      { apiGroups: ['*'], resources: ['*'], verbs: ['get', 'list'] },
      // Only a probe shows that its path is refused.
      { apiGroups: [''], resources: ['configmaps'], verbs: ['create'] },
    ]);
    const { code, json } = await operator(cluster, reader).json('fix', '--yes');
    expect(code).toBe(1);
    expect(json.repairs).toMatchObject([{ state: 'failed', why: expect.stringContaining('cannot delete') }]);
  });
});
