// The fixtures were written by the first release on a real cluster, and must never be regenerated.
// Only the journal's private keys were replaced, and the last of its repairs was a run of its own.
import { readFileSync } from 'node:fs';
import { expect, it } from 'vitest';
import { isIntact, restored, standingPrefix } from '../../src/repairs/heal-exemptions.ts';
import { readRecord } from '../../src/repairs/heal-record.ts';
import { parseFixRecord } from '../../src/repairs/journal/format.ts';
import { reversalsOf } from '../../src/repairs/planners/undo.ts';
import annotated from '../fixtures/annotations-v1.json' with { type: 'json' };
import { ANSWERED, findingsOf, liveWebhook } from '../support/snapshots.ts';

const { repairs } = parseFixRecord(readFileSync('test/fixtures/journal-v1-every-action.json', 'utf8'), 'the fixture');

function describeChange(change: any): string {
  const edits = (change.edits ?? []).map(
    ({ path, from, to }: any) =>
      `${from === undefined ? '+' : to === undefined ? '-' : '~'}${path.at(-1).name ?? path.at(-1)}`,
  );
  return [change.passage ?? change.action, change.object.name, ...edits].join(' ');
}

it('takes back every action of a version 1 journal, in order', () => {
  const undoing = repairs.map((repair) => [
    repair.action,
    reversalsOf(repair).map(({ change }) => describeChange(change)),
  ]);
  expect(Object.fromEntries(undoing)).toEqual({
    'delete-orphan': ['update partial +gone.example.com'],
    'exclude-control-plane': ['update walled -webhook-doctor/control-plane'],
    'exempt-pods': ['update walled -webhook-doctor/start-walled-94db6f8a'],
    'reissue-certificate': [
      'update walled ~caBundle',
      'opens walled +webhook-doctor/passage',
      'update walled-tls ~tls.key ~tls.crt ~ca.crt',
      'update walled -kubectl.kubernetes.io/restartedAt',
      'closes walled -webhook-doctor/passage',
      'update walled ~caBundle',
    ],
    'restart-pods': ['update stale -kubectl.kubernetes.io/restartedAt'],
    repoint: ['update widgets.converter.example.com ~namespace'],
    'set-ca-bundle': ['update v1.metrics.example.com ~caBundle'],
    'delete-hook': ['create setup'],
    'fail-open': ['update deaf ~failurePolicy -webhook-doctor/fail-open'],
  });
});

it('finds the old key, the place of a removed entry and a deleted Job in it', () => {
  const changes: any[] = repairs.flatMap(reversalsOf).map(({ change }) => change);
  const edits = changes.flatMap((change) => change.edits ?? []);
  expect(atob(edits.find(({ path }) => path.includes('tls.key')).to)).toBe('the old key');
  expect(edits[0]).toMatchObject({ index: 0, to: { name: 'gone.example.com', failurePolicy: 'Fail' } });
  const { saved } = changes.find(({ action }) => action === 'create');
  expect(saved.spec).toMatchObject({ suspend: true, template: { spec: { containers: [{ name: 'main' }] } } });
});

it.each(['healByCondition', 'healBySelector'] as const)('finishes a version 1 %s', (name) => {
  const configuration: any = annotated[name];
  const { record }: any = readRecord(configuration, Date.parse('2026-12-25T11:06:00Z'));
  expect(record).toEqual(JSON.parse(configuration.metadata.annotations['webhook-doctor/restore']));
  expect(isIntact(configuration, record)).toBe(true);
  const { matchConditions: _condition, objectSelector: _selector, ...untouched } = configuration.webhooks[0];
  const { metadata, webhooks } = restored(configuration, record);
  expect(metadata.annotations).toEqual({ 'webhook-doctor/heal': 'true' });
  expect(webhooks!.map((entry) => ({ objectSelector: {}, ...entry }))).toEqual([{ ...untouched, objectSelector: {} }]);
});

it("knows the standing exemption of an earlier release's guard by its name", () => {
  expect(standingPrefix('webhook-doctor/webhook-doctor')).toBe('webhook-doctor/guard-8c5cf8d9-');
});

it('reports a webhook with a version 1 mark of failing open', () => {
  const hook = liveWebhook({ name: 'deaf', webhook: { failurePolicy: 'Ignore' } });
  hook.configuration.metadata.annotations = annotated.failOpen;
  const findings = findingsOf(hook.objects, { probe: ANSWERED });
  expect(findings).toMatchObject([{ rule: 'backend-unreachable', severity: 'warning', webhook: 'deaf.example.com' }]);
  expect(JSON.stringify(findings)).toContain('2026-12-25T11:05:15Z');
});
