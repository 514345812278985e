import { describe, expect, it } from 'vitest';
import { webhookFixture } from '../../../test/support/cluster/fixtures.ts';
import { annotate, manifestsOf } from '../../../test/support/releases.ts';
import { plan } from './plan.ts';
import { startFromFiles } from './start.ts';

describe.each(['secret', 'configuration'])('an upgrade that leaves the %s as it was installed', (kept) => {
  const upgrade = (usesLookup: boolean, isRandom = true) => {
    const [installed = [], manifests = [], second] = [1, 2, 3].map(() => {
      const fixture = webhookFixture({ name: 'hook' });
      annotate(fixture[kept], { 'helm.sh/hook': 'pre-install' });
      return manifestsOf(fixture.objects, { usesLookup });
    });
    const surroundings = { kubeVersion: '1.34', capturedAt: new Date().toISOString() };
    const start = startFromFiles('helm3', { manifests: installed }, false, surroundings);
    const { findings, unknown } = plan(start, { manifests, second: isRandom ? second : manifests });
    return { errors: findings.filter(({ severity }) => severity === 'error').map(({ rule }) => rule), unknown };
  };

  it('has one cause', () => {
    expect(upgrade(false).errors).toEqual(['unstable-certificate']);
    expect(upgrade(false, false).errors).toEqual(['certificate-mismatch']);
  });

  it('is unknown where lookup may keep the certificate', () => {
    expect(upgrade(true)).toMatchObject({ errors: [], unknown: [{ why: expect.stringContaining('lookup') }] });
  });
});
