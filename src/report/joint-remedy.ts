// One remedy for all the findings of a cause: each step once, with every command that any of them needs.
import type { Finding } from '../model/finding.ts';
import { cached, groupBy, preferring, uniqueBy } from '../model/groups.ts';
import { type Command, isCommand, partsOf, type Remedy, type RemedyPart, remedyText } from '../model/remedy.ts';
import { type FindingGroup, namerFor } from './finding-groups.ts';

/** A sentence of one finding's remedy, with the commands and manifests that follow it. */
interface Step {
  finding: Finding;
  lead?: string;
  toCopy: Exclude<RemedyPart, string>[];
}

function stepsOf(finding: Finding): Step[] {
  const steps: Step[] = [];
  for (const part of partsOf(finding.remedy)) {
    if (typeof part === 'string') steps.push({ finding, lead: part, toCopy: [] });
    else if (steps.length === 0) steps.push({ finding, toCopy: [part] });
    else steps.at(-1)?.toCopy.push(part);
  }
  return steps;
}

function aroundName({ words, joinable }: Command): [before: string[], after: string[]] {
  const index = joinable === undefined ? words.length : words.lastIndexOf(joinable);
  return [words.slice(0, index), words.slice(index + 1)];
}

/** The same for steps that differ only in what their commands act on. */
function stepKey({ lead, toCopy }: Step): string {
  const joinable = toCopy.filter(isCommand).find((command) => command.joinable !== undefined);
  const shape = toCopy.map((part) => (isCommand(part) ? part.type : part.lines));
  return JSON.stringify([joinable ? aroundName(joinable) : lead, shape]);
}

/** Like steps together, in an order that keeps each finding's own. */
function alignSteps(members: readonly Finding[]): Step[][] {
  const order: Step[][] = [];
  const known = new Map<string, Step[]>();
  for (const member of members) {
    const seen = new Map<string, number>();
    let added: Step[][] = [];
    let reached = -1;
    for (const step of stepsOf(member)) {
      const key = stepKey(step);
      seen.set(key, (seen.get(key) ?? 0) + 1);
      let like = cached(known, `${seen.get(key)}${key}`, () => []);
      const index = like.length > 0 ? order.indexOf(like, reached + 1) : -1;
      if (index >= 0) {
        order.splice(index, 0, ...added);
        reached = index + added.length;
        added = [];
      } else {
        // Another finding has this step earlier than this one may take it.
        if (like.length > 0) like = [];
        added.push(like);
      }
      like.push(step);
    }
    order.push(...added);
  }
  return order;
}

function joined(parts: readonly RemedyPart[]): RemedyPart[] {
  const distinct = uniqueBy(parts, remedyText);
  const commands = distinct.filter(isCommand);
  if (commands.length < distinct.length) return distinct;
  return [...groupBy(commands, (command) => JSON.stringify(aroundName(command))).values()].map((like) => {
    const [before, after] = aroundName(like[0] as Command);
    return { type: 'command', words: [...before, ...like.flatMap(({ joinable }) => joinable ?? []), ...after] };
  });
}

function told(like: Step[]): Remedy {
  const needed = preferring(like, ({ toCopy }) => !toCopy.some((part) => isCommand(part) && part.isCovered));
  const leads = new Set(needed.flatMap(({ lead }) => lead ?? []));
  const places = like[0]?.toCopy.keys() ?? [];
  return [...leads, ...[...places].map((place) => joined(like.flatMap(({ toCopy }) => toCopy[place] ?? [])))];
}

export function jointRemedy(group: FindingGroup): Remedy {
  const { members } = group;
  if (members.length === 1) return members.map(({ remedy }) => remedy);
  const nameOf = namerFor(group);
  const forAll = 'For each of them:';
  let current: string | undefined;
  return alignSteps(members).map((like) => {
    const audience = like.length === members.length ? forAll : `For ${nameOf(like.map(({ finding }) => finding))}:`;
    // A manifest does not say where it goes, as a command does.
    const hasManifest = like[0]?.toCopy.some((part) => !isCommand(part));
    if (audience === current || (audience === forAll && !current && !hasManifest)) return told(like);
    current = audience;
    return [audience, told(like)];
  });
}
