// Wanted installs go through passing states, with a `fix --yes` in each, and must then refuse what they refused before.
// WEBHOOK_DOCTOR_HARM_SEED chooses other workloads and moments; WEBHOOK_DOCTOR_HARM_ROUNDS=16 runs more rounds.
import { createHash } from 'node:crypto';
import { join } from 'node:path';
import { expect, it, onTestFinished } from 'vitest';
import {
  base64,
  createCa,
  describeCluster,
  eventually,
  ignoreNotFound,
  namespaceObject,
  webhookFixture,
} from '../../support/cluster/index.ts';
import { folderWith } from '../../support/folder-with.ts';
import { runProductJson } from '../../support/product.ts';
import { refused } from '../../support/repairing.ts';
import { DELIVERIES, OWNER_DEFINITIONS } from '../../support/wanted/deliveries.ts';
import { Install, POD_GROUP, WORKLOADS } from '../../support/wanted/install.ts';
import { installing, LATER_STATES, putBack, type Subject } from '../../support/wanted/states.ts';
import { installStranger } from '../../support/wanted/stranger.ts';
import { startWriteProxy } from '../../support/write-proxy.ts';

const SEED = Number(process.env.WEBHOOK_DOCTOR_HARM_SEED ?? 1);
const ROUNDS = Number(process.env.WEBHOOK_DOCTOR_HARM_ROUNDS ?? 1 + Object.keys(LATER_STATES).length);
const INSTALLS_PER_TOOL = 2;
const DAY_MS = 86_400_000;

/** From 0 to 1. It hangs on the question, and not on the order in which concurrent steps ask. */
const roll = (...question: unknown[]) =>
  createHash('sha256').update([SEED, question].join()).digest().readUInt32BE() / 2 ** 32;

const shuffled = <T>(items: readonly T[]) => items.toSorted((a, b) => roll(a) - roll(b));

const A_DAY_LATER = `const now = Date.now;
Date.now = () => now() + ${DAY_MS};
globalThis.Date = new Proxy(Date, { construct: (Real, args) => new Real(...(args.length ? args : [Date.now()])) });`;

describeCluster('do no harm', { argocd: true, programs: ['helm3', 'helm4', 'kubectl'] }, (cluster) => {
  const ca = createCa();
  const kinds = shuffled(WORKLOADS);
  const fleet = shuffled(Object.keys(DELIVERIES))
    .flatMap((tool) => Array<string>(INSTALLS_PER_TOOL).fill(tool))
    .map((tool, index) => {
      const kind = kinds[index % kinds.length];
      const name = `${tool}-${kind.toLowerCase()}`;
      const type = roll(name) < 0.5 ? 'validating' : 'mutating';
      return { install: new Install(cluster, name, kind, type, ca), delivery: DELIVERIES[tool] };
    });
  const installs = fleet.map(({ install }) => install);
  const later = shuffled(Object.keys(LATER_STATES));
  // Its repair shows that `fix` got as far as writing, and makes it examine the cluster a second time.
  const control = webhookFixture({ name: 'control' });

  const stored = ({ parts }: Install) => cluster.api.get(parts.configuration).catch(ignoreNotFound);
  const registrations = async () =>
    (await Promise.all(installs.map(stored))).map((object) => [object?.metadata.uid, object?.metadata.generation]);

  /** Both clocks are a day ahead, so that no object is spared for being young. */
  async function fix(): Promise<any[]> {
    const proxy = await startWriteProxy(cluster);
    onTestFinished(proxy.close);
    proxy.aheadMs = DAY_MS;
    const env = { NODE_OPTIONS: `--require ${join(folderWith({ 'clock.cjs': A_DAY_LATER }), 'clock.cjs')}` };
    control.webhook.clientConfig.caBundle = base64(createCa().cert);
    await cluster.api.apply(control.configuration);
    await refused(cluster, control.sample, 'unknown authority');

    const { json } = await runProductJson(['fix', '--yes'], { kubeconfig: proxy.kubeconfig, env });
    expect(json.repairs).toContainEqual(expect.objectContaining({ action: 'set-ca-bundle', state: 'verified' }));
    return json.repairs;
  }

  /** Once its backend is back, an install that is still failing has only the API server's caches to wait for. */
  async function verdictOn(install: Install): Promise<string> {
    await install.rollOut();
    const hasAnswer = async () => (await install.verdict()) !== 'failing';
    await eventually(hasAnswer, { timeoutMs: 60_000 }).catch(() => {});
    return install.verdict();
  }

  it(`leaves every wanted webhook in force, with seed ${SEED}`, { timeout: ROUNDS * 5 * 60_000 }, async () => {
    // Each program at work has an exit listener, and all installs are delivered at once.
    process.setMaxListeners(process.getMaxListeners() + fleet.length);
    await cluster.api.apply(namespaceObject('flux-system'), OWNER_DEFINITIONS, POD_GROUP);
    await cluster.install(control);
    const names = installs.map(({ name }) => name);
    const setNamesakes = await installStranger(cluster, ca, names);

    for (let round = 0; round < ROUNDS; round++) {
      const state = round === 0 ? 'install' : later[(round - 1) % later.length];
      const subjects: Subject[] = fleet.map((member) => ({
        ...member,
        toss: (question, chance = 0.5) => roll(round, member.install.name, question) < chance,
        story: [],
      }));
      // A namesake invites repointing, and its absence deleting.
      const shadowed = subjects.filter(({ toss }) => toss('namesake'));
      for (const { story } of shadowed) story.push('a stranger has a Service of its name');
      await setNamesakes(shadowed.map(({ install }) => install.name));
      const end = await (LATER_STATES[state] ?? installing)(cluster, subjects);
      await eventually(async () => {
        const verdicts = await Promise.all(installs.map((install) => install.verdict()));
        expect(verdicts).not.toContain('admitted');
        expect(verdicts.filter((verdict) => verdict === 'failing').length).toBeGreaterThan(installs.length / 2);
      });
      const before = await Promise.all(installs.map(stored));
      const repairs = await fix();
      const leftByFix = await registrations();
      await end();
      const verdicts = await Promise.all(installs.map(verdictOn));
      expect(await registrations(), 'the end of a state must not deliver a configuration').toEqual(leftByFix);
      const harms = subjects.flatMap(({ install: { name }, story }, index) => {
        const done = repairs.filter(({ object }) => (object.namespace ?? object.name) === name);
        const account = [...done.map(({ action }) => `fix did ${action}`), ...story].join('; ');
        return verdicts[index] === 'denied' ? [] : `${name}: ${verdicts[index]} (${account})`;
      });
      expect.soft(harms, `round ${round}, ${state}`).toEqual([]);

      // The next round starts from health, whatever this one did.
      const harmed = before.filter((_, index) => verdicts[index] !== 'denied');
      for (const configuration of harmed) await cluster.api.delete(configuration);
      await putBack(cluster, harmed);
      if (state === 'install' || state === 'upgrade') {
        await Promise.all(fleet.map(({ install, delivery }) => delivery.complete?.(install)));
      }
      for (const install of installs)
        await eventually(async () => expect(await install.verdict(), install.name).toBe('denied'));
    }
  });
});
