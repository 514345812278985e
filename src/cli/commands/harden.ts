import { isAbsolute } from 'node:path';
import { type Command, Option } from 'commander';
import { helmEventsOf } from '../../analysis/delivery/hooks.ts';
import { modelOf } from '../../analysis/delivery/models.ts';
import type { DeliveryTool } from '../../analysis/delivery/tool.ts';
import { type Hardened, harden } from '../../commands/harden/harden.ts';
import { kustomizationOf } from '../../commands/harden/kustomize.ts';
import { impliedNamespace } from '../../commands/harden/namespace.ts';
import { describeHardening } from '../../commands/harden/notes.ts';
import { type RevisedDocument, rewrite } from '../../commands/harden/rewrite.ts';
import { readTexts } from '../../io/manifests/inputs.ts';
import { placeInNamespace } from '../../io/manifests/namespaces.ts';
import { parseManifests } from '../../io/manifests/parse.ts';
import { type Part, secondRenderOf } from '../../io/manifests/parts.ts';
import { UserError } from '../../model/errors.ts';
import { NEWEST_KUBE_VERSION } from '../../model/kube-version.ts';
import type { KubeObject, Manifest } from '../../model/objects.ts';
import type { Note } from '../../repairs/manifests/draft.ts';
import { harmlessLine } from '../../report/harmless.ts';
import { DEFAULT_TOOL, viaOption } from '../delivery-flags.ts';
import { addInputFlags, type InputFlags, inputOptions } from '../input-flags.ts';
import { failOnOption, fails, ignoreOption, type ReportFlags } from '../output.ts';
import { print, say } from '../terminal.ts';

interface HardenFlags extends InputFlags, Pick<ReportFlags, 'failOn' | 'ignore'> {
  via?: DeliveryTool;
  output: 'yaml' | 'kustomize';
}

interface RevisedText extends Pick<Part, 'target' | 'text'> {
  documents: RevisedDocument[];
}

const HELM4_MARK = 'postrenderer.helm.sh/postrender-filename';

/** Pairs each object as it is written with what became of it. Namespaces stay as they are written. */
function revise(texts: Part[], placed: Manifest[], { objects }: Hardened): RevisedText[] {
  let next = 0;
  const outcomeOf = (before: KubeObject): KubeObject | undefined => {
    const index = next++;
    const after = objects[index];
    if (after === placed[index]?.object) return before;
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
  return parts.reduce((whole, part) => {
    const text = part.replace(/^\uFEFF/, '');
    return `${whole}${whole.endsWith('\n') ? '' : '\n'}${/^---\s/.test(text) ? '' : '---\n'}${text}`;
  });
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
  { via, output }: HardenFlags,
): string[] {
  const isPiped = texts.every(({ target, text }) => target.path === '-' && /^# Source: /m.test(text));
  const mayHideHooks =
    isPiped && (via ?? 'helm3') === 'helm3' && manifests.every(({ object }) => helmEventsOf(object).length === 0);
  const isFrozen = output === 'kustomize' && changes.some(({ text }) => text.includes('checksum'));
  const lostTwin = !via && manifests.some(({ object }, index) => !objects[index] && helmEventsOf(object).length > 0);
  return [
    ...(lostTwin
      ? ['Helm tells hooks of one name apart. If the result goes back to Helm, --via helm4 keeps them all.']
      : []),
    ...(mayHideHooks
      ? ['Helm 3 shows a post-renderer neither hooks nor crds/. If that is how this ran, any of those went unchecked.']
      : []),
    ...(isFrozen
      ? ['A checksum in a patch does not follow the settings: make the patches again when they change.']
      : []),
  ];
}

function unpatchable(note: Note): Note {
  return {
    ...note,
    text: 'a patch cannot resolve duplicates, and kustomize refuses them; pass the manifests through harden without -o kustomize',
  };
}

async function run(paths: string[], flags: HardenFlags): Promise<void> {
  if (paths.length === 0 && process.stdin.isTTY)
    throw new UserError('harden needs manifests on standard input, or a PATH.');
  const texts = await readTexts(paths.length > 0 ? paths : ['-'], { ...inputOptions(flags), renderTwice: true });
  const written = texts.flatMap(({ manifests }) => manifests);
  const namespace = flags.namespace ?? impliedNamespace(written) ?? 'default';
  const manifests = placeInNamespace(written, namespace);
  const options = {
    tool: flags.via ?? DEFAULT_TOOL,
    // Only as its post-renderer can anything hand rendered manifests back to Helm, and Helm 3 hides all twins.
    keepsTwins: flags.via
      ? modelOf(flags.via).isHelm
      : written.some(({ object }) => object.metadata.annotations?.[HELM4_MARK]),
    kubeVersion: flags.kubeVersion ?? NEWEST_KUBE_VERSION,
    capturedAt: new Date().toISOString(),
    ignore: flags.ignore,
  };
  const hardened = harden(manifests, options, secondRenderOf(texts, namespace));
  const revised = revise(texts, manifests, hardened);
  const asPatches = flags.output === 'kustomize';
  print(asPatches ? asKustomization(revised) : asManifests(revised));

  const lost = hardened.changes.filter(({ rule }) => asPatches && rule === 'duplicate-resource');
  const made = hardened.changes.filter((note) => !lost.includes(note));
  const left = [...lost.map(unpatchable), ...hardened.left];
  const lines = describeHardening(made, left, hardened.unknown, remarksOn(texts, manifests, hardened, flags));
  for (const line of new Set(lines)) say(harmlessLine(line));
  if (fails(hardened, flags.failOn) || (lost.length > 0 && flags.failOn !== 'never')) process.exitCode = 1;
}

export function define(command: Command): void {
  command
    .argument('[path...]', 'a file, folder, chart or kustomization (default: standard input)')
    .addOption(viaOption())
    .addOption(
      new Option('-o, --output <format>', 'the manifests, or the changes as patches')
        .choices(['yaml', 'kustomize'])
        .default('yaml'),
    )
    // A post-renderer that exits 1 fails the install.
    .addOption(failOnOption().default('never'))
    .addOption(ignoreOption());
  addInputFlags(command).action(run);
}
