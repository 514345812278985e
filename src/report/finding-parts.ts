import { isCommand, partsOf, type Remedy, shellText } from '../model/remedy.ts';
import { type FindingGroup, formatOwner } from './verdict.ts';

/** A paragraph or a code block, in the formats that have them. */
export interface Block {
  type: 'prose' | 'command' | 'manifest' | 'diff';
  text: string;
}

export function remedyBlocks(remedy: Remedy): Block[] {
  return partsOf(remedy).flatMap((part): Block | Block[] => {
    if (typeof part === 'string') return part.split('\n').flatMap((text) => (text ? { type: 'prose', text } : []));
    return { type: part.type, text: isCommand(part) ? shellText(part) : part.lines.join('\n') };
  });
}

/** The labelled details of a finding, beside its cause and remedy. Those that it lacks are left out. */
export function detailsOf(finding: FindingGroup, inFleet: boolean): [label: string, values: string[]][] {
  const { cluster, webhooks, location, blocks = [], evidence, owner } = finding;
  const details: [string, string[]][] = [
    ['Cluster', inFleet && cluster ? [cluster] : []],
    ['Webhook', webhooks],
    ['At', location ? [`${location.file}:${location.line}`] : []],
    ['Blocks', blocks],
    ['Evidence', evidence],
    ['Owner', owner ? [formatOwner(owner)] : []],
  ];
  return details.filter(([, values]) => values.length > 0);
}

export function badgesOf({ active, inBaseline }: FindingGroup): string[] {
  return [...(active ? ['failing now'] : []), ...(inBaseline ? ['in the baseline'] : [])];
}
