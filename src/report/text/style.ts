import { styleText } from 'node:util';
import { isCommand, partsOf, type Remedy, remedyText, shellText } from '../../model/remedy.ts';

export interface TextStyle {
  colour: boolean;
  width: number;
  verbose: boolean;
}

export type Tone = 'red' | 'yellow' | 'green' | 'cyan' | 'bold' | 'dim';

const MIN_COLUMN_WIDTH = 20;
// Control codes other than a line break, and the marks that reverse the direction of text.
const UNPRINTABLE = /(?!\n)[\p{Cc}\u2028-\u202e\u2066-\u2069]/gu;

/** Text from a cluster or a file, made harmless to a terminal. */
export function printable(text: string): string {
  return text.replace(UNPRINTABLE, (code) => (code === '\t' ? ' ' : code === '\r' ? '' : '\ufffd'));
}

export function paint(style: TextStyle, tone: Tone, text: string): string {
  return style.colour ? styleText(tone, text, { validateStream: false }) : text;
}

function wrapLine(line: string, width: number): string[] {
  const lines: string[] = [];
  let rest = line;
  while (rest.length > width) {
    const space = rest.lastIndexOf(' ', width);
    lines.push(rest.slice(0, space > 0 ? space : width));
    // Where the window happens to end must not make a command of prose.
    rest = rest.slice(space > 0 ? space + 1 : width).replace(/^ *(?=\$ )/, '… ');
  }
  return [...lines, rest];
}

/** Printable lines that fit the window after `indent` columns. */
export function wrap(style: TextStyle, text: string, indent: number = 0): string[] {
  const width = Math.max(style.width - indent, MIN_COLUMN_WIDTH);
  return printable(text)
    .split('\n')
    .flatMap((line) => wrapLine(line, width));
}

/** A coloured mark, such as `✗`, with its text hanging beside it. */
export function marked(style: TextStyle, tone: Tone, mark: string, text: string): string[] {
  const margin = ' '.repeat(mark.length + 1);
  return wrap(style, text, margin.length).map((line, index) =>
    index === 0 ? `${paint(style, tone, mark)} ${line}` : margin + line,
  );
}

/** Prose is wrapped. Commands and manifests stay whole, so that they can be copied. */
export function remedyLines(style: TextStyle, remedy: Remedy, indent: number, commandMargin: string = ''): string[] {
  return partsOf(remedy).flatMap((part) => {
    if (typeof part === 'string') return wrap(style, part.replaceAll('\n\n', '\n'), indent);
    if (isCommand(part)) return commandMargin + paint(style, 'cyan', printable(shellText(part)));
    return printable(remedyText(part)).split('\n');
  });
}

const LABEL_WIDTH = 10;

/** An indented label, such as `Evidence`, with its values in a column beside it. */
export function labelled(style: TextStyle, label: string, values: Remedy = []): string[] {
  return remedyLines(style, values, LABEL_WIDTH + 2).map(
    (line, index) =>
      `  ${index === 0 ? paint(style, 'dim', label.padEnd(LABEL_WIDTH)) : ' '.repeat(LABEL_WIDTH)}${line}`,
  );
}

export function spaced(paragraphs: readonly string[][]): string[] {
  return paragraphs.flatMap((lines, index) => (index > 0 ? ['', ...lines] : lines));
}
