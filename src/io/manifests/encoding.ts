/** By a text's first two bytes: a byte-order mark, or the zero beside an ASCII character. */
export function encodingOf([first, second]: Buffer): 'utf-8' | 'utf-16le' | 'utf-16be' {
  if ((first === 0xfe && second === 0xff) || (first === 0 && second)) return 'utf-16be';
  return (first === 0xff && second === 0xfe) || (first && second === 0) ? 'utf-16le' : 'utf-8';
}
