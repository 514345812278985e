// Everything that is printed or logged passes through here: credentials are masked, and text from an input stays text.
import { type IsLocal, maskCredentials } from '../model/mask.ts';
import { isRecord } from '../model/objects.ts';
import { isCopyable, LINE_BREAKS } from '../model/shell.ts';

const LEFT_OUT = 'What to copy here is left out, since it holds a credential. Make this change by hand.';
const SENTENCE = /^[A-Z][A-Za-z]*[ ,./:]/;

/** Breaks up what GitHub Actions, Azure Pipelines and TeamCity would obey in a job's log. */
export function withoutDirectives(output: string): string {
  return output.replace(/^([^\S\n]*:)(?=:)/gm, '$1 ').replace(/#(?=#[a-z]{0,20}\[)/gi, '# ');
}

/** One line of prose, however many the text has. */
export function harmlessLine(text: string, isLocal?: IsLocal): string {
  const line = maskCredentials(text, isLocal).replace(LINE_BREAKS, ' ');
  return withoutDirectives(line.replace(/^\s*(?=\$\s)/, '… '));
}

/**
 * A text of several lines, such as a remedy. A line starts only with a sentence, or as a command or manifest that
 * `shell.ts` made. What holds a credential is not offered for copying, since it would write the mask into a cluster.
 */
export function harmlessText(text: string, isLocal?: IsLocal): string {
  const blocks: { lines: string[]; isProse: boolean }[] = [];
  for (const line of text.split('\n')) {
    const last = blocks.at(-1);
    const isProse = !isCopyable(line);
    const continues = isProse ? !SENTENCE.test(line) : line.startsWith(' ') && last?.lines[0]?.startsWith(' ');
    if (isProse && last && line.trim() === '') continue;
    if (last?.isProse === isProse && continues) last.lines.push(isProse ? line.trim() : line);
    else blocks.push({ lines: [isProse && last && !SENTENCE.test(line) ? `… ${line.trim()}` : line], isProse });
  }
  const shown = blocks.map(({ lines, isProse }) => {
    if (isProse) return harmlessLine(lines.join(' '), isLocal).trimStart();
    const whole = lines.join('\n');
    return maskCredentials(whole, isLocal) === whole ? withoutDirectives(whole) : LEFT_OUT;
  });
  return shown.join('\n');
}

const TEXT_FIELDS = new Set(['remedy', 'next', 'summary', 'why', 'notes']);

function harmlessField(field: string, value: unknown, isLocal?: IsLocal): unknown {
  // They are for the planners, and no format shows them.
  if (field === 'facts') return value;
  if (Array.isArray(value)) return value.map((item) => harmlessField(field, item, isLocal));
  if (isRecord(value)) return harmless(value, isLocal);
  if (typeof value !== 'string') return value;
  if (field === 'patch') return maskCredentials(value) === value ? value : `# ${LEFT_OUT}`;
  // A place in a file is no address, and a context's name goes into commands.
  if (field === 'file' || field === 'cluster') return harmlessLine(value, () => true);
  return TEXT_FIELDS.has(field) ? harmlessText(value, isLocal) : harmlessLine(value, isLocal);
}

/** A copy of a report or a log entry in which every string is harmless, at any depth. */
export function harmless<T extends object>(data: T, isLocal?: IsLocal): T {
  const fields = Object.entries(data).map(([field, value]) => [field, harmlessField(field, value, isLocal)]);
  return Object.fromEntries(fields) as T;
}
