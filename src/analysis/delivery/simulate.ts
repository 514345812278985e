import { cached } from '../../model/groups.ts';
import { type KubeObject, keyOf, type Manifest } from '../../model/objects.ts';
import {
  expires,
  fieldConflict,
  immutableConflict,
  leftoverConflict,
  namelessConflict,
  refusedField,
} from './conflicts.ts';
import type { ContestedField, Update } from './contested.ts';
import { Dependants } from './dependants.ts';
import { acceptedBy } from './duplicates.ts';
import { isPatchedTwoWay, needsVersion, whyNotAdopted } from './helm.ts';
import { isDeletedOnSuccess, isRecreated, runsOn } from './hooks.ts';
import { withIgnoredKept } from './ignored-differences.ts';
import { applyOver, patchOver, recalled, withEncodedData } from './merge.ts';
import type { DeliveryModel, Explanation, Merging, Settings, Task } from './model.ts';
import { changeOf, type Fate } from './outcome.ts';
import { refusedReplacement, wipeBy, withoutWiped } from './replacement.ts';
import type { Operation, State, Transition, Write } from './transition.ts';

export interface Scenario {
  model: DeliveryModel;
  operation: Operation;
  before?: State;
  previous?: readonly Manifest[];
  /** The previous manifests tell what was delivered, but not what it said. */
  previousIsInventory?: boolean;
  next?: readonly Manifest[];
  settings?: Settings;
  contested?: (update: Update) => ContestedField[];
}

class Simulation {
  readonly #scenario: Scenario;
  readonly #settings: Settings;
  readonly #merging: Merging;
  readonly #before: State;
  readonly #state: Map<string, KubeObject>;
  readonly #previous: readonly Manifest[];
  readonly #next: readonly Manifest[];
  /** The ordinary documents of the previous delivery, and else its hooks. */
  readonly #stored = new Map<string, Manifest>();
  readonly #fates = new Map<string, Fate>();
  readonly #writes: Write[] = [];
  #dependants?: Dependants;
  #hasWaited = false;

