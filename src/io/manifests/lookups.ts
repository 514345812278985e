interface Body {
  looksUp: boolean;
  /** The names that it includes. One that starts with a slash is the end of a file's path. */
  includes: Set<string>;
}

const LOOKUP = /(?<![\w.$])lookup\b/g;
const STRING = /"(?:[^"\\]|\\.)*"|`[^`]*`/g;

/** Where the text between each pair of double braces starts and ends, but for comments. */
function* actionsIn(text: string): Generator<[start: number, end: number]> {
  for (let open = text.indexOf('{{'); open >= 0; ) {
    const isComment = /^(?:-\s+)?\/\*/.test(text.slice(open + 2, open + 12));
    const close = text.indexOf('}}', isComment ? Math.max(open, text.indexOf('*/', open)) : open);
    if (close < 0) return;
    if (!isComment) yield [open + 2, close];
    open = text.indexOf('{{', close);
  }
}

function addBodies(path: string, text: string, bodies: Map<string, Body>): void {
  const begin = (name: string): Body => {
    const body = bodies.get(name) ?? { looksUp: false, includes: new Set<string>() };
    bodies.set(name, body);
    return body;
  };
  const file = begin(path);
  const open: Body[] = [];
  for (const span of actionsIn(text)) {
    const action = text.slice(...span).replace(/^-?\s*/, '');
    const body = open.at(-1) ?? file;
    const code = action.replace(STRING, '""');
    if (code.search(LOOKUP) >= 0) body.looksUp = true;
    if (/(?<![\w.$])(?:include|template|block)\b/.test(code)) {
      for (const [literal] of action.matchAll(STRING)) body.includes.add(literal.slice(1, -1));
    }
    const defined = /^(?:define|block)\s+"([^"]*)"/.exec(action)?.[1];
    if (defined !== undefined) open.push(begin(defined));
    else if (/^(?:if|range|with)\b/.test(code)) open.push(body);
    else if (/^end\b/.test(code)) open.pop();
  }
}

/** The templates that call `lookup`, themselves or through what they include. */
export function templatesUsingLookup(files: ReadonlyMap<string, { text: string }>): Set<string> {
  const bodies = new Map<string, Body>();
  for (const [path, { text }] of files) if (/(?:^|\/)templates\//.test(path)) addBodies(path, text, bodies);

  // A set's iterator also visits what is added on the way.
  const using = new Set([...bodies].flatMap(([name, { looksUp }]) => (looksUp ? [name] : [])));
  for (const used of using) {
    const suffix = files.has(used) ? used.slice(used.lastIndexOf('templates/') + 'templates'.length) : used;
    for (const [name, { includes }] of bodies) if (includes.has(used) || includes.has(suffix)) using.add(name);
  }
  return new Set([...using].filter((name) => files.has(name)));
}

/** Where the arguments that start at `from` end. */
function endOfCall(code: string, from: number): number {
  let depth = 0;
  for (let index = from; index < code.length; index++) {
    if (depth === 0 && (code[index] === ')' || code[index] === '|')) return index;
    if (code[index] === '(') depth++;
    if (code[index] === ')') depth--;
  }
  return code.replace(/\s-$/, '').length;
}

/** The template with each `lookup` reading from `source`, an expression for nested dictionaries. */
export function withLookupsIn(source: string, text: string): string {
  const edits = [...actionsIn(text)].flatMap(([start, end]) => {
    const code = text.slice(start, end).replace(STRING, (literal) => '"'.repeat(literal.length));
    return [...code.matchAll(LOOKUP)].flatMap(({ index, 0: word }) => [
      { at: start + index, length: word.length, insert: 'dig' },
      { at: start + endOfCall(code, index), length: 0, insert: ` (dict) ${source} ` },
    ]);
  });
  return edits
    .sort((a, b) => b.at - a.at)
    .reduce((edited, { at, length, insert }) => edited.slice(0, at) + insert + edited.slice(at + length), text);
}
