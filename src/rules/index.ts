import { backendUnavailable } from './backend-unavailable.ts';
import { backendUnreachable } from './backend-unreachable.ts';
import { blocksControlPlane } from './blocks-control-plane.ts';
import { caBundleInvalid } from './ca-bundle-invalid.ts';
import { certificateExpiry } from './certificate-expiry.ts';
import { certificateMismatch } from './certificate-mismatch.ts';
import { duplicateResource } from './duplicate-resource.ts';
import { fieldConflict } from './field-conflict.ts';
import { fragileBackend } from './fragile-backend.ts';
import { hookLeftover } from './hook-leftover.ts';
import { orphanedWebhook } from './orphaned-webhook.ts';
import { pathNotServed } from './path-not-served.ts';
import { portMismatch } from './port-mismatch.ts';
import { restartDeadlock } from './restart-deadlock.ts';
import { slowAdmission } from './slow-admission.ts';
import { staleAfterUpgrade } from './stale-after-upgrade.ts';
import { startupRace } from './startup-race.ts';
import { unstableCertificate } from './unstable-certificate.ts';
import { versionSkew } from './version-skew.ts';
import { webhookMissing } from './webhook-missing.ts';
import { wideExemption } from './wide-exemption.ts';
import { wrongBackend } from './wrong-backend.ts';

/**
 * In order of precedence: the first rule that explains a callout's failure names its one cause.
 * Why it is unwanted or cannot start comes first, then each step of the call: Service, pod, TLS, HTTP.
 */
export const RULES = [
  // Ownership and start-up.
  orphanedWebhook,
  restartDeadlock,
  // Service and pods.
  portMismatch,
  backendUnavailable,
  wrongBackend,
  // TLS.
  caBundleInvalid,
  certificateExpiry,
  certificateMismatch,
  // HTTP and the network.
  versionSkew,
  pathNotServed,
  backendUnreachable,
  // Risks.
  blocksControlPlane,
  slowAdmission,
  fragileBackend,
  wideExemption,
  // Delivery.
  duplicateResource,
  hookLeftover,
  fieldConflict,
  startupRace,
  webhookMissing,
  staleAfterUpgrade,
  unstableCertificate,
] as const;
