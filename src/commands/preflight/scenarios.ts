import { namedScenario, type Scenario, zoneScenarios } from '../../analysis/drain/scenario.ts';
import { UserError } from '../../model/errors.ts';
import { listSome } from '../../model/phrases.ts';
import { formatSelector, type LabelSelector, selects } from '../../model/selectors.ts';
import type { Snapshot } from '../../model/snapshot.ts';

export interface Choice {
  names: readonly string[];
  selector?: LabelSelector;
  sudden: boolean;
}

/** Where the nodes were not all read, the pods name some more. */
function knownNodes(snapshot: Snapshot): string[] {
  const listed = snapshot.all('Node').map(({ metadata }) => metadata.name);
  const hosts = snapshot.whyUnread({ kind: 'Node' })
    ? snapshot.all('Pod').flatMap(({ spec }) => spec?.nodeName ?? [])
    : [];
  return [...new Set([...listed, ...hosts])];
}

/** Empty if the user chose none. A mistyped name must not read as "safe to drain". */
export function chosenNodes(snapshot: Snapshot, { names, selector }: Choice): string[] {
  const unread = snapshot.whyUnread({ kind: 'Node' });
  if (selector) {
    const matching = snapshot.all('Node').filter(({ metadata }) => selects(selector, metadata.labels));
    if (matching.length > 0) return matching.map(({ metadata }) => metadata.name);
    const caveat = unread ? ` among those that are known. The full list is missing: ${unread}` : '';
    throw new UserError(`No node matches ${formatSelector(selector)}${caveat}.`);
  }
  const known = knownNodes(snapshot);
  const wanted = [...new Set(names.map((name) => name.replace(/^(nodes?|no)\//, '')))];
  const stranger = wanted.find((name) => !known.includes(name));
  // Without the full list, the rule reports it as unknown.
  if (stranger === undefined || unread) return wanted;
  throw new UserError(`There is no node "${stranger}".${known.length > 0 ? ` There are ${listSome(known, 8)}.` : ''}`);
}

export function scenariosOf(snapshot: Snapshot, choice: Choice): Scenario[] {
  const { sudden } = choice;
  const chosen = chosenNodes(snapshot, choice);
  if (chosen.length > 0) return [namedScenario(chosen, sudden)];
  const singles = knownNodes(snapshot).map((name): Scenario => ({ type: 'node', name, nodes: [name], sudden }));
  // A zone of which only some nodes are known would look safer than it is.
  return snapshot.whyUnread({ kind: 'Node' }) ? singles : [...singles, ...zoneScenarios(snapshot.all('Node'), sudden)];
}
