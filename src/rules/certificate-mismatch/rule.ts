import { isAnswering, isNeverCalled, outage, probeEvidence, provenFailure } from '../../analysis/backends/symptoms.ts';
import { allServeWell, type CheckedChain, type Trust, trustOf } from '../../analysis/certificates/trust.ts';
import {
  coversName,
  formatName,
  isSameCertificate,
  namesOf,
  trustPaths,
  type Verification,
} from '../../analysis/certificates/x509.ts';
import { bundleFillerOf } from '../../analysis/ownership/writers.ts';
import type { Callout } from '../../model/callout.ts';
import { listSome } from '../../model/phrases.ts';
import type { Snapshot } from '../../model/snapshot.ts';
import { ownBundleRemedy, reissueRemedy, restartRemedy } from '../certificate-remedies.ts';
import { withOldPods } from '../old-pods.ts';
import { type CalloutDiagnosis, defineCauseRule, type Rule } from '../rule.ts';
import { docs } from './docs.ts';

type Cause = 'wrong-bundle' | 'unusable' | 'intercepted' | 'stale-served' | 'wrong-name' | 'wrong-secret';

type Mismatch = Pick<CalloutDiagnosis<Cause>, 'cause' | 'message' | 'remedy'>;

const VERDICTS: Record<Verification['problem'], string> = {
  none: 'verifies',
  untrusted: 'is not signed by the bundle',
  'wrong-name': 'lacks the name',
  'wrong-usage': 'is not for servers',
  'not-current': 'has run out',
};

function mismatches({ verification: { problem } }: CheckedChain): boolean {
  return problem !== 'none' && problem !== 'not-current';
}

function describeChain({ where, leaf, verification }: CheckedChain): string {
  const names = listSome(namesOf(leaf)) || 'no SAN (the common name does not count)';
  return `${where}: the certificate ${VERDICTS[verification.problem]}; it is for ${names}, from ${formatName(leaf.issuer)}`;
}

function describeTrust({ bundle, stored, served }: Trust): string[] {
  const roots = bundle.map((root) => `${formatName(root.subject)} (SHA-256 ${root.fingerprint256.slice(0, 11)})`);
  const same = served.filter(({ leaf }) => isSameCertificate(leaf, stored?.leaf));
  const others = new Map(
    served.filter((checked) => !same.includes(checked)).map((checked) => [checked.leaf.fingerprint256, checked]),
  );
  return [
    `the bundle holds ${listSome(roots) || 'nothing'}`,
    ...(stored ? [describeChain(stored)] : []),
    ...(same.length > 0 ? [`that certificate is served by ${listSome(same.map(({ where }) => where))}`] : []),
    ...[...others.values()].map(describeChain),
  ];
}

function wrongBundle(snapshot: Snapshot, callout: Callout, { stored, name }: Trust): Mismatch {
  const filler = bundleFillerOf(snapshot, callout);
  return {
    cause: 'wrong-bundle',
    message: `Its caBundle does not sign the serving certificate${stored ? `. The bundle is the odd one: it does not fit ${stored.where}` : ''}.`,
    remedy:
      ownBundleRemedy(snapshot, callout) ??
      (filler
        ? `Have ${filler.description} write the current CA: check that it runs, and read its log.`
        : `Set caBundle to the CA that signs the serving certificate, or issue one for ${name} from a CA in the bundle.`),
  };
}

function mismatchOf(snapshot: Snapshot, callout: Callout, trust: Trust): Mismatch {
  const { stored, served, name } = trust;
  const failure = provenFailure(snapshot, callout);
  const problem = (served.find(mismatches) ?? stored)?.verification.problem;
  if (failure === 'bad-certificate' || (!failure && problem === 'wrong-usage')) {
    const message = 'The API server does not accept the serving certificate.';
    return { cause: 'unusable', message, remedy: reissueRemedy(snapshot, callout) };
  }
  if (allServeWell(snapshot, callout)) {
    return {
      cause: 'intercepted',
      message:
        'The pods serve a certificate that verifies, but the API server is shown another: something on the way answers in their place.',
      remedy:
        "Look for a proxy that ends TLS: a mesh sidecar on this port, or an HTTPS_PROXY in the API server's environment whose NO_PROXY lacks .svc.",
    };
  }
  if (stored?.verification.problem === 'none') {
    return {
      cause: 'stale-served',
      message: `The served certificate is the odd one: the bundle and ${stored.where} agree, but the pods have not loaded that Secret.`,
      remedy: restartRemedy(snapshot, callout),
    };
  }
  if (failure === 'wrong-name' || (failure !== 'unknown-authority' && problem === 'wrong-name')) {
    const message = `The serving certificate does not have ${name} among its SANs.`;
    return { cause: 'wrong-name', message, remedy: reissueRemedy(snapshot, callout) };
  }
  return wrongBundle(snapshot, callout, trust);
}

/** Whether the Secret is surely the serving certificate, and not, say, a client's. */
function isForServing({ stored, bundle, name }: Trust): boolean {
  return stored !== undefined && (coversName(stored.leaf, name) || trustPaths(stored.chain, bundle).length > 0);
}

function oddSecret(snapshot: Snapshot, callout: Callout, trust: Trust): CalloutDiagnosis<Cause> | undefined {
  if (!trust.stored || !mismatches(trust.stored) || !coversName(trust.stored.leaf, trust.name)) return undefined;
  const { problem } = trust.stored.verification;
  return {
    severity: 'warning',
    active: false,
    onlyRisk: true,
    cause: 'wrong-secret',
    message: `${trust.stored.where} is the odd one: its certificate ${VERDICTS[problem]}, so calls will fail once the pods load it.`,
    evidence: describeTrust(trust),
    remedy:
      problem === 'untrusted'
        ? (ownBundleRemedy(snapshot, callout) ??
          "Add the Secret's CA to caBundle before the pods restart, or restore the Secret.")
        : 'Restore the Secret, or issue a certificate for servers, before the pods restart.',
  };
}

export const certificateMismatch: Rule<'certificate-mismatch', Cause> = defineCauseRule({
  id: 'certificate-mismatch',
  culprit: 'secret',
  docs,
  order: 8,
  link: 'Certificate',
  suspectFor: { 1: ['tls-refused', 'unknown-authority', 'wrong-name', 'bad-certificate'], 4: ['discovery'] },
  ruledOutBy: ['no-handshake', 'trusted'],
  examine(callout, snapshot) {
    if (!callout.verifiesCertificate || isNeverCalled(snapshot, callout)) return undefined;
    if (!snapshot.isLive && bundleFillerOf(snapshot, callout)) return undefined;
    const trust = trustOf(snapshot, callout);
    const failure = provenFailure(snapshot, callout);
    const proven = failure === 'unknown-authority' || failure === 'wrong-name' || failure === 'bad-certificate';
    if (!proven) {
      if (failure || trust.bundle.length === 0) return undefined;
      const servesWell = trust.served.length > 0 && !trust.served.some(mismatches);
      if (servesWell || isAnswering(snapshot, callout)) return oddSecret(snapshot, callout, trust);
      const storedBadly = trust.stored !== undefined && mismatches(trust.stored) && isForServing(trust);
      if (!trust.served.some(mismatches) && !storedBadly) return undefined;
    }
    const evidence = [...describeTrust(trust), ...probeEvidence(snapshot, callout)];
    return withOldPods(snapshot, callout, {
      ...outage(snapshot, callout),
      ...mismatchOf(snapshot, callout, trust),
      evidence,
    });
  },
});
