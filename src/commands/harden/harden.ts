import type { Render } from '../../analysis/delivery/delivery.ts';
import { modelOf } from '../../analysis/delivery/models.ts';
import type { Finding, Unknown } from '../../model/finding.ts';
import { type KubeObject, type Manifest, refKey } from '../../model/objects.ts';
import { addChecksums } from '../../repairs/manifests/checksums.ts';
import { breakDeadlocks } from '../../repairs/manifests/deadlocks.ts';
import { Draft, type HardenOptions, type Note } from '../../repairs/manifests/draft.ts';
import { resolveDuplicates } from '../../repairs/manifests/duplicates.ts';
import { recreateHooks, rerunSettingsHooks } from '../../repairs/manifests/hooks.ts';
import { dropPlaceholders } from '../../repairs/manifests/placeholders.ts';
import { describeFault, newFaults, withoutSideEffects } from '../../repairs/side-effects.ts';
import type { Diagnosed } from '../../report/diagnose.ts';
import { hasCause } from '../../rules/causes.ts';
import { lint } from '../lint/lint.ts';

export interface Hardened {
  /** For each manifest given: the very same object, a changed copy, or nothing. */
  objects: (KubeObject | undefined)[];
  changes: Note[];
  /** The faults that are still there. */
  left: Note[];
  /** What `lint` says of the result. */
  findings: Finding[];
  unknown: Unknown[];
}

// Duplicates go first, since they decide what is installed.
const FIXES = [resolveDuplicates, rerunSettingsHooks, recreateHooks, dropPlaceholders, addChecksums, breakDeadlocks];

function fixed(
  manifests: readonly Manifest[],
  options: HardenOptions,
  allows: (edit: string) => boolean,
  again?: readonly Manifest[],
): Draft {
  const draft = new Draft(manifests, options, allows, again);
  for (const fix of FIXES) fix(draft);
  return draft;
}

function isMeant(finding: Finding, { tool, keepsTwins }: HardenOptions): boolean {
  // With no tool named, Helm's model stands in, but Helm will never uninstall the result.
  const isHelmsAlone = !keepsTwins && modelOf(tool).isHelm && hasCause(finding, 'hook-leftover', 'outlives-release');
  // Before Kubernetes 1.28 every exemption is wide, which its note says.
  return isHelmsAlone || finding.rule === 'wide-exemption';
}

/**
 * Fixes the faults that can be fixed in manifests. It never weakens a failure policy, or brings a fault of its own.
 * A second render of them only shows what is random.
 */
export function harden(manifests: readonly Manifest[], options: HardenOptions, second?: readonly Manifest[]): Hardened {
  const { tool, kubeVersion, capturedAt, ignore } = options;
  const examine = (render: Render): Diagnosed =>
    lint({ tool, settings: options.settings, render }, { kubeVersion, capturedAt }, ignore);
  let input: Finding[] | undefined;
  const before = (): Finding[] => (input ??= examine({ manifests, second }).findings);
  const proposed = new Map<string, Note>();
  const { result, withheld } = withoutSideEffects((allows) => {
    const draft = fixed(manifests, options, allows, second);
    for (const [edit, note] of draft.edits) proposed.set(edit, note);
    const diagnosed = examine({
      manifests: draft.manifests,
      second: second && fixed(second, options, allows, manifests).manifests,
    });
    const unmeant = diagnosed.findings.filter((finding) => !isMeant(finding, options));
    const edits = new Map([...draft.edits].map(([edit, { object }]) => [edit, object]));
    return { ...diagnosed, draft, edits, faults: edits.size > 0 ? newFaults(before, unmeant) : [] };
  });
  const { draft, findings, unknown } = result;
  const refused = [...proposed].flatMap(([edit, { rule, object }]) => {
    const fault = withheld.get(edit);
    return fault ? [{ rule, object, text: `the fix would cause ${describeFault(fault)}` }] : [];
  });
  const left = [...draft.left, ...refused];
  const explained = new Set(left.map(({ rule, object }) => `${rule} ${refKey(object)}`));
  const others = findings
    .filter(({ rule, object, severity }) => severity !== 'info' && !explained.has(`${rule} ${refKey(object)}`))
    .map(({ rule, object, webhook, message }) => ({
      rule,
      object,
      text: webhook ? `${webhook}: ${message}` : message,
    }));
  return { objects: draft.objects, changes: draft.changes, left: [...left, ...others], findings, unknown };
}
