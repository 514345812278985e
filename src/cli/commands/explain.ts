import { createReadStream, existsSync } from 'node:fs';
import type { Readable } from 'node:stream';
import { TextDecoder } from 'node:util';
import type { Command } from 'commander';
import type { Clue } from '../../analysis/messages/clue.ts';
import { LogReader, MAX_SIGHTINGS } from '../../analysis/messages/log-reader.ts';
import { type ExplainOptions, explain } from '../../commands/explain/explain.ts';
import { readMentioned } from '../../commands/explain/read-mentioned.ts';
import type { Removal } from '../../commands/explain/resolve-absent.ts';
import { concerns } from '../../commands/explain/subjects.ts';
import { identifyCluster, Journal, journalRoot } from '../../io/journal/journal.ts';
import type { KubeClient } from '../../io/kube/client.ts';
import { connect } from '../../io/kube/connect.ts';
import { ConnectionError, NoClusterError } from '../../io/kube/errors.ts';
import { encodingOf } from '../../io/manifests/encoding.ts';
import { nameOfPath, unreadable } from '../../io/manifests/text.ts';
import { examineCluster } from '../../io/probe/examine.ts';
import { UserError } from '../../model/errors.ts';
import { count } from '../../model/phrases.ts';
import { type ArgocdFlag, argocdOption, connectArgocd } from '../argocd-flag.ts';
import { addClusterFlags, type ClusterFlags } from '../cluster-flags.ts';
import { addReportFlags, emitReport, type ReportFlags } from '../output.ts';
import { progress, say } from '../terminal.ts';

interface ExplainFlags extends ClusterFlags, ReportFlags, ArgocdFlag {
  offline?: boolean;
  filename?: string;
}

async function readStream(reader: LogReader, path: string): Promise<void> {
  if (path === '-' && process.stdin.isTTY) say('Paste the error or the log, then press Ctrl-D.');
  const stream: Readable = path === '-' ? process.stdin : createReadStream(path);
  try {
    let decoder: TextDecoder | undefined;
    for await (const chunk of stream as AsyncIterable<Buffer>) {
      decoder ??= new TextDecoder(encodingOf(chunk));
      reader.write(decoder.decode(chunk, { stream: true }));
    }
  } catch (error) {
    throw unreadable(nameOfPath(path), error);
  }
}

async function readLog(words: string[], { filename }: ExplainFlags): Promise<LogReader> {
  const reader = new LogReader();
  const text = words.join(' ');
  const hasText = words.length > 0 && text !== '-';
  if (hasText && filename) throw new UserError('give either the text or --filename, not both');
  if (hasText && words.every((word) => existsSync(word))) {
    throw new UserError(`${text} is a path, not an error: read a log with --filename, or from standard input`);
  }
  if (hasText) reader.write(text);
  else await readStream(reader, filename ?? '-');
  if (reader.isBlank)
    throw new UserError('there is nothing to explain: give an error as the argument, or a log on standard input');
  return reader;
}

async function readRemovals(client: KubeClient): Promise<Removal[]> {
  try {
    const journal = new Journal(journalRoot(process.env), await identifyCluster(client));
    return journal
      .readable()
      .flatMap(({ id, repairs }) =>
        repairs
          .filter(({ action, steps }) => action === 'delete-orphan' && steps.every(({ state }) => state === 'done'))
          .flatMap(({ faults }) => faults.map(({ object, webhook }) => ({ fix: id, object, webhook }))),
      );
  } catch (error) {
    // Without the journal, a webhook that is gone stays unknown.
    if (error instanceof UserError) return [];
    throw error;
  }
}

async function examine(client: KubeClient, clues: Clue[], flags: ExplainFlags): Promise<ExplainOptions> {
  const argocd = connectArgocd(flags);
  const probed = clues.filter(({ type }) => type !== 'conflict');
  const snapshot = await examineCluster(client, {
    select: (callout) => probed.some((clue) => concerns(clue, callout)),
    // Only what is named is called, but a deadlock can run through any other backend.
    readAll: true,
    probe: true,
    argocd,
    findMissing: clues.some(({ type }) => type === 'missing') ? {} : undefined,
    onProgress: progress,
  });
  const [extended, removals] = await Promise.all([
    readMentioned(client, snapshot, clues, argocd),
    readRemovals(client),
  ]);
  return { snapshot: extended, removals };
}

async function consult(clues: Clue[], flags: ExplainFlags): Promise<ExplainOptions & { client?: KubeClient }> {
  if (flags.offline || clues.every(({ type }) => type === 'denial')) return {};
  try {
    const client = connect(flags);
    return { ...(await examine(client, clues, flags)), client };
  } catch (error) {
    if (!(error instanceof NoClusterError || error instanceof ConnectionError)) throw withOfflineHint(error);
    return { unknown: [{ what: 'the state of the cluster', why: error.message }] };
  }
}

function withOfflineHint(error: unknown): unknown {
  return error instanceof UserError
    ? new UserError(`${error.message}\nWith --offline, it lists the candidate causes without a cluster.`)
    : error;
}

async function run(words: string[], flags: ExplainFlags): Promise<void> {
  const reader = await readLog(words, flags);
  const sightings = reader.end();
  const {
    unknown = [],
    client,
    ...seen
  } = await consult(
    sightings.map(({ clue }) => clue),
    flags,
  );
  if (reader.overflow > 0) {
    unknown.push({
      what: `${count(reader.overflow, 'more message')}`,
      why: `only the first ${MAX_SIGHTINGS} different ones are explained`,
    });
  }
  emitReport(explain(sightings, { ...seen, unknown, ignore: flags.ignore }), flags, client);
}

export function define(command: Command): void {
  command
    .argument('[text...]', 'the error (default: standard input)')
    .option('-f, --filename <file>', 'read a log from this file')
    .option('--offline', 'ask no cluster; rank the candidate causes')
    .addOption(argocdOption());
  addClusterFlags(addReportFlags(command)).action(run);
}
