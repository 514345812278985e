import { expect, it } from 'vitest';
import { ANSWERED, liveWebhook, snapshotOf } from '../../../test/support/snapshots.ts';
import { calloutsOf } from '../../model/callout.ts';
import { diagnose } from '../../report/diagnose.ts';
import { Metrics } from './metrics.ts';

const OBJECT = 'kind="ValidatingWebhookConfiguration",name="hook"';
const CALLOUT = `${OBJECT},webhook="hook.example.com"`;
const each = (series: string, ...values: string[]) => values.map((value) => series.replace('*', value));

// People's alerts and dashboards name these. A release may add series, and must not rename or relabel one.
const RELEASED = [
  ...each(`gauge callout_state{${CALLOUT},state="*"}`, 'answering', 'failing', 'unknown'),
  'gauge findings{rule="fragile-backend",severity="info",active="false"}',
  'gauge unknowns',
  ...each(`gauge certificate_expiry_timestamp_seconds{${CALLOUT},certificate="*"}`, 'serving', 'ca'),
  ...each('gauge restart_survival{state="*"}', 'yes', 'no', 'unknown'),
  ...each(
    'gauge restart_backends{outcome="*"}',
    'comes-back',
    'deadlocked',
    'stuck',
    'missing',
    'cannot-start',
    'unknown',
  ),
  `gauge guard_blocked{${CALLOUT}}`,
  `gauge heal_active{${OBJECT}}`,
  `gauge heal_backing_off{${OBJECT}}`,
  'gauge last_pass_timestamp_seconds',
  'gauge last_pass_duration_seconds',
  ...each('counter heals_total{result="*"}', 'started', 'healed', 'expired', 'reverted', 'refused'),
  ...each('counter passes_total{result="*"}', 'ok', 'failed'),
];

it('keeps the names, types and labels that were released', async () => {
  const snapshot = snapshotOf(liveWebhook().objects, { probe: ANSWERED });
  const [callout] = calloutsOf(snapshot);
  const metrics = new Metrics();
  metrics.showDiagnosis(snapshot, diagnose(snapshot, {}));
  metrics.showBlockers([callout]);
  metrics.showHeals([callout.object], [callout.object]);
  metrics.countReconcile('ok', 0, 1);
  const text = await metrics.text();
  const served = [...text.matchAll(/^webhook_doctor_((\w+)\S*) /gm)].map(
    ([, series, name]) => `${text.match(`# TYPE webhook_doctor_${name} (\\w+)`)[1]} ${series}`,
  );
  expect(RELEASED.filter((series) => !served.includes(series))).toEqual([]);
});
