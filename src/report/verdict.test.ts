import { describe, expect, it } from 'vitest';
import { ANSWERED, failed, liveWebhook, snapshotOf } from '../../test/support/snapshots.ts';
import { mergeReports } from '../commands/scan/fleet.ts';
import { againstBaseline } from './baseline.ts';
import { diagnose } from './diagnose.ts';
import { verdictOf } from './verdict.ts';

const { objects } = liveWebhook();
const scan = (subject, probe, options = {}) => ({
  command: 'scan',
  subject,
  ...diagnose(snapshotOf(objects, { probe }), options),
});
const proven = scan('a', ANSWERED);
const unproven = scan('b', { state: 'unknown', detail: 'forbidden' });

describe('the verdict', () => {
  it('gives the all-clear when everything was proven', () => {
    expect(verdictOf(proven)).toEqual({ level: 'clean', text: 'a: No fault found.' });
  });

  it('says how much was proven when something is unknown', () => {
    expect(verdictOf(unproven)).toEqual({
      level: 'unknown',
      text: 'b: 0 of 1 webhook or API proven to answer, 1 unknown.',
    });
    const lint = { command: 'lint', findings: [], unknown: unproven.unknown };
    expect(verdictOf(lint).text).toBe('Checked only in part, 1 unknown.');
  });

  it('gives no all-clear for an unknown in the baseline, or a failure that is silenced', () => {
    expect(verdictOf(againstBaseline(unproven, unproven)).text).toMatch(/^b: 0 of 1 .*nothing new since the baseline/);
    const refused = failed('the server could not find the requested resource');
    expect(verdictOf(scan('c', refused, { ignore: [{ rule: 'path-not-served' }] })).text).toMatch(/^c: 0 of 1 /);
  });

  it.each([[{ cluster: 'b', report: unproven }], [{ cluster: 'b', why: 'no answer' }]])(
    'gives none in any line of a fleet that has an unknown',
    (other) => {
      const fleet = mergeReports([{ cluster: 'a', report: proven }, other]);
      expect([verdictOf(fleet).text, ...fleet.summary].join()).not.toMatch(/no fault/i);
      expect(fleet.summary[0]).toMatch(/^a: 1 of 1 /);
    },
  );
});
