// A render keeps no line numbers, so an object is found in its source by the text that both share.
import type { Location, Manifest } from '../../model/objects.ts';

interface Block {
  /** Indexes of lines. */
  start: number;
  end: number;
  kind: string;
  name: string;
}

function valueOf(line: string | undefined): string {
  return (line ?? '')
    .replace(/^[^:]*:/, '')
    .replace(/\s#.*/, '')
    .trim()
    .replace(/^["']|["']$/g, '');
}

/** How well a value in a template explains a rendered one: more for more shared text, and -1 if it cannot be it. */
function likeness(written: string, rendered: string): number {
  if (written === rendered) return Number.MAX_SAFE_INTEGER;
  const parts = written.split(/\{\{.*?\}\}/);
  let offset = 0;
  for (const part of parts) {
    offset = rendered.indexOf(part, offset);
    if (offset < 0) return -1;
    offset += part.length;
  }
  return parts.join('').length;
}

/** The candidates that score highest, in their order. */
function likeliest<T>(candidates: T[], score: (candidate: T) => number): T[] {
  const scores = candidates.map(score);
  const best = scores.reduce((a, b) => Math.max(a, b), 0);
  return candidates.filter((_, index) => scores[index] === best);
}

function blocksIn(lines: string[]): Block[] {
  const starts = lines.flatMap((line, index) => (line.startsWith('kind:') ? [index] : []));
  return starts.map((kindAt, position) => {
    const end = starts[position + 1] ?? lines.length;
    const name = lines.slice(kindAt, end).find((line) => /^ {1,4}name:/.test(line));
    const start = lines[kindAt - 1]?.startsWith('apiVersion:') ? kindAt - 1 : kindAt;
    return { start, end, kind: valueOf(lines[kindAt]), name: valueOf(name) };
  });
}

/** Takes the first candidate that no earlier object took. A loop makes many objects of one, which is then taken again. */
function take<T>(candidates: T[], taken: Set<T>): T | undefined {
  const choice = candidates.find((candidate) => !taken.has(candidate)) ?? candidates.at(-1);
  if (choice !== undefined) taken.add(choice);
  return choice;
}

function webhookLines(lines: string[], { start, end }: Block): { index: number; name: string }[] {
  const entries: { index: number; name: string }[] = [];
  let indent: number | undefined;
  let inside = false;
  for (let index = start; index < end; index++) {
    const line = lines[index] ?? '';
    inside ||= line.startsWith('webhooks:');
    if (!inside) continue;
    if (/^ *- /.test(line) && line.indexOf('-') === (indent ??= line.indexOf('-'))) entries.push({ index, name: '' });
    const entry = entries.at(-1);
    if (entry && indent !== undefined && /^[ -]*name:/.test(line) && line.indexOf('name:') === indent + 2) {
      entry.name = valueOf(line);
    }
  }
  return entries;
}

/** Gives each object that one template rendered, in turn, its place in that template. */
export function templateLocator(file: string, text: string): (manifest: Manifest) => Manifest {
  const lines = text.split(/\r?\n/);
  const blocks = blocksIn(lines);
  const takenBlocks = new Set<Block>();
  const at = (index: number): Location => ({ file, line: index + 1 });
  return (manifest) => {
    const { kind, metadata } = manifest.object;
    const ofKind = likeliest(blocks, (block) => (block.kind.includes('{{') ? 0 : block.kind === kind ? 1 : -1));
    const named = likeliest(ofKind, (block) => likeness(block.name, metadata.name));
    const block = take(named.length > 0 ? named : ofKind, takenBlocks);
    const located = { ...manifest, location: at(block?.start ?? 0) };
    if (!manifest.webhookLocations) return located;

    const entries = block ? webhookLines(lines, block) : [];
    const takenEntries = new Set<(typeof entries)[number]>();
    const webhooks = Object.keys(manifest.webhookLocations).map((name): [string, Location] => {
      const entry = take(
        likeliest(entries, (candidate) => likeness(candidate.name, name)),
        takenEntries,
      );
      return [name, entry ? at(entry.index) : located.location];
    });
    return { ...located, webhookLocations: Object.fromEntries(webhooks) };
  };
}
