import { type FindingGroup, formatOwner } from './verdict.ts';

export interface RemedyPart {
  type: 'prose' | 'command' | 'manifest' | 'diff';
  text: string;
}

/** A remedy's prose, and the commands and manifests in it that a reader copies. */
export function remedyParts(remedy: string): RemedyPart[] {
  const parts: RemedyPart[] = [];
  for (const line of remedy.split('\n').filter(Boolean)) {
    const last = parts.at(-1);
    if (line.startsWith('$ ')) parts.push({ type: 'command', text: line.slice(2) });
    else if (!line.startsWith('  ')) parts.push({ type: 'prose', text: line });
    else if (last?.type === 'manifest') last.text += `\n${line.slice(2)}`;
    else parts.push({ type: 'manifest', text: line.slice(2) });
  }
  return parts;
}

/** The labelled facts of a finding, beside its cause and remedy. Those that it lacks are left out. */
export function factsOf(finding: FindingGroup, inFleet: boolean): [label: string, values: string[]][] {
  const { cluster, webhooks, location, blocks = [], evidence, owner } = finding;
  const facts: [string, string[]][] = [
    ['Cluster', inFleet && cluster ? [cluster] : []],
    ['Webhook', webhooks],
    ['At', location ? [`${location.file}:${location.line}`] : []],
    ['Blocks', blocks],
    ['Evidence', evidence],
    ['Owner', owner ? [formatOwner(owner)] : []],
  ];
  return facts.filter(([, values]) => values.length > 0);
}

export function badgesOf({ active, inBaseline }: FindingGroup): string[] {
  return [...(active ? ['failing now'] : []), ...(inBaseline ? ['in the baseline'] : [])];
}
