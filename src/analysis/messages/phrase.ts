// Patterns for unwrapped text. A wrap may fall between any two characters, and every repetition is bounded.

const SLOTS: Record<string, string> = {
  name: '[\\w.:\\n-]{1,300}',
  word: '[\\w.\\n-]{1,300}',
  maybe: '[\\w.:\\n-]{0,300}',
  path: '[\\w./\\n-]{1,300}',
  kind: '[\\w\\n]{1,70}?',
  number: '[\\d\\n]{1,8}',
  quoted: '[^"\\r]{0,300}',
};

function literal(character: string, next: string | undefined): string {
  if (character === ' ') return '[ \\n]{0,4}';
  if (character === '_') return ' ';
  // CSV doubles its quotes, and so does YAML between single ones.
  const source =
    character === '"' ? `["'](?:\\n?["']){0,6}` : character === "'" ? `["']{1,4}` : character.replace(/\W/, '\\$&');
  // Each wrap has only one way to match.
  return next === ' ' ? source : `${source}\\n?`;
}

/** The source of a pattern. `<kind>` captures a slot of that kind, `{…}` is optional, and `_` is an unwrapped space. */
export function phrase(template: string): string {
  return template.replace(/<(\w+)>|./g, (token, slot: string | undefined, at: number) => {
    if (slot) return `(${SLOTS[slot]})`;
    return token === '{' ? '(?:' : token === '}' ? ')?' : literal(token, template[at + 1]);
  });
}

/** Matches just after a position. */
export function following(template: string): RegExp {
  return new RegExp(phrase(template), 'iy');
}

/** Matches just before a position, reading backward from it. Its first slot is the whole match. */
export function preceding(template: string): RegExp {
  return new RegExp(`(?<=(${phrase(template)}))`, 'iy');
}

export interface Found {
  slots: string[];
  /** The slots as they stand, with their wraps. */
  raw: string[];
  end: number;
}

export function findAt(pattern: RegExp, text: string, position: number): Found | undefined {
  pattern.lastIndex = position;
  const match = pattern.exec(text);
  if (!match) return undefined;
  const raw = match.slice(1).map((slot: string | undefined) => slot ?? '');
  return { slots: raw.map((slot) => slot.replaceAll('\n', '')), raw, end: pattern.lastIndex };
}
