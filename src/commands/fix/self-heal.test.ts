import { expect, it } from 'vitest';
import { base64, createCa, rule } from '../../../test/support/cluster/index.ts';
import { releaseOf } from '../../../test/support/releases.ts';
import { ANSWERED, failed, liveWebhook, snapshotOf } from '../../../test/support/snapshots.ts';
import { ApiError } from '../../io/kube/errors.ts';
import { faultsIn } from '../../repairs/faults.ts';
import { planRepairs } from '../../repairs/plan.ts';
import { runRules } from '../../rules/run.ts';
import { foreseeSelfHeal } from './self-heal.ts';

const SELF_HEALING = {
  tool: 'argocd',
  namespace: 'argocd',
  isSynced: true,
  policy: { automated: true, selfHeal: true },
};
const refusing = (status: number) => () => Promise.reject(new ApiError(status, 'refused'));

async function foreseen({ objects, configuration }, options, { status = 'OutOfSync', ...reads } = {}) {
  const snapshot = snapshotOf(objects, { ...options, releases: [releaseOf([configuration], SELF_HEALING)] });
  const { repairs } = planRepairs(snapshot, faultsIn(snapshot, runRules(snapshot), ['hook']), () => 'not needed');
  expect(repairs).toHaveLength(1);
  const application = {
    metadata: { name: 'hook', namespace: 'argocd' },
    status: { resources: [{ kind: configuration.kind, name: 'hook', status }] },
  };
  const client = { get: async () => application, list: async () => [application], ...reads };
  return (await foreseeSelfHeal(client, snapshot, repairs[0]))?.state;
}

it.each([
  ['1.27', 'OutOfSync', 'failed'],
  ['1.27', 'Synced', undefined],
  ['1.34', 'OutOfSync', undefined],
])('takes an exemption on %s, with its object %s, for %s', async (kubeVersion, status, state) => {
  const hook = liveWebhook({ rules: [rule(['pods'])] });
  const selector = { matchExpressions: [{ key: 'skip', operator: 'DoesNotExist' }] };
  Object.assign(hook.webhook, { objectSelector: selector, namespaceSelector: selector });
  expect(await foreseen(hook, { probe: ANSWERED, kubeVersion }, { status })).toBe(state);
});

it.each([
  ['only list', { get: refusing(403) }, 'failed'],
  ['only get', { list: refusing(403) }, 'failed'],
  ['no answer', { get: refusing(503), list: refusing(503) }, 'applied'],
])('with %s for the Application, takes a new bundle for no verified repair', async (_, reads, state) => {
  const hook = liveWebhook();
  hook.webhook.clientConfig.caBundle = base64(createCa().cert);
  const probe = failed('x509: certificate signed by unknown authority');
  expect(await foreseen(hook, { probe }, reads)).toBe(state);
});
