import { describe, expect, it } from 'vitest';
import { ANSWERED, findingsOf, liveWebhook, without } from '../../../test/support/snapshots.ts';

describe('an answer over an old connection', () => {
  it.each<[string, string, (hook: any) => any[]]>([
    ['is gone', 'backend-unavailable', ({ objects }) => without(objects, 'Service', 'EndpointSlice')],
    [
      'selects nothing',
      'backend-unavailable',
      ({ objects, service }) => {
        service.spec.selector = { app: 'typo' };
        return without(objects, 'EndpointSlice');
      },
    ],
    [
      'has lost the port',
      'port-mismatch',
      ({ objects, service }) => {
        service.spec.ports[0].port = 9443;
        return objects;
      },
    ],
  ])('does not hide a Service that %s', (_, rule, stage) => {
    const found = findingsOf(stage(liveWebhook()), { probe: ANSWERED });
    expect(found).toMatchObject([{ rule, severity: 'warning', active: false }]);
    expect(found[0].evidence.at(-1)).toContain('it still answers');
  });

  it('is not assumed where the endpoints were only read a moment too early', () => {
    expect(findingsOf(without(liveWebhook().objects, 'Pod', 'EndpointSlice'), { probe: ANSWERED })).toEqual([]);
  });
});
