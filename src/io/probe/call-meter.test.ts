import { expect, it } from 'vitest';
import { ApiError } from '../kube/errors.ts';
import { CallMeter } from './call-meter.ts';

const hook = { type: 'mutating', name: 'a.example.com' } as const;

function page(startedAt: number, { allowed = 0, denied = 0, ignored = 0 }) {
  const series = (name: string, labels: string, value: number) =>
    `apiserver_admission_webhook_${name}{${labels}name="a.example.com",type="admit"} ${value}`;
  const calls = allowed + denied + ignored;
  return [
    series('request_total', 'code="200",rejected="false",', allowed),
    series('request_total', 'code="403",rejected="true",', denied),
    series('request_total', 'code="404",rejected="false",', ignored),
    series('rejection_count', 'error_type="no_error",', denied),
    series('fail_open_count', '', ignored),
    series('admission_duration_seconds_count', '', calls),
    series('admission_duration_seconds_sum', '', calls / 2),
    `process_start_time_seconds ${startedAt}`,
  ].join('\n');
}

async function readings(...pages: string[]) {
  const meter = new CallMeter({ text: async () => pages.shift()! });
  const results = [];
  while (pages.length > 0) results.push((await meter.read())?.(hook));
  return results;
}

it('counts what happened between two readings, a denial as an answer', async () => {
  const [first, second] = await readings(
    page(1, { allowed: 5, ignored: 9 }),
    page(1, { allowed: 6, denied: 2, ignored: 10 }),
  );
  expect(first).toBeUndefined();
  expect(second).toEqual({ answered: 3, failed: 1, seconds: 0.5, status: 404 });
});

it("never takes another replica's old failures for new ones", async () => {
  const other = page(2, { allowed: 50, ignored: 40 });
  const [, second] = await readings(page(1, {}), other, page(1, { allowed: 1 }));
  expect(second).toMatchObject({ answered: 1, failed: 0 });
});

it('starts again from a replica that it had not seen', async () => {
  const other = page(2, { ignored: 40 });
  const results = await readings(page(1, {}), other, other, other, page(2, { ignored: 41 }));
  expect(results).toEqual([undefined, undefined, expect.objectContaining({ answered: 0, failed: 1 })]);
});

it('gives nothing when a counter falls', async () => {
  const [high, low] = [page(1, { allowed: 9 }), page(1, { allowed: 1, ignored: 3 })];
  expect(await readings(high, low, low, low)).toEqual([undefined, undefined]);
});

it('asks only once when it may not read', async () => {
  let asked = 0;
  const meter = new CallMeter({ text: () => Promise.reject(new ApiError(403, String(asked++))) });
  await meter.read();
  await meter.read();
  expect([asked, meter.unavailable]).toEqual([1, 'no permission to get /metrics']);
});
