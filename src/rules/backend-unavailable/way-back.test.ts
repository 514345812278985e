import { describe, expect, it } from 'vitest';
import { rule } from '../../../test/support/cluster/fixtures.ts';
import { findingsOf, liveWebhook, without } from '../../../test/support/snapshots.ts';

function commandsFor(rules: object[], webhook = {}) {
  const { objects, workload } = liveWebhook({ rules, webhook });
  workload.spec.replicas = 0;
  const { remedy } = findingsOf(without(objects, 'Pod', 'EndpointSlice')).find(
    (found) => found.rule === 'backend-unavailable',
  );
  return remedy.match(/(?<=^\$ ).*/gm);
}

const SCALE = 'kubectl scale deployment/hook -n hook --replicas=1';

describe('the remedy for a backend that is scaled to zero', () => {
  it.each(['*/*', 'deployments', 'deployments/scale', 'replicasets'])(
    'first gets past its webhook on %s',
    (resource) => {
      expect(commandsFor([rule([resource], ['*'], ['*'])])).toEqual([
        'webhook-doctor fix hook.example.com --fail-open',
        SCALE,
      ]);
    },
  );

  it('needs only an exemption where only its pods are blocked', () => {
    expect(commandsFor([rule(['pods'])])).toEqual(['webhook-doctor fix hook.example.com', SCALE]);
  });

  it.each([{ failurePolicy: 'Ignore' }, { namespaceSelector: { matchLabels: { checked: 'yes' } } }])(
    'is the plain one where nothing is in its way: %j',
    (webhook) => expect(commandsFor([rule(['*/*'], ['*'], ['*'])], webhook)).toEqual([SCALE]),
  );
});
