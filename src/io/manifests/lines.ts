/** Gives the line of an offset. It is quickest when the offsets ascend. */
export function lineCounter(text: string, firstLine: number = 1): (offset: number) => number {
  let line = firstLine;
  let lineStart = 0;
  let lineEnd = text.indexOf('\n');
  return (offset) => {
    if (offset < lineStart) [line, lineStart, lineEnd] = [firstLine, 0, text.indexOf('\n')];
    while (lineEnd >= 0 && lineEnd < offset) {
      line++;
      lineStart = lineEnd + 1;
      lineEnd = text.indexOf('\n', lineStart);
    }
    return line;
  };
}

/** The offset at which the next line starts, or the end of the text. */
export function nextLine(text: string, offset: number): number {
  return text.indexOf('\n', offset) + 1 || text.length;
}
