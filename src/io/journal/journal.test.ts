import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { hostname } from 'node:os';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { scratchFolder } from '../../../test/support/cluster/scratch.ts';
import { parseFixRecord } from '../../repairs/journal/format.ts';
import { reversalsOf } from '../../repairs/planners/undo.ts';
import { isRunning, Journal, journalRoot } from './journal.ts';

const VERSION_1 = readFileSync('test/fixtures/journal-v1.json', 'utf8');
const undoing = (repair) =>
  reversalsOf(repair).map(({ change }) =>
    change ? `${change.action} ${change.passage ?? change.object.name}` : 'tidy',
  );

it('opens a journal of format version 1', () => {
  expect(parseFixRecord(VERSION_1, 'file').repairs.map(undoing)).toEqual([['create orphan'], ['update policy']]);
});

it('takes back only what was begun, and closes a temporary exemption that may be open', () => {
  const [, repair] = parseFixRecord(VERSION_1, 'file').repairs;
  const after = (...states) =>
    undoing({ ...repair, steps: repair.steps.map((step, index) => ({ ...step, state: states[index] })) });
  expect(after()).toEqual([]);
  expect(after('started')).toEqual(['update policy']);
  expect(after('done', 'done', 'started')).toEqual(['tidy', 'update closes', 'update policy']);
});

it.each([
  ['{"version": 1, "key": "hunter2', 'is not JSON'],
  ['{"version": 3}', 'needs a newer webhook-doctor'],
  ['[]', 'version is missing'],
  [VERSION_1.replace('"saved"', '"hunter2"'), 'repairs.0.steps.0.saved is missing'],
])('names what is wrong with a file, and quotes none of it (%#)', (text, words) => {
  expect(() => parseFixRecord(text, 'file')).toThrow(words);
  expect(() => parseFixRecord(text, 'file')).not.toThrow('hunter2');
});

it('keeps the newest first, past a draft that a kill left, and inside its own folder', () => {
  const root = scratchFolder();
  const journal = new Journal(root, { id: '../up', name: 'test' });
  const [older, newer] = ['2026-01-02T03:04:05.006Z', '2026-01-02T03:04:05.007Z'].map((time) =>
    journal.begin(new Date(time)),
  );
  journal.finish(older);
  writeFileSync(join(root, '___up', `${newer.id}.json.draft`), '{');
  expect(journal.ids()).toEqual(['20260102-030405-006']);
  journal.finish(newer);
  expect(journal.readable()).toEqual([newer, older]);
  expect(readdirSync(root)).toEqual(['___up']);
});

it('tells a run that is going on from one that was killed', () => {
  const running = { host: hostname(), pid: process.ppid, seenAt: new Date().toISOString() };
  expect(isRunning({ running })).toBe(true);
  for (const other of [{ host: 'elsewhere' }, { pid: 2 ** 30 }, { seenAt: '2020-01-01T00:00:00Z' }]) {
    expect(isRunning({ running: { ...running, ...other } })).toBe(false);
  }
});

it('takes XDG_STATE_HOME only if it is absolute', () => {
  expect(journalRoot({ XDG_STATE_HOME: '/state' })).toBe('/state/webhook-doctor/journal');
  expect(journalRoot({ XDG_STATE_HOME: 'state' })).toMatch(/\/\.local\/state\/webhook-doctor\/journal$/);
});
