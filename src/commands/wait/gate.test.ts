import { expect, it } from 'vitest';
import { webhookFixture } from '../../../test/support/cluster/fixtures.ts';
import { ApiError, ConnectionError } from '../../io/kube/errors.ts';
import { calloutsIn } from '../../model/callout.ts';
import { awaitAnswers, type Round } from './gate.ts';

const [one, two] = ['one', 'two'].flatMap((name) => calloutsIn(webhookFixture({ name }).configuration));
const round = (probe: object, callouts = [one]) =>
  ({
    callouts,
    missing: [],
    probes: Object.fromEntries(callouts.map(({ id }) => [id, { detail: 'x', ...probe }])),
  }) as unknown as Round;
const good = round({ state: 'answering' });
const bad = round({ state: 'failing' });
const down = new ConnectionError('unreachable', 'down');

/** The last step repeats. */
async function run(steps: (Round | Error)[], timeoutMs = 60_000) {
  let time = 0;
  let rounds = 0;
  const result = await awaitAnswers({
    timeoutMs,
    now: () => time,
    sleep: async (milliseconds) => void (time += milliseconds),
    onWaiting: () => {},
    round: async () => {
      const step = steps[Math.min(rounds++, steps.length - 1)];
      if (step instanceof Error) throw step;
      return step;
    },
  });
  return { ...result, passed: result.holdups.length === 0, rounds, time };
}

it('needs three answers in a row', async () => {
  expect(await run([good, good, bad, good, down, good])).toMatchObject({ passed: true, rounds: 8 });
});

it('counts again when the selection grows', async () => {
  expect(await run([good, good, round({ state: 'answering' }, [one, two])])).toMatchObject({ passed: true, rounds: 6 });
});

it.each([
  ['unknown', round({ state: 'unknown' })],
  ['intermittent', round({ state: 'answering', intermittent: true })],
  ['empty', round({}, [])],
  ['incomplete', { ...good, missing: [{ what: 'two', why: 'absent' }] }],
])('never passes what is %s, and gives up on time', async (_, step) => {
  expect(await run([step])).toMatchObject({ passed: false, time: 60_000 });
});

it('lets a run of answers finish after the time is up', async () => {
  expect(await run([good], 0)).toMatchObject({ passed: true, rounds: 3 });
  expect(await run([bad, good], 0)).toMatchObject({ passed: false, rounds: 1 });
});

it('rides out refusals once it has seen the cluster, and an outage at any time', async () => {
  const forbidden = new ApiError(403, 'forbidden');
  expect(await run([...Array(9).fill(down), bad, ...Array(9).fill(forbidden), good])).toMatchObject({ passed: true });
  expect(await run([bad, down])).toMatchObject({ passed: false, isStale: true });
  await expect(run([...Array(9).fill(forbidden), good])).rejects.toThrow('forbidden');
  await expect(run([down])).rejects.toThrow('down');
});
