import { installedSnapshot, type Surroundings } from '../../analysis/delivery/install.ts';
import type { Settings } from '../../analysis/delivery/model.ts';
import type { DeliveryTool } from '../../analysis/delivery/models.ts';
import type { RuleId } from '../../model/finding.ts';
import { type KubeObject, keyOf, type Manifest, type ObjectRef, refOf } from '../../model/objects.ts';
import { plainCopy } from '../../model/plain-copy.ts';
import type { Snapshot } from '../../model/snapshot.ts';
import { isSilenced, type Suppression } from '../../rules/suppression.ts';

/** What is said about one object: a change, or a fault that is left. */
export interface Note {
  rule: RuleId;
  object: ObjectRef;
  text: string;
  code?: 'checksum';
}

export interface HardenOptions extends Surroundings {
  tool: DeliveryTool;
  settings?: Settings;
  /** Whether Helm will read the result, which tells copies apart by their hook events. */
  keepsTwins: boolean;
  ignore?: readonly Suppression[];
}

/** The manifests while they are being fixed. Each fix sees what the earlier ones did. */
export class Draft {
  readonly options: HardenOptions;
  readonly changes: Note[] = [];
  readonly left: Note[] = [];
  /** The edits that were made. One is all that a rule changes for the sake of one object. */
  readonly edits = new Map<string, Note>();
  /** The same manifests rendered again, where that is possible. What differs there is random. */
  readonly again: readonly Manifest[];
  readonly #allows: (edit: string) => boolean;
  #subject?: Manifest;
  readonly #all: Manifest[];
  readonly #removed = new Set<Manifest>();

  constructor(
    manifests: readonly Manifest[],
    options: HardenOptions,
    allows: (edit: string) => boolean,
    again: readonly Manifest[] = [],
  ) {
    this.#allows = allows;
    this.again = again;
    this.#all = manifests.map((manifest) => ({ ...manifest }));
    this.options = options;
  }

  get manifests(): Manifest[] {
    return this.#all.filter((manifest) => !this.#removed.has(manifest));
  }

  /** For each manifest given: the very same object, a changed copy, or nothing. */
  get objects(): (KubeObject | undefined)[] {
    return this.#all.map((manifest) => (this.#removed.has(manifest) ? undefined : manifest.object));
  }

  installed(): Snapshot {
    const { tool, kubeVersion, capturedAt } = this.options;
    return installedSnapshot(tool, this.manifests, { kubeVersion, capturedAt });
  }

  /** What the user has silenced is not fixed either. */
  isIgnored(rule: RuleId, object: KubeObject, webhook?: string): boolean {
    return isSilenced({ rule, object: refOf(object), webhook }, object, this.options.ignore ?? []);
  }

  /** Makes changes to other objects part of the edit of this one, so that all are made or none. */
  forTheSakeOf(subject: Manifest, changes: () => void): void {
    this.#subject = subject;
    changes();
    this.#subject = undefined;
  }

  #begin(manifest: Manifest, rule: RuleId, text: string): boolean {
    const { object } = this.#subject ?? manifest;
    const edit = `${rule} ${keyOf(object)}`;
    if (!this.#allows(edit)) return false;
    if (!this.edits.has(edit)) this.edits.set(edit, { rule, object: refOf(object), text });
    return true;
  }

  change(manifest: Manifest, rule: RuleId, text: string, edit: (copy: KubeObject) => void, code?: Note['code']): void {
    // The copy parts the values that a YAML alias shares.
    const copy = plainCopy(manifest.object);
    edit(copy);
    if (!this.#begin(manifest, rule, text)) return;
    manifest.object = copy;
    this.changes.push({ rule, object: refOf(copy), text, code });
  }

  annotate(manifest: Manifest, rule: RuleId, text: string, annotation: string, value: string): void {
    this.change(manifest, rule, text, ({ metadata }) => {
      metadata.annotations = { ...metadata.annotations, [annotation]: value };
    });
  }

  remove(manifest: Manifest, rule: RuleId, text: string): void {
    if (!this.#begin(manifest, rule, text)) return;
    this.#removed.add(manifest);
    this.changes.push({ rule, object: refOf(manifest.object), text });
  }

  leave({ object }: Manifest, rule: RuleId, text: string): void {
    this.left.push({ rule, object: refOf(object), text });
  }
}