  constructor(scenario: Scenario) {
    const { model, operation, before = new Map(), previous = [], next = [], settings = {} } = scenario;
    this.#scenario = scenario;
    this.#settings = settings;
    this.#merging = model.merging(settings, operation);
    this.#before = before;
    this.#state = new Map(before);
    this.#previous = acceptedBy(model, previous);
    this.#next = acceptedBy(model, next);
    for (const manifest of this.#previous) {
      const key = keyOf(manifest.object);
      if (this.#isOrdinary(manifest) || !this.#isOrdinary(this.#stored.get(key))) this.#stored.set(key, manifest);
    }
  }

  run(): Transition {
    const { model, operation, previousIsInventory } = this.#scenario;
    // Live objects do not tell which hooks would run.
    const manifests = operation === 'uninstall' && !previousIsInventory ? this.#previous : this.#next;
    const tasks = model.schedule({ operation, manifests, dropped: this.#dropped(), settings: this.#settings });
    for (const task of tasks) this.#take(task);
    for (const manifest of this.#next) this.#fateOf(manifest);
    const changes = [...this.#fates].flatMap(([key, fate]) => {
      const context = { model, operation, before: this.#before.get(key), after: this.#state.get(key) };
      return changeOf(fate, context) ?? [];
    });
    return { operation, before: this.#before, after: this.#state, changes, writes: this.#writes };
  }

  #isOrdinary(manifest: Manifest | undefined): boolean {
    return manifest !== undefined && this.#scenario.model.roleOf(manifest).type === 'ordinary';
  }

  #dropped(): Manifest[] {
    const { model } = this.#scenario;
    const keysOf = (wanted: (manifest: Manifest) => boolean): Set<string> =>
      new Set(this.#next.filter(wanted).map(({ object }) => keyOf(object)));
    const ordinary = keysOf((manifest) => this.#isOrdinary(manifest));
    const delivered = keysOf((manifest) => {
      const role = model.roleOf(manifest);
      return role.type === 'ignored' ? role.isWanted === true : runsOn(role, 'install') || runsOn(role, 'upgrade');
    });
    // Helm keeps its hooks apart, so it prunes an ordinary object that has become one, and judges each copy alone.
    return this.#previous.filter((manifest) => {
      const key = keyOf(manifest.object);
      if (model.isHelm && this.#isOrdinary(manifest)) return !ordinary.has(key);
      return this.#stored.get(key) === manifest && !delivered.has(key);
    });
  }

  #fateOf(manifest: Manifest): Fate {
    return cached(this.#fates, keyOf(manifest.object), () => ({ manifest, contested: [] }));
  }

  #take(task: Task): void {
    if (task.action === 'wait') {
      this.#hasWaited = true;
      return;
    }
    const { manifest } = task;
    const existing = this.#found(task);
    if (task.action === 'run' && task.unlessPresent && existing) return;
    if (task.action === 'run') this.#runHook(task, existing);
    else if (task.action === 'clean')
      this.#delete(
        manifest,
        { reason: 'hook', why: `it is a ${task.stage} that is deleted once it has succeeded` },
        task.stage,
      );
    else if (task.action === 'provide') this.#provide(manifest, existing, task.updates);
    else if (task.action === 'apply') this.#apply(manifest, existing);
    else if (existing) this.#remove(manifest, existing);
  }

  /** What a task finds in its place. A generated name is new each time. */
  #found({ action, manifest }: Exclude<Task, { action: 'wait' }>): KubeObject | undefined {
    const key = keyOf(manifest.object);
    const existing = this.#state.get(key);
    if (!existing || (action !== 'run' && action !== 'apply')) return existing;
    if (!manifest.object.metadata.name) return undefined;
    if (existing !== this.#before.get(key) || !expires(existing)) return existing;
    this.#fateOf(manifest).replaced = 'its ttlSecondsAfterFinished has removed it, so it is created anew';
    return undefined;
  }

  #provide(manifest: Manifest, existing: KubeObject | undefined, updates: boolean): void {
    if (!existing || updates) this.#write(manifest, existing);
  }

  #runHook({ manifest, hook, stage }: Extract<Task, { stage: string }>, existing: KubeObject | undefined): void {
    const { model, operation } = this.#scenario;
    const fate = this.#fateOf(manifest);
    if (existing && isRecreated(hook)) {
      this.#delete(manifest, { reason: 'hook', why: `it is a ${stage}` }, stage);
      fate.replaced = `a ${stage} deletes it and creates it anew`;
      this.#write(manifest, undefined, stage);
      return;
    }
    const isCreated = model.createsHooks(this.#settings, operation);
    // Argo CD names a hook by itself.
    const needsName = model.isHelm && (!isCreated || isRecreated(hook) || isDeletedOnSuccess(hook));
    if (needsName) fate.conflict ??= namelessConflict(manifest.object, model.title);
    const conflict = existing && leftoverConflict(existing, stage, isCreated);
    const isTwin = fate.written && fate.manifest !== manifest && !this.#before.has(keyOf(manifest.object));
    fate.conflict ??=
      conflict && isTwin
        ? { reason: 'duplicate', why: `another copy has just created it, and this ${stage} does not replace it` }
        : conflict;
    this.#write(manifest, existing, stage);
  }

  #apply(manifest: Manifest, existing: KubeObject | undefined): void {
    const { model } = this.#scenario;
    const key = keyOf(manifest.object);
    const fate = this.#fateOf(manifest);
    fate.passedOver = existing && model.passesOver?.(existing);
    if (fate.passedOver) return;
    fate.conflict ??= namelessConflict(manifest.object, model.title);
    if (model.isHelm && !this.#isOrdinary(this.#stored.get(key))) {
      // Helm checks ownership after it has installed crds/, and before any hook.
      const present =
        this.#before.get(key) ?? (fate.written && model.roleOf(fate.manifest).type === 'crd' ? existing : undefined);
      const adopts = this.#settings.takesOwnership ?? !model.checksOwnership;
      const refusal = present && !adopts ? whyNotAdopted(present, this.#settings) : undefined;
      if (refusal) fate.conflict ??= { reason: 'owned-elsewhere', why: refusal };
      const isTwin = existing && !present && this.#merging === 'client-side';
      const why = 'it is rendered twice, and the second copy finds that the first exists';
      if (isTwin && (model.onDuplicate === 'install-fails' || needsVersion(existing)))
        fate.conflict ??= { reason: 'duplicate', why };
    }
    this.#write(manifest, existing);
  }

  #write(manifest: Manifest, existing: KubeObject | undefined, stage?: string): void {
    const { model, operation, previousIsInventory } = this.#scenario;
    const key = keyOf(manifest.object);
    const fate = this.#fateOf(manifest);
    const stored = previousIsInventory
      ? existing && recalled(existing, manifest.object)
      : this.#stored.get(key)?.object;
    const isTwoWay = model.isHelm && this.#merging === 'client-side' && isPatchedTwoWay(manifest.object);
    const merge = (live: KubeObject): KubeObject =>
      stored && isTwoWay
        ? patchOver(live, stored, manifest.object)
        : applyOver(live, fate.written ? fate.manifest.object : stored, manifest.object);
    const rejection = model.rejects?.(manifest, this.#settings, operation, this.#before.get(key));
    if (rejection) fate.conflict ??= { reason: 'settings', why: rejection };
    let object = existing ? merge(existing) : withEncodedData(manifest.object);
    if (existing && existing === this.#before.get(key)) object = this.#overwrite(manifest, existing, object, isTwoWay);
    Object.assign(fate, { manifest, stage, written: true });
    this.#state.set(key, object);
    this.#dependants?.add(key, object);
    this.#record({ verb: existing ? 'UPDATE' : 'CREATE', manifest, object, stage });
  }

  /** Settles what stands between the merged object and the one that was there before the delivery. */
  #overwrite(source: Manifest, live: KubeObject, merged: KubeObject, isTwoWay: boolean): KubeObject {
    const { model, operation, contested = () => [] } = this.#scenario;
    const manifest = source.object;
    const fate = this.#fateOf(source);
    const mayReplace = !model.isHelm || this.#isOrdinary(source);
    const replacement = mayReplace ? model.replacement?.(manifest, this.#settings, live) : undefined;
    const merging = replacement ? 'client-side' : model.merging(this.#settings, operation, manifest);
    const update = { live, manifest, wanted: merging === 'server-side' ? manifest : merged, model, merging };
    const fields = isTwoWay && !replacement ? [] : contested(update);
    fate.contested = fields.filter(
      ({ ignored, refusal }) => ignored !== 'always' && !(replacement && refusal === 'stranded'),
    );
    fate.wipe = replacement && wipeBy(replacement, update, contested);
    const object = withoutWiped(withIgnoredKept(merged, live, fields), fate.wipe);
    if (replacement?.recreates) {
      fate.replaced = `${replacement.setting}, with Force=true, deletes it and creates it anew`;
      return object;
    }
    fate.conflict ??= refusedField(fate.contested);
    if (merging === 'server-side') fate.conflict ??= fieldConflict(fate.contested);
    const refusal = immutableConflict(live, object, source.usesLookup);
    if (replacement) fate.conflict ??= refusal ?? refusedReplacement(replacement, manifest);
    else if (refusal && [manifest, live].some((copy) => model.isForced?.(copy, this.#settings)))
      fate.replaced = 'an immutable field changes, so it is replaced by force';
    else fate.conflict ??= refusal;
    return object;
  }

  #remove(manifest: Manifest, live: KubeObject): void {
    const { model, operation } = this.#scenario;
    const role = model.roleOf(manifest);
    const fate = this.#fateOf(manifest);
    fate.retained = model.retains({ stored: manifest.object, live, role, operation, settings: this.#settings });
    if (fate.retained) return;
    const ordinaryWhy = operation === 'uninstall' ? 'it is part of the release' : 'the new version does not have it';
    const why = fate.written ? 'it has become a hook, and Helm prunes it after that hook has run' : ordinaryWhy;
    this.#delete(manifest, { reason: 'removed', why });
  }

  #delete(manifest: Manifest, deletion: Explanation, stage?: string): void {
    const object = this.#state.get(keyOf(manifest.object));
    if (!object) return;
    this.#fateOf(manifest).deletion = deletion;
    this.#state.delete(keyOf(object));
    this.#record({ verb: 'DELETE', manifest, object, stage });
    this.#dependants ??= new Dependants(this.#state);
    for (const key of this.#dependants.keysUnder(object)) {
      this.#state.delete(key);
      const known = this.#fates.get(key)?.manifest ?? this.#stored.get(key);
      const why = `it goes with ${object.kind} ${object.metadata.name}`;
      if (known) this.#fateOf(known).deletion = { reason: 'removed', why };
    }
  }

  #record(write: Omit<Write, 'afterWait'>): void {
    this.#writes.push({ ...write, afterWait: this.#hasWaited });
    this.#hasWaited = false;
  }
}

/** Plays one install, upgrade or uninstall through, taking every hook to succeed. */
export function simulate(scenario: Scenario): Transition {
  return new Simulation(scenario).run();
}
