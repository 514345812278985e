import type { Finding, Unknown } from '../../model/finding.ts';
import { formatRef, keyOf, type Manifest, refKey } from '../../model/objects.ts';
import { hasCause } from '../../rules/causes.ts';

/**
 * An upgrade that writes only one of a bundle and its Secret brings together certificates from two renders.
 * That is `unstable-certificate`'s to report, and no fault where Helm's lookup keeps the first.
 */
export function withoutRenderedMismatches(
  findings: readonly Finding[],
  lookingUp: readonly Manifest[],
): { findings: Finding[]; unknown: Unknown[] } {
  const halfReplaced = new Set(
    findings
      .filter((finding) => hasCause(finding, 'unstable-certificate', 'half-replaced'))
      .map(({ object }) => refKey(object)),
  );
  const mismatches = findings.filter(
    (finding) => finding.rule === 'certificate-mismatch' && !hasCause(finding, 'certificate-mismatch', 'wrong-name'),
  );
  const doubtful = mismatches.filter((finding) =>
    lookingUp.some(({ object }) => object.kind === 'Secret' || keyOf(object) === refKey(finding.object)),
  );
  const dropped = new Set([...doubtful, ...mismatches.filter(({ object }) => halfReplaced.has(refKey(object)))]);
  return {
    findings: findings.filter((finding) => !dropped.has(finding)),
    unknown: [...new Set(doubtful.map(({ object }) => formatRef(object)))].map((name) => ({
      what: `whether the caBundle of ${name} still signs its serving certificate`,
      why: 'the chart reuses a certificate through lookup, which finds nothing without a cluster',
    })),
  };
}
