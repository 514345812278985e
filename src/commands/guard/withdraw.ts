import { isDeepStrictEqual } from 'node:util';
import type { KubeClient } from '../../io/kube/client.ts';
import { releaseFields } from '../../io/write/field-owners.ts';
import { readObject } from '../../io/write/write.ts';
import { CONFIGURATION_KINDS } from '../../model/callout.ts';
import { messageOf, UserError } from '../../model/errors.ts';
import type { WebhookConfiguration } from '../../model/kinds.ts';
import { formatObject, keyOf, type ObjectRef, refOf } from '../../model/objects.ts';
import { templateOf } from '../../model/workloads.ts';
import { restored, standingPrefix, withoutConditions } from '../../repairs/heal-exemptions.ts';
import { type HealRecord, readRecord } from '../../repairs/heal-record.ts';
import { mayTidy, updateConfiguration } from './configurations.ts';
import type { Entry, Log } from './log.ts';
import { guardName } from './standing.ts';

type Change = (configuration: WebhookConfiguration) => WebhookConfiguration;

const ATTEMPTS = 10;

async function changeOne(client: KubeClient, first: WebhookConfiguration, change: Change): Promise<boolean> {
  let live: WebhookConfiguration | undefined = first;
  for (let attempt = 0; live && !isDeepStrictEqual(change(live), live); attempt++) {
    if (attempt >= ATTEMPTS) throw new UserError(`${formatObject(first)} keeps changing; try again`);
    const isWritten = await updateConfiguration(client, live, change(live));
    live = await readObject(client, refOf(first));
    if (!isWritten) continue;
    // No later reconcile would remove a field manager that is left.
    if (live) await releaseFields(client, live);
    return true;
  }
  return false;
}

async function changeAll(client: KubeClient, change: Change, log: Log, done: Omit<Entry, 'level'>): Promise<void> {
  const lists = await Promise.all(CONFIGURATION_KINDS.map((kind) => client.list(kind)));
  const changes = lists
    .flat()
    .filter(mayTidy)
    .map(async (one) => {
      if (await changeOne(client, one, change)) log({ level: 'info', ...done, fields: { object: formatObject(one) } });
    });
  // One refusal must not keep the others from being put right.
  for (const result of await Promise.allSettled(changes)) if (result.status === 'rejected') throw result.reason;
}

function endingHeal(
  { clock }: KubeClient,
  configuration: WebhookConfiguration,
  isOurs: (record: HealRecord) => boolean,
): WebhookConfiguration {
  const reading = readRecord(configuration, clock.now());
  return reading.state === 'valid' && isOurs(reading.record) ? restored(configuration, reading.record) : configuration;
}

/** Ends the heals under way on these configurations, for a guard that stops and has no successor. */
export function abandonHeals(client: KubeClient, keys: ReadonlySet<string>, log: Log): Promise<void> {
  const change: Change = (one) => endingHeal(client, one, ({ guard }) => guard === undefined && keys.has(keyOf(one)));
  const message = 'Restored before the backend was back, since the guard is stopping.';
  return changeAll(client, change, log, { event: 'heal-abandoned', message });
}

function withdraw(client: KubeClient, guard: string, log: Log): Promise<void> {
  const change: Change = (one) =>
    endingHeal(client, withoutConditions(one, standingPrefix(guard)), (record) => record.guard === guard);
  const message = `Removed what the guard ${guard} had added.`;
  return changeAll(client, change, log, { event: 'standing-exemption-removed', message });
}

/** Removes all that a guard has added, unless it is still there to need it. */
export async function removeExemptions(
  client: KubeClient,
  workload: { namespace: string; name: string },
  log: Log,
): Promise<void> {
  const guard = guardName(workload);
  const deployment = await client.get('Deployment', workload.name, workload.namespace);
  const containers =
    (deployment && !deployment.metadata.deletionTimestamp && templateOf(deployment).spec?.containers) || [];
  if (containers.some(({ args }) => args?.some((arg) => /^--heal(-only)?(=|$)/.test(arg)))) {
    const message = `Deployment ${guard} still runs with --heal, and keeps its exemption. Delete it first.`;
    return log({ level: 'info', event: 'standing-exemption-kept', message });
  }
  return withdraw(client, guard, log);
}

/** For a pod that stops. It has a successor, which needs the exemption, unless its workload is being deleted. */
export async function withdrawIfDeleted(client: KubeClient, workload: ObjectRef, log: Log): Promise<void> {
  const guard = guardName(workload);
  try {
    const live = await readObject(client, workload);
    if (!live || live.metadata.deletionTimestamp) await withdraw(client, guard, log);
  } catch (error) {
    const command = `"guard --remove-exemption ${guard}"`;
    const message = `If the guard is being uninstalled without Helm's hooks, run ${command}. It could not do so itself: ${messageOf(error)}`;
    log({ level: 'warning', event: 'standing-exemption-kept', message });
  }
}
