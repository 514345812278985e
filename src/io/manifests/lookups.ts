interface Body {
  looksUp: boolean;
  /** The names that it includes. One that starts with a slash is the end of a file's path. */
  includes: Set<string>;
}

const STRING = /"(?:[^"\\]|\\.)*"|`[^`]*`/g;

/** What stands between each pair of double braces, but for comments. */
function* actionsIn(text: string): Generator<string> {
  for (let open = text.indexOf('{{'); open >= 0; ) {
    const isComment = /^(?:-\s+)?\/\*/.test(text.slice(open + 2, open + 12));
    const close = text.indexOf('}}', isComment ? Math.max(open, text.indexOf('*/', open)) : open);
    if (close < 0) return;
    if (!isComment) yield text.slice(open + 2, close).replace(/^-?\s*/, '');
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
  for (const action of actionsIn(text)) {
    const body = open.at(-1) ?? file;
    const code = action.replace(STRING, '""');
    if (/(?<![\w.$])lookup\b/.test(code)) body.looksUp = true;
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
