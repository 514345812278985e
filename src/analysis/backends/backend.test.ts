import { expect, it } from 'vitest';
import { liveWebhook, snapshotOf } from '../../../test/support/snapshots.ts';
import { calloutsOf } from '../../model/callout.ts';
import { backendOf, hasWorkingEndpoint, readyEndpoints } from './backend.ts';

const ADDRESSES = { IPv4: '10.244.0.2', IPv6: 'fd00::2' };

it.each([[['IPv4', 'IPv6']], [['IPv6', 'IPv4']], [['IPv6']]])(
  'counts a dual-stack pod once behind a Service of %j',
  (ipFamilies) => {
    const { objects, service, pod, slice } = liveWebhook();
    service.spec.ipFamilies = ipFamilies;
    pod.status.podIPs = Object.values(ADDRESSES).map((ip) => ({ ip }));
    const slices = ipFamilies.map((addressType) => ({
      ...slice,
      metadata: { ...slice.metadata, name: addressType },
      addressType,
      endpoints: [{ ...slice.endpoints[0], addresses: [ADDRESSES[addressType]] }],
    }));
    const snapshot = snapshotOf([...objects.filter((object) => object !== slice), ...slices]);
    const backend = backendOf(snapshot, calloutsOf(snapshot)[0]);
    expect(readyEndpoints(backend)).toMatchObject([{ address: ADDRESSES[ipFamilies[0]] }]);
    expect(hasWorkingEndpoint(backend)).toBe(true);
  },
);
