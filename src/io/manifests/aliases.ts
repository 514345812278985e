import { EVENT_ID, type Event, YAMLException } from 'js-yaml';
import { MAX_LEVELS, TOO_DEEP } from './limits.ts';

interface Extent {
  size: number;
  depth: number;
  open: boolean;
}

/** Refuses aliases that form a cycle, or that make a document far larger or deeper than its text. */
export function checkAliases(events: Event[], text: string): void {
  if (!events.some((event) => event.type === EVENT_ID.ALIAS)) return;
  let allowance = 100_000 + 50 * text.length;
  const anchors = new Map<string, Extent>();
  const parents: Extent[] = [];
  const addToParent = ({ size, depth }: Extent): void => {
    const parent = parents.at(-1);
    if (!parent) return;
    parent.size += size;
    parent.depth = Math.max(parent.depth, depth + 1);
  };

  for (const event of events) {
    if (event.type === EVENT_ID.DOCUMENT) continue;
    if (event.type === EVENT_ID.POP) {
      const closed = parents.pop();
      if (closed) addToParent(Object.assign(closed, { open: false }));
    } else if (event.type === EVENT_ID.ALIAS) {
      const refuse = (reason: string): never => YAMLException.throwAt(text, event.anchorStart, reason);
      const target = anchors.get(text.slice(event.anchorStart, event.anchorEnd)) ?? refuse('an alias has no anchor');
      if (target.open) refuse('an alias refers to a value that contains it, which is a cycle');
      if (parents.length + target.depth > MAX_LEVELS) refuse(`with its aliases, the document ${TOO_DEEP}`);
      allowance -= target.size;
      if (allowance < 0) refuse('aliases expand the document beyond the limit of 50 times its size');
      addToParent(target);
    } else {
      const extent =
        event.type === EVENT_ID.SCALAR
          ? { size: 1 + event.valueEnd - event.valueStart, depth: 0, open: false }
          : { size: 1, depth: 1, open: true };
      if (event.anchorStart >= 0) anchors.set(text.slice(event.anchorStart, event.anchorEnd), extent);
      if (extent.open) parents.push(extent);
      else addToParent(extent);
    }
  }
}
