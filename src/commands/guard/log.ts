import { formatObject, type KubeObject } from '../../model/objects.ts';
import { harmless } from '../../report/harmless.ts';
import { toJsonText } from '../../report/json.ts';

export interface Entry {
  level: 'info' | 'warning' | 'error';
  /** A fixed word to filter by, such as `heal-started`. */
  event: string;
  message: string;
  /** The entry also becomes a Kubernetes Event on this object. */
  about?: KubeObject;
  fields?: Record<string, unknown>;
}

export type Log = (entry: Entry) => void;

/** One line of JSON, with its line break. */
export function formatEntry({ level, event, message, about, fields }: Entry, now: number): string {
  const object = about && formatObject(about);
  return toJsonText(harmless({ time: new Date(now).toISOString(), level, event, message, object, ...fields }), 0);
}

/** Logs a lasting condition when it begins, and not in every reconcile that finds it. */
export class Notices {
  readonly #log: Log;
  #standing = new Map<string, Entry>();

  constructor(log: Log) {
    this.#log = log;
  }

  /** Takes all that hold now, and gives those that have ended. */
  update(current: Iterable<[key: string, entry: Entry]>): Entry[] {
    const before = this.#standing;
    this.#standing = new Map(current);
    for (const [key, entry] of this.#standing) if (!before.delete(key)) this.#log(entry);
    return [...before.values()];
  }
}
