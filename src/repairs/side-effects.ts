// No edit may cure one fault with another, so the rules are run on the result before it is offered or made.
import { type Finding, SEVERITIES } from '../model/finding.ts';
import { formatRef, type ObjectRef, refKey } from '../model/objects.ts';

/** The result of making some of the edits. */
export interface Trial {
  /** Those that were made, in order, each with the object that it is for. */
  edits: ReadonlyMap<string, ObjectRef | undefined>;
  /** What they bring. */
  faults: Finding[];
}

// A trial runs all the rules. Past this many, the edits are withheld together.
const MAX_TRIALS = 48;

/** The errors and warnings that were absent or milder before. `before` is called only if there are any. */
export function newFaults(before: () => readonly Finding[], after: readonly Finding[]): Finding[] {
  const faults = after.filter(({ severity }) => severity !== 'info');
  if (faults.length === 0) return [];
  const known = new Map(before().map(({ id, severity }) => [id, SEVERITIES.indexOf(severity)]));
  return faults.filter(({ id, severity }) => SEVERITIES.indexOf(severity) < (known.get(id) ?? SEVERITIES.length));
}

export function describeFault({ rule, object, webhook, message }: Finding): string {
  return `${rule} on ${webhook ?? formatRef(object)}: ${message}`;
}

/**
 * Finds the edits that bring a fault, and gives the result without them. Where none does, that takes one trial.
 * `attempt` makes the edits that it is allowed to.
 */
export function withoutSideEffects<T extends Trial>(
  attempt: (allows: (edit: string) => boolean) => T,
): { result: T; withheld: Map<string, Finding> } {
  const withheld = new Map<string, Finding>();
  let trials = 0;
  const faultsOf = (allows: (edit: string) => boolean): Set<string> => {
    trials++;
    return new Set(attempt((edit) => !withheld.has(edit) && allows(edit)).faults.map(({ id }) => id));
  };
  // A fault is mostly on the edited object, and one trial settles all of those.
  const blameNearest = ({ edits, faults }: Trial): [string, Finding][] => {
    const firstOn = new Map([...edits].reverse().map(([edit, object]) => [object && refKey(object), edit]));
    const suspects = new Map<string, Finding>();
    for (const fault of faults) {
      const edit = firstOn.get(refKey(fault.object));
      if (edit !== undefined) suspects.set(edit, fault);
    }
    const left = suspects.size > 0 ? faultsOf((edit) => !suspects.has(edit)) : undefined;
    return [...suspects].filter(([, { id }]) => !left?.has(id));
  };
  const bisect = (edits: string[], { id }: Finding): string[] => {
    let [harmless, harmful] = [0, edits.length];
    while (harmful - harmless > 1) {
      const middle = Math.floor((harmless + harmful) / 2);
      const first = new Set(edits.slice(0, middle));
      if (faultsOf((edit) => first.has(edit)).has(id)) harmful = middle;
      else harmless = middle;
    }
    return edits.slice(harmless, harmful);
  };
  for (;;) {
    const result = attempt((edit) => !withheld.has(edit));
    const [fault] = result.faults;
    const edits = [...result.edits.keys()];
    if (!fault || edits.length === 0) return { result, withheld };
    const isSpent = ++trials > MAX_TRIALS;
    const nearest = isSpent ? [] : blameNearest(result);
    for (const [edit, brought] of nearest) withheld.set(edit, brought);
    if (nearest.length === 0) for (const edit of isSpent ? edits : bisect(edits, fault)) withheld.set(edit, fault);
  }
}
