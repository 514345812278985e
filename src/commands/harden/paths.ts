import { isAbsolute } from 'node:path';
import { helmEventsOf } from '../../analysis/delivery/hooks.ts';
import { modelOf } from '../../analysis/delivery/models.ts';
import { readTexts } from '../../io/manifests/inputs.ts';
import { placeInNamespace } from '../../io/manifests/namespaces.ts';
import { parseManifests } from '../../io/manifests/parse.ts';
import { type InputOptions, type Part, secondRenderOf } from '../../io/manifests/parts.ts';
import type { KubeObject, Manifest } from '../../model/objects.ts';
import type { Suppression } from '../../rules/suppression.ts';
import { DEFAULT_TOOL, type SettingFlags, settingsFrom, surroundingsOf } from '../delivery.ts';
import { type Hardened, harden } from './harden.ts';
import { kustomizationOf } from './kustomize.ts';
import { impliedNamespace } from './namespace.ts';
import { describeHardening } from './notes.ts';
import { type RevisedDocument, rewrite } from './rewrite.ts';

export interface HardenPathsOptions extends InputOptions, SettingFlags {
  ignore?: readonly Suppression[];
  output: 'yaml' | 'kustomize';
}

interface HardenResult extends Pick<Hardened, 'findings' | 'unknown'> {
  /** The manifests, or the patches. */
  text: string;
  notes: string[];
  /** False if a change cannot be written as a patch. */
  isComplete: boolean;
}

interface RevisedText extends Pick<Part, 'target' | 'text' | 'byteOrderMark'> {
  documents: RevisedDocument[];
}

const UNPATCHABLE =
  'a patch cannot resolve duplicates, and kustomize refuses them; pass the manifests through harden without -o kustomize';
const HELM4_ANNOTATION = 'postrenderer.helm.sh/postrender-filename';

/** Pairs each object as it is written with what became of it. Namespaces stay as they are written. */
function revise(texts: Part[], namespaced: Manifest[], { objects }: Hardened): RevisedText[] {
  let next = 0;
  const outcomeOf = (before: KubeObject): KubeObject | undefined => {
    const index = next++;
    const after = objects[index];
    if (after === namespaced[index]?.object) return before;
    return after && { ...after, metadata: { ...after.metadata, namespace: before.metadata.namespace } };
  };
  return texts.map((source) => ({
    ...source,
    documents: source.documents.map((document) => ({
      ...document,
      revisions: document.manifests.map(({ object }, index) => ({
        path: document.paths[index] ?? [],
        before: object,
        after: outcomeOf(object),
      })),
    })),
  }));
}

function asManifests(texts: RevisedText[]): string {
  const read = (text: string): KubeObject[] => parseManifests(text, 'the result').map(({ object }) => object);
  const parts = texts.map(({ text, documents }) => rewrite(text, documents, read));
  const joined = parts.reduce(
    (whole, text) => `${whole}${whole.endsWith('\n') ? '' : '\n'}${/^---\s/.test(text) ? '' : '---\n'}${text}`,
  );
  return (texts[0]?.byteOrderMark ?? '') + joined;
}

function asKustomization(texts: RevisedText[]): string {
  const targets = texts.map(({ target }) => target);
  const canBeNamed = targets.every(
    ({ type, path }) => (type === 'file' || type === 'kustomization') && path !== '-' && !isAbsolute(path),
  );
  const revisions = texts.flatMap(({ documents }) => documents.flatMap((document) => document.revisions));
  return kustomizationOf(revisions, canBeNamed ? targets.map(({ path }) => path) : []);
}

function remarksOn(
  texts: Part[],
  manifests: Manifest[],
  { changes, objects }: Hardened,
  { via, output }: HardenPathsOptions,
): string[] {
  const isPiped = texts.every(({ target, text }) => target.path === '-' && /^# Source: /m.test(text));
  const mayHideHooks =
    isPiped && (via ?? 'helm3') === 'helm3' && manifests.every(({ object }) => helmEventsOf(object).length === 0);
  const isFrozen = output === 'kustomize' && changes.some(({ code }) => code === 'checksum');
  const lostTwin = !via && manifests.some(({ object }, index) => !objects[index] && helmEventsOf(object).length > 0);
  return [
    lostTwin && 'Helm tells hooks of one name apart. If the result goes back to Helm, --via helm4 keeps them all.',
    mayHideHooks &&
      'Helm 3 shows a post-renderer neither hooks nor crds/. If that is how this ran, any of those went unchecked.',
    isFrozen && 'A checksum in a patch does not follow the settings: make the patches again when they change.',
  ].flatMap((line) => line || []);
}

export async function hardenPaths(paths: string[], options: HardenPathsOptions): Promise<HardenResult> {
  const texts = await readTexts(paths, { ...options, renderTwice: true });
  const written = texts.flatMap(({ manifests }) => manifests);
  const namespace = options.namespace ?? impliedNamespace(written) ?? 'default';
  const manifests = placeInNamespace(written, namespace);
  const settings = {
    tool: options.via ?? DEFAULT_TOOL,
    // Only as its post-renderer can anything hand rendered manifests back to Helm, and Helm 3 hides all twins.
    keepsTwins: options.via
      ? modelOf(options.via).isHelm
      : written.some(({ object }) => object.metadata.annotations?.[HELM4_ANNOTATION]),
    ...surroundingsOf(options),
    ignore: options.ignore,
    settings: settingsFrom(options.via ?? DEFAULT_TOOL, options),
  };
  const hardened = harden(manifests, settings, secondRenderOf(texts, namespace));
  const revised = revise(texts, manifests, hardened);
  const asPatches = options.output === 'kustomize';
  const text = asPatches ? asKustomization(revised) : asManifests(revised);
  const lost = hardened.changes.filter(({ rule }) => asPatches && rule === 'duplicate-resource');
  const made = hardened.changes.filter((note) => !lost.includes(note));
  const left = [...lost.map((note) => ({ ...note, text: UNPATCHABLE })), ...hardened.left];
  const lines = describeHardening(made, left, hardened.unknown, remarksOn(texts, manifests, hardened, options));
  return { ...hardened, text, notes: [...new Set(lines)], isComplete: lost.length === 0 };
}
