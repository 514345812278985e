import type { Finding, Unknown } from '../../model/finding.ts';
import { type KubeObject, type Manifest, refKey } from '../../model/objects.ts';
import { addChecksums } from '../../repairs/manifests/checksums.ts';
import { breakDeadlocks } from '../../repairs/manifests/deadlocks.ts';
import { Draft, type HardenOptions, type Note } from '../../repairs/manifests/draft.ts';
import { resolveDuplicates } from '../../repairs/manifests/duplicates.ts';
import { recreateHooks, rerunSettingsHooks } from '../../repairs/manifests/hooks.ts';
import { dropPlaceholders } from '../../repairs/manifests/placeholders.ts';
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

function fixed(manifests: readonly Manifest[], options: HardenOptions): Draft {
  const draft = new Draft(manifests, options);
  for (const fix of FIXES) fix(draft);
  return draft;
}

/**
 * Fixes the faults that can be fixed in manifests. It never weakens a failure policy.
 * A second render of them only shows what is random.
 */
export function harden(manifests: readonly Manifest[], options: HardenOptions, second?: readonly Manifest[]): Hardened {
  const draft = fixed(manifests, options);
  const { tool, kubeVersion, capturedAt, ignore } = options;
  const { findings, unknown } = lint(
    {
      tool,
      settings: options.settings,
      render: { manifests: draft.manifests, second: second && fixed(second, options).manifests },
    },
    { kubeVersion, capturedAt },
    ignore,
  );
  const explained = new Set(draft.left.map(({ rule, object }) => `${rule} ${refKey(object)}`));
  const others = findings
    .filter(({ rule, object, severity }) => severity !== 'info' && !explained.has(`${rule} ${refKey(object)}`))
    .map(({ rule, object, webhook, message }) => ({
      rule,
      object,
      text: webhook ? `${webhook}: ${message}` : message,
    }));
  return { objects: draft.objects, changes: draft.changes, left: [...draft.left, ...others], findings, unknown };
}
