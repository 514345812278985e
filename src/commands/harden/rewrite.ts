// Writes changed objects back into the text that they came from.

import { isDeepStrictEqual } from 'node:util';
import { stringify } from 'yaml';
import { withoutInnerMarks } from '../../io/manifests/split.ts';
import type { KubeObject } from '../../model/objects.ts';
import { plainCopy } from '../../model/plain-copy.ts';
import { patchBetween } from '../../repairs/manifests/patch.ts';
import { splice, YAML_STYLE } from './splice.ts';

/** One object as it is written, where it sits in its document, and what becomes of it. */
export interface Revision {
  path: readonly (string | number)[];
  before: KubeObject;
  after: KubeObject | undefined;
}

export interface RevisedDocument {
  start: number;
  end: number;
  format: 'yaml' | 'json';
  revisions: Revision[];
}

/** Reads a text's objects as Kubernetes would. */
export type ObjectReader = (text: string) => KubeObject[];

const BETWEEN_DOCUMENTS = /^(?:---|\.\.\.)?\s*(?:#|$)/;
const LEADING_COMMENTS = /^(?:[ \t]*(?:#[^\n]*)?\r?\n)*/;

function edited(text: string, revisions: Revision[]): string {
  let result = text;
  // From the end, so that a removal shifts no item that is still to come.
  for (const { path, before, after } of revisions.toReversed()) {
    const finalValueAt = (steps: Revision['path']): unknown =>
      steps.slice(path.length).reduce<unknown>((value, step) => Reflect.get(Object(value), step), after);
    for (const operation of patchBetween(before, after, [...path])) result = splice(result, operation, finalValueAt);
  }
  return result;
}

function wholeOf(revisions: Revision[]): unknown {
  const items = revisions.flatMap(({ after }) => after ?? []);
  return revisions[0]?.path.length ? { apiVersion: 'v1', kind: 'List', items } : items[0];
}

function rewriteYaml(text: string, revisions: Revision[], read: ObjectReader): string {
  const expected = plainCopy(revisions.flatMap(({ after }) => after ?? []));
  try {
    const result = edited(text, revisions);
    if (isDeepStrictEqual(plainCopy(read(result)), expected)) return result;
  } catch {
    // An edit cannot reach through an alias or a merge key, so the document is written anew.
  }
  const options = { ...YAML_STYLE, defaultKeyType: 'PLAIN', defaultStringType: 'QUOTE_DOUBLE' } as const;
  return `${LEADING_COMMENTS.exec(text)?.[0] ?? ''}${stringify(wholeOf(revisions), options)}`;
}

function rewriteDocument(text: string, { format, revisions }: RevisedDocument, read: ObjectReader): string {
  const result =
    format === 'json'
      ? JSON.stringify(wholeOf(revisions), undefined, /\n( +)/.exec(text)?.[1])
      : rewriteYaml(text.replaceAll('\r\n', '\n'), revisions, read);
  return text.includes('\r\n') ? result.replace(/\r?\n/g, '\r\n') : result;
}

/** Where a document starts, counting the separator line above it. */
function withSeparator(text: string, start: number): number {
  const line = start < 2 ? 0 : text.lastIndexOf('\n', start - 2) + 1;
  return /^---[ \t]*\r?\n$/.test(text.slice(line, start)) ? line : start;
}

/** What stands between documents, without the lines that Helm or kubectl printed there. */
function withoutChatter(gap: string): string {
  return gap.replace(/^.+(?:\r\n?|\n)?/gm, (line) => (BETWEEN_DOCUMENTS.test(line) ? line : ''));
}

/** The text with its revised documents rewritten. All other YAML stays as it is, byte for byte. */
export function rewrite(written: string, documents: readonly RevisedDocument[], read: ObjectReader): string {
  const text = withoutInnerMarks(written);
  const parts: string[] = [];
  let offset = 0;
  for (const document of documents.toSorted((a, b) => a.start - b.start)) {
    const { start, end, format, revisions } = document;
    const isRevised = revisions.some(({ before, after }) => before !== after);
    const isRemoved = isRevised && revisions.every(({ after }) => after === undefined);
    // Where more JSON follows under the same separator, that still needs it.
    parts.push(withoutChatter(text.slice(offset, isRemoved && format === 'yaml' ? withSeparator(text, start) : start)));
    if (!isRevised) parts.push(text.slice(start, end));
    else if (!isRemoved) {
      const followsMarker = format === 'yaml' && text.slice(Math.max(0, start - 3), start) === '---';
      parts.push(followsMarker ? '\n' : '', rewriteDocument(text.slice(start, end), document, read));
    }
    offset = end;
  }
  return [...parts, withoutChatter(text.slice(offset))].join('');
}
