import { readFileSync } from 'node:fs';
import { expect, it } from 'vitest';
import { parseFixRecord } from '../../repairs/journal/format.ts';
import { decisiveWrite, isSameWrite, newDoubts } from './evidence.ts';

const { repairs } = parseFixRecord(readFileSync('test/fixtures/journal-v1-every-action.json', 'utf8'), 'the fixture');
const stepsOf = (wanted): any[] => repairs.find(({ action }) => action === wanted)!.steps;

it('reads the evidence again before every write that destroys something', () => {
  const checked = repairs.map((repair) => [
    repair.action,
    repair.steps.flatMap((step) => decisiveWrite(repair, step)?.object.kind ?? []).join(),
  ]);
  expect(Object.fromEntries(checked)).toEqual({
    'delete-orphan': 'ValidatingWebhookConfiguration',
    'delete-hook': 'Job',
    repoint: 'CustomResourceDefinition',
    'set-ca-bundle': 'APIService',
    'reissue-certificate': 'Secret,Secret',
    'restart-pods': 'Deployment',
    'exclude-control-plane': '',
    'exempt-pods': '',
    'fail-open': '',
  });
});

it('takes another target or object for another write, but not another key or time', () => {
  const elsewhere = (step) => ({ ...step, edits: step.edits.map((edit) => ({ ...edit, to: 'other' })) });
  const [[redirect], [restart], [deletion]] = ['repoint', 'restart-pods', 'delete-hook'].map(stepsOf) as any;
  const renewal = stepsOf('reissue-certificate').find(({ object }) => object.kind === 'Secret');
  expect([redirect, restart, renewal].map((step) => isSameWrite(step, elsewhere(step)))).toEqual([false, true, true]);
  for (const step of [redirect, restart, renewal, deletion]) {
    expect(isSameWrite(step, step)).toBe(true);
    expect(isSameWrite(step, { ...step, object: { ...step.object, name: 'other' } })).toBe(false);
  }
});

it('stops a deletion at a doubt that was not shown, but not at one that has gone', () => {
  const noting = (...notes) => ({ ...repairs[0]!, notes });
  expect(newDoubts(noting('a'), noting('a', 'b'))).toEqual(['b']);
  expect(newDoubts(noting('a', 'b'), noting('a'))).toEqual([]);
});
