import fc from 'fast-check';
import { beforeAll, expect, it } from 'vitest';
import { matchWebhook } from '../../src/analysis/admission/match.ts';
import { webhooksOf } from '../../src/model/callout.ts';
import { describeCluster, podObject, rule } from '../support/cluster/index.ts';
import { compare, prepareWrites, register, send, type Write } from '../support/matching/differential.ts';
import { EXPRESSIONS } from '../support/matching/expressions.ts';
import { webhook } from '../support/matching/world.ts';
import { runProductJson } from '../support/product.ts';

const seed = Number(process.env.MATCHING_SEED ?? 1);
const EVERYTHING = [rule(['*/*'], ['*'], ['*'])];
const conditions = (...expressions: string[]) => expressions.map((expression, i) => ({ name: `c${i}`, expression }));
// Keeps the controllers' own writes away from the webhooks.
const ONLY_ALICE = 'request.userInfo.username == "alice"';

for (const version of ['1.34', '1.24'] as const) {
  describeCluster(`matching on ${version}`, { version }, (cluster) => {
    let writes: Write[];
    let server: { url: string; caBundle: string };

    beforeAll(async () => {
      writes = await prepareWrites(cluster, seed);
      server = await cluster.startServer();
    });

    it('agrees with the API server on random webhooks', async () => {
      const snapshot = await register(cluster, server, fc.sample(webhook, { seed, numRuns: 100 }));
      const tally = await compare(cluster, snapshot, writes);
      expect(tally.disagreements).toEqual([]);
      expect(tally.pairs).toBeGreaterThan(5000);
      expect(tally.called).toBeGreaterThan(300);
      expect(tally.unknown / tally.pairs).toBeLessThan(0.01);
    });

    it('traces against the stored object, and says what it may not read', async () => {
      const stored = podObject('traced', 'red', { tier: 'web' });
      await cluster.api.create(stored);
      const rules = [rule(['pods'], ['UPDATE'])];
      await register(cluster, server, [
        { rules, objectSelector: { matchLabels: { tier: 'web' } } },
        { rules, namespaceSelector: { matchLabels: { env: 'dev' } } },
        { rules, namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': 'red' } } },
        { rules, matchConditions: conditions('request.userInfo.username == "nobody"') },
      ]);
      const trace = async (kubeconfig: string) => {
        const input = JSON.stringify(podObject('traced', 'red'));
        const { json } = await runProductJson(['trace', '-f', '-', '--operation', 'UPDATE'], { kubeconfig, input });
        return json.calls
          .filter((call: any) => /^w\d/.test(call.webhook))
          .map((call: any) => `${call.webhook.slice(0, 2)} ${call.verdict}`);
      };
      const mutating = version === '1.24' ? 'w3 called' : 'w3 skipped';
      expect(await trace(cluster.kubeconfig)).toEqual([mutating, 'w0 called', 'w1 skipped', 'w2 called']);
      const reader = await cluster.kubeconfigForUser('reader', [
        { apiGroups: ['admissionregistration.k8s.io'], resources: ['*'], verbs: ['list'] },
      ]);
      expect(await trace(reader)).toEqual([mutating, 'w0 unknown', 'w1 unknown', 'w2 called']);
    });

    if (version === '1.24') return;

    it('agrees on whether each condition is true, false or an error', async () => {
      // Under Ignore an error looks like false. Only after an error is the negation skipped too.
      const webhooks = EXPRESSIONS.flatMap((expression) => [expression, `!(${expression})`]).map(
        (expression, index) => ({
          rules: index % 8 < 2 ? [{ ...EVERYTHING[0], apiVersions: ['v1'] }] : EVERYTHING,
          matchConditions: conditions(ONLY_ALICE, expression),
        }),
      );
      const tally = await compare(cluster, await register(cluster, server, webhooks), writes);
      expect(tally.disagreements).toEqual([]);
      expect(tally.called).toBeGreaterThan(1500);
      expect(tally.unknown / tally.pairs).toBeLessThan(0.08);
    });

    it('agrees on which requests an erring condition rejects under Fail', async () => {
      const matchConditions = conditions(ONLY_ALICE, 'request.namespace != "red"', 'object.metadata.name != "new"');
      const snapshot = await register(cluster, server, [{ rules: EVERYTHING, failurePolicy: 'Fail', matchConditions }]);
      const strict = webhooksOf(snapshot).find(({ failsClosed }) => failsClosed)!;
      const verdicts = new Set();
      for (const write of writes) {
        const { request, response } = await send(cluster, snapshot, write);
        const { verdict } = matchWebhook(strict.webhook, request, snapshot);
        expect(verdict === 'rejected', JSON.stringify(write)).toBe(/resulted in error/.test(response.body.message));
        verdicts.add(verdict);
      }
      expect(verdicts).toEqual(new Set(['called', 'skipped', 'rejected']));
    });
  });
}
