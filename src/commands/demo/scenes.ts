// `npm run record-demo` makes the recordings, on the test cluster and from the charts in examples/.
import { UserError } from '../../model/errors.ts';
import type { Report } from '../../model/report.ts';
import { Snapshot, type SnapshotData } from '../../model/snapshot.ts';
import { diagnose } from '../../report/diagnose.ts';
import { mergeReports } from '../scan/fleet.ts';
import blockedPort from './recordings/blocked-port.json' with { type: 'json' };
import blockedUninstall from './recordings/blocked-uninstall.json' with { type: 'json' };
import healthy from './recordings/healthy.json' with { type: 'json' };
import leftoverWebhook from './recordings/leftover-webhook.json' with { type: 'json' };
import oldImage from './recordings/old-image.json' with { type: 'json' };
import restartDeadlock from './recordings/restart-deadlock.json' with { type: 'json' };
import staleSettings from './recordings/stale-settings.json' with { type: 'json' };

export interface Scene {
  name: string;
  story: string;
  recording: unknown;
}

export const SCENES: readonly Scene[] = [
  {
    name: 'leftover-webhook',
    story:
      'Argo CD upgraded a chart and reports Synced. The pods are healthy, yet no CronJob can be written: "the server rejected our request for an unknown reason".',
    recording: leftoverWebhook,
  },
  {
    name: 'old-image',
    story:
      'After an upgrade, a controller keeps logging "error retrieving webhook". Changing its image tag made no difference.',
    recording: oldImage,
  },
  {
    name: 'restart-deadlock',
    story: 'The cluster was stopped for the night. In the morning, no pod starts.',
    recording: restartDeadlock,
  },
  {
    name: 'stale-settings',
    story: '"helm upgrade" changed which objects a webhook skips, and succeeded. The webhook behaves as before.',
    recording: staleSettings,
  },
  {
    name: 'blocked-uninstall',
    story: '"helm uninstall" failed once. Now every retry stops at "already exists".',
    recording: blockedUninstall,
  },
  {
    name: 'blocked-port',
    story:
      'A fresh install has ready pods, but each call ends in "proxy error ... code 502". The certificate gets the blame.',
    recording: blockedPort,
  },
  {
    name: 'healthy',
    story: 'Three of these charts, corrected, side by side.',
    recording: healthy,
  },
];

export const SCENE_NAMES: string = SCENES.map(({ name }) => name).join(', ');

/** What `scan` says about the scene. Nothing of it is recorded but the cluster's state. */
export function scanScene({ name, recording }: Scene): Report {
  return { command: 'scan', subject: name, ...diagnose(new Snapshot(recording as SnapshotData)) };
}

export function scenesNamed(name: string | undefined): Scene[] {
  const scenes = SCENES.filter((scene) => scene.name === (name ?? scene.name));
  if (scenes.length === 0) throw new UserError(`there is no scene "${name}"; choose from ${SCENE_NAMES}`);
  return scenes;
}

/** The report on one scene, or on all of them as a fleet. */
export function demo(name?: string): Report {
  const outcomes = scenesNamed(name).map((scene) => ({ cluster: scene.name, report: scanScene(scene) }));
  return name && outcomes[0] ? outcomes[0].report : mergeReports(outcomes);
}
