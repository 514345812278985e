import { releasesOf } from '../analysis/ownership/owners.ts';
import type { Release } from '../model/release.ts';
import type { RuleContext } from './rule.ts';

export function isInScope({ namespace: scope }: RuleContext, namespace: string | undefined): boolean {
  return scope === undefined || scope === namespace;
}

/** The releases that deliver anything to the namespace under examination. */
export function releasesInScope(context: RuleContext): Release[] {
  return releasesOf(context.snapshot).filter(({ current }) =>
    current?.members.some(({ object }) => isInScope(context, object.namespace)),
  );
}
