import { describe, expect, it } from 'vitest';
import { conversionFixture } from '../../../test/support/cluster/fixtures.ts';
import { inCrds, planned, verdicts } from '../../../test/support/delivering.ts';
import { releaseOf } from '../../../test/support/releases.ts';
import { ANSWERED, failed, findingsOf, liveWebhook } from '../../../test/support/snapshots.ts';
import { shippedAs } from '../../analysis/delivery/definitions.ts';

const { crd, backend, service, sample } = conversionFixture({ name: 'hook' });

function edited(edit: (spec: any) => unknown): any {
  const copy = structuredClone(crd);
  edit(copy.spec);
  return copy;
}

const calling = (target: object) =>
  edited((spec) => Object.assign(spec.conversion.webhook.clientConfig.service, target));

describe('plan', () => {
  const upgrade = (next: object, rest: object[] = backend) =>
    planned('helm3', [inCrds(crd), ...backend], [inCrds(next), ...rest]);

  it.each([
    (spec) => Object.assign(spec, { preserveUnknownFields: false }),
    (spec) => Object.assign(spec.names, { listKind: 'WidgetList' }),
    (spec) => Object.assign(spec.versions[0], { deprecated: false, additionalPrinterColumns: [] }),
    (spec) => Object.assign(spec.versions[0].schema.openAPIV3Schema, { nullable: false }),
    (spec) => delete spec.conversion.webhook.clientConfig.service.port,
  ])('passes over a default: %s', (edit) => {
    const { findings, changes } = upgrade(edited(edit));
    expect(findings).toEqual([]);
    expect(JSON.stringify(changes)).not.toContain('will not arrive');
  });

  it.each([
    (spec) => Object.assign(spec.versions[0], { subresources: { status: {} } }),
    (spec) => Object.assign(spec.versions[1], { served: false }),
    (spec) => Object.assign(spec.versions[0].schema.openAPIV3Schema, { default: { nullable: false } }),
  ])('minds a change that only looks empty: %s', (edit) => {
    expect(verdicts(upgrade(edited(edit)))).toEqual(['warning version-skew']);
  });

  it('is an error where the upgrade needs a version that only the new CRD serves', () => {
    const next = edited((spec) => spec.versions.push({ ...spec.versions[1], name: 'v3' }));
    expect(verdicts(upgrade(next, [...backend, sample]))).toEqual(['warning version-skew']);
    expect(verdicts(upgrade(next, [...backend, { ...sample, apiVersion: 'hook.example.com/v3' }]))).toEqual([
      'error version-skew',
    ]);
  });

  it('is the one cause where the Service of the converter is renamed', () => {
    const renamed = backend.map((part) =>
      part === service ? { ...part, metadata: { ...part.metadata, name: 'new' } } : part,
    );
    expect(verdicts(upgrade(calling({ name: 'new' }), renamed))).toEqual(['error version-skew']);
  });
});

describe('scan', () => {
  const { backend: running, pod, slice } = liveWebhook();
  const causes = (live: object, probe, shipped = crd) =>
    findingsOf([...running, pod, slice, live], {
      probe,
      releases: [releaseOf(running, { unapplied: [shippedAs(shipped)] })],
    })
      .filter(({ severity }) => severity === 'error')
      .map(({ rule }) => rule);
  const failing = (words: string) => failed(`conversion webhook for hook.example.com/v2, Kind=Widget failed: ${words}`);
  const NO_PATH = failing('the server could not find the requested resource');

  it('blames the old CRD for a Service or a path that the chart has given up', () => {
    expect(causes(calling({ name: 'old' }), failing('service "old" not found'))).toEqual(['version-skew']);
    expect(causes(calling({ path: '/old' }), NO_PATH)).toEqual(['version-skew']);
  });

  it('does not where the difference is not what fails', () => {
    expect(causes(calling({ path: '/old' }), ANSWERED)).toEqual([]);
    expect(
      causes(
        crd,
        NO_PATH,
        edited((spec) => spec.versions.push({ name: 'v3' })),
      ),
    ).toEqual(['path-not-served']);
    expect(
      causes(calling({ name: 'old' }), failing('service "old" not found'), calling({ name: 'other' })),
    ).not.toContain('version-skew');
  });
});
