import { isDeepStrictEqual } from 'node:util';
import { type Exemption, exemptionsForWorkload } from '../../analysis/restart/exemption.ts';
import type { KubeClient } from '../../io/kube/client.ts';
import { calloutsIn, isAdmission } from '../../model/callout.ts';
import type { WebhookConfiguration, Workload } from '../../model/kinds.ts';
import { formatRef, keyOf, type ObjectRef } from '../../model/objects.ts';
import { formatSpan } from '../../model/phrases.ts';
import type { Snapshot } from '../../model/snapshot.ts';
import { named, open, standingPrefix, withoutConditions } from '../../repairs/heal-exemptions.ts';
import { strategicPatch } from '../../repairs/strategic-patch.ts';
import { BackOff } from './back-off.ts';
import {
  byLastWriter,
  configurationsOf,
  isLastingFailure,
  isOptedIn,
  mayTidy,
  updateConfiguration,
} from './configurations.ts';
import type { Entry, Log } from './log.ts';
import type { Blocker } from './own-workload.ts';

// The first write, and a sync or two in close succession.
const FREE_WRITES = 3;

export function guardName({ namespace, name }: Pick<ObjectRef, 'namespace' | 'name'>): string {
  return `${namespace}/${name}`;
}

export function describeBlocker({ callout, exemption, proxy }: Blocker): Entry {
  const common = { level: 'warning', event: 'guard-blocked', about: callout.source } as const;
  const lead = `After a restart the guard itself could not start: ${callout.name} blocks`;
  if (!exemption) {
    const cure = 'Exempt the network plugin with "webhook-doctor fix", or run the guard on the host network.';
    return { ...common, message: `${lead} the pod network. ${cure}` };
  }
  // Not under the name of a standing exemption, which the guard removes from a webhook that is not opted in.
  const patch = `${strategicPatch(callout.source, open(callout.source, [exemption]).opened)}\n`;
  const pods = proxy ? `${formatRef(proxy)}, which routes it to the API server` : 'its pods';
  const message = `${lead} ${pods}. Commit the patch, or run the guard outside the cluster. ${exemption.openTo}`;
  return { ...common, message, fields: { patch } };
}

/** Keeps the guard's own pods exempt from the webhooks that are opted in, and from no others. */
export class StandingExemption {
  readonly backOff = new BackOff();
  readonly #client: KubeClient;
  readonly #log: Log;
  readonly #only: readonly string[];

  constructor(client: KubeClient, log: Log, only: readonly string[]) {
    this.#client = client;
    this.#log = log;
    this.#only = only;
  }

  /** Gives the keys of the configurations that it has changed, or will once it has read them again. */
  async reconcile(snapshot: Snapshot, workload: Workload): Promise<Set<string>> {
    // A selector could be claimed by any pod, which is too wide for an exemption that stays.
    const needed = exemptionsForWorkload(snapshot, workload).filter(
      ({ addition }) => addition.field === 'matchConditions',
    );
    const prefix = standingPrefix(guardName(workload.metadata));
    const changed = configurationsOf(snapshot)
      .filter((one) => mayTidy(one) && !this.backOff.isPaused(keyOf(one), snapshot.now))
      .map(async (configuration) => ((await this.#keep(configuration, needed, prefix)) ? [keyOf(configuration)] : []));
    return new Set((await Promise.all(changed)).flat());
  }

  async #keep(about: WebhookConfiguration, needed: Exemption[], prefix: string): Promise<boolean> {
    const optedIn = calloutsIn(about).filter((callout) => isAdmission(callout) && isOptedIn(callout, this.#only));
    const own = needed.filter(({ callout }) => optedIn.some(({ id }) => id === callout));
    const key = keyOf(about);
    const additions = own.map((exemption) => named(exemption, prefix));
    let next = withoutConditions(about, prefix, new Set(optedIn.map(({ name }) => name)));
    try {
      next = open(next, additions).opened;
      if (isDeepStrictEqual(next, about)) return false;
      if (!(await updateConfiguration(this.#client, about, next))) return true;
    } catch (error) {
      if (!isLastingFailure(error)) throw error;
      const pause = formatSpan(this.backOff.fail(key, this.#client.clock.now()));
      const message = `The exemption for the guard's own pods could not be updated, and waits ${pause}: ${error.message}`;
      this.#log({ level: 'error', event: 'standing-exemption-refused', message, about });
      return false;
    }
    if (own[0]) {
      const message = `Exempted ${own[0].covers}, so that the guard starts after a restart. Commit the patch, so that a sync keeps it.`;
      const fields = { openTo: own[0].openTo, patch: `${strategicPatch(withoutConditions(next, prefix), next)}\n` };
      this.#log({ level: 'info', event: 'standing-exemption-added', message, about, fields });
    } else {
      const message = "Removed the exemption for the guard's own pods, since the webhook is not opted in.";
      this.#log({ level: 'info', event: 'standing-exemption-removed', message, about });
    }
    const pause = this.backOff.fail(key, this.#client.clock.now(), FREE_WRITES);
    if (pause > 0) {
      const message = `The exemption for the guard's own pods keeps being reverted${byLastWriter(about)}. Backing off for ${formatSpan(pause)}. Commit the patch at its source.`;
      this.#log({ level: 'warning', event: 'backing-off', message, about });
    }
    return true;
  }
}
