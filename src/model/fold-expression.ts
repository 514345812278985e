const MAX_WIDTH = 90;

/** A CEL expression as the lines of a folded YAML scalar (`>-`). Each break stands for one space, so the text is read back exactly. */
export function foldExpression(expression: string): string[] {
  const pieces = expression
    .split(/(?<=\S) (?=&& |\|\| )/)
    .flatMap((piece) => (piece.length > MAX_WIDTH ? piece.split(/(?<=,| in| ==| \+) (?=\S)/) : piece));
  const lines: string[] = [];
  for (const piece of pieces) {
    const fits = (lines.at(-1)?.length ?? MAX_WIDTH) + piece.length < MAX_WIDTH;
    lines.push(fits ? `${lines.pop()} ${piece}` : piece);
  }
  return lines;
}
