import type { Finding, Unknown } from '../../model/finding.ts';
import { formatRef } from '../../model/objects.ts';
import { count, listSome } from '../../model/phrases.ts';
import type { CalloutStatus } from '../../model/report.ts';
import type { Snapshot } from '../../model/snapshot.ts';
import { diagnose } from '../../report/diagnose.ts';
import { extentOf } from '../../report/verdict.ts';
import type { Suppression } from '../../rules/suppression.ts';
import { type Entry, type Log, Notices } from './log.ts';
import type { Metrics } from './metrics.ts';

function entryFor(snapshot: Snapshot, finding: Finding): [string, Entry] {
  const { id, rule, active, severity, object, webhook, message, evidence, remedy } = finding;
  const fields = { object: formatRef(object), webhook, id, rule, active, evidence, remedy };
  const entry: Entry = { level: severity, event: 'finding', message: `${rule}: ${message}`, fields };
  return [`${id} ${severity} ${active}`, { ...entry, about: snapshot.find(object) }];
}

/** Runs the rules of `scan` on each snapshot, and reports what has changed. */
export class Observer {
  /** The errors that are failing now. */
  failing: Finding[] = [];
  #callouts: CalloutStatus[] = [];
  #unknown: Unknown[] = [];
  readonly #log: Log;
  readonly #metrics: Metrics;
  readonly #ignore: readonly Suppression[];
  readonly #findings: Notices;
  readonly #unknowns: Notices;

  constructor(log: Log, metrics: Metrics, ignore: readonly Suppression[]) {
    this.#log = log;
    this.#metrics = metrics;
    this.#ignore = ignore;
    this.#findings = new Notices(log);
    this.#unknowns = new Notices(log);
  }

  /** The last word of a run that ends: what is failing, how much was proven, and what was not checked. */
  conclusion(hasProbed: boolean): Entry {
    const unknown = this.#unknown.map(({ what, why }) => ({ what, why }));
    const faults = this.failing.map(({ rule, object }) => `${rule} on ${formatRef(object)}`);
    const isUnproven = this.#callouts.some(({ state }) => state === 'unknown');
    const sentences = [
      faults.length > 0 && `${count(faults.length, 'fault')} left: ${listSome(faults)}.`,
      `${extentOf(this.#callouts)}.`,
      unknown.length > 0 && `Not checked: ${listSome(unknown.map(({ what }) => what))}.`,
      isUnproven && !hasProbed && 'Without --probe, no webhook is called.',
    ];
    const level = faults.length > 0 ? 'error' : unknown.length > 0 ? 'warning' : 'info';
    return { level, event: 'finished', message: sentences.filter(Boolean).join(' '), fields: { unknown } };
  }

  observe(snapshot: Snapshot): void {
    const diagnosed = diagnose(snapshot, { ignore: this.#ignore });
    this.#metrics.showDiagnosis(snapshot, diagnosed);
    const findings = diagnosed.findings.filter(({ severity }) => severity !== 'info');
    this.failing = findings.filter(({ active, severity }) => active && severity === 'error');
    this.#callouts = diagnosed.callouts ?? [];
    this.#unknown = diagnosed.unknown;
    const present = new Set<unknown>(findings.map(({ id }) => id));
    for (const { fields = {} } of this.#findings.update(findings.map((finding) => entryFor(snapshot, finding)))) {
      const { object, webhook, id, rule } = fields;
      if (present.has(id)) continue;
      const message = `${String(rule)} is no longer found.`;
      this.#log({ level: 'info', event: 'finding-cleared', message, fields: { object, webhook, id, rule } });
    }
    this.#unknowns.update(
      diagnosed.unknown
        .filter(({ code }) => code !== 'not-probed')
        .map(({ what, why }) => [what, { level: 'info', event: 'unknown', message: `Not known: ${what}: ${why}` }]),
    );
  }
}
