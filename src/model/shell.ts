import type { ObjectRef } from './objects.ts';

const MAX_REMEMBERED = 100_000;

// A remedy is one string, in which a name with a line break could pose as a command. So the lines made here are known.
const made = new Set<string>();

function remembered(line: string): string {
  made.delete(line);
  made.add(line);
  for (const oldest of made) {
    if (made.size <= MAX_REMEMBERED) break;
    made.delete(oldest);
  }
  return line;
}

/** Whether this file made the line. A report offers no other line to be copied. */
export function isCopyable(line: string): boolean {
  return made.has(line);
}

export const LINE_BREAKS = /\r\n|[\n\v\f\r\u0085\u2028\u2029]/g;

function quote(word: string): string {
  if (/^[\w@%+=:,./-]+$/.test(word)) return word;
  // A line break would end the printed command, so it is shown as a space. `##` starts a directive in a CI log.
  return `'${word
    .replace(LINE_BREAKS, ' ')
    .replaceAll("'", `'\\''`)
    .replace(/#(?=#)/g, "#''")}'`;
}

/** A line of a remedy that can be pasted into a shell, whatever the words hold. */
export function commandLine(...words: string[]): string {
  return remembered(`$ ${words.map(quote).join(' ')}`);
}

/** A command with more arguments straight after its program. */
export function withArguments(line: string, words: readonly string[]): string {
  const longer = line.replace(/^\$ \S+/, (start) => [start, ...words.map(quote)].join(' '));
  return isCopyable(line) ? remembered(longer) : longer;
}

/** A kubectl command on one object, such as `kubectl rollout restart deployment/hook -n policy`. */
export function kubectlOn(verb: string, { kind, name, namespace }: ObjectRef, ...rest: string[]): string {
  const where = namespace ? ['-n', namespace] : [];
  return commandLine('kubectl', ...verb.split(' '), `${kind.toLowerCase()}/${name}`, ...where, ...rest);
}

/** A line of a remedy that is part of a manifest to copy. */
export function manifestLine(yaml: string): string {
  return remembered(`  ${yaml.replace(LINE_BREAKS, ' ')}`);
}
