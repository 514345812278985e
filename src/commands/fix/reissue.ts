import { createPrivateKey, type X509Certificate } from 'node:crypto';
import { servingSecretOf } from '../../analysis/certificates/serving-secret.ts';
import { decodeCertificates, namesOf } from '../../analysis/certificates/x509.ts';
import type { KubeClient } from '../../io/kube/client.ts';
import { asRefusal } from '../../io/kube/errors.ts';
import { serverNameOf } from '../../model/callout.ts';
import type { Secret } from '../../model/kinds.ts';
import { keyOf } from '../../model/objects.ts';
import type { Snapshot } from '../../model/snapshot.ts';
import type { Issuer, Reissue } from '../../repairs/planners/planner.ts';
import { bySecret, calloutsServedFrom, whyNotReissued } from '../../repairs/planners/reissue.ts';
import type { RepairTarget } from '../../repairs/repair.ts';

const HOST_OR_ADDRESS = /^[\w*.:-]+$/;

function decoded(base64: string): string {
  return Buffer.from(base64, 'base64').toString('latin1');
}

function encoded(pem: string): string {
  return Buffer.from(pem).toString('base64');
}

function isKeyOf(certificate: X509Certificate, base64: string): boolean {
  try {
    return certificate.checkPrivateKey(createPrivateKey(decoded(base64)));
  } catch {
    return false;
  }
}

/** Reads the Secret whole, and fills it with a new certificate under the names that its pods expect. */
async function prepareReissue(client: KubeClient, snapshot: Snapshot, secret: Secret): Promise<Reissue | string> {
  const callouts = calloutsServedFrom(snapshot, secret);
  const serving = callouts[0] && servingSecretOf(snapshot, callouts[0]);
  const before = await client.get('Secret', secret.metadata.name, secret.metadata.namespace);
  const leaf = serving?.chain[0];
  if (!serving || !leaf || before?.metadata.resourceVersion !== secret.metadata.resourceVersion || !before)
    return 'it has just changed';
  const entries = Object.entries(before.data ?? {});
  const keyName =
    entries.find(([, value]) => isKeyOf(leaf, value))?.[0] ??
    secret.privateKeyNames?.toSorted((a, b) => Number(b === 'tls.key') - Number(a === 'tls.key'))[0];
  if (!keyName || !before.data?.[keyName]) return "it does not hold the certificate's key";

  // Its other clients know it by the names that it has.
  const wanted = [...callouts.flatMap((callout) => serverNameOf(callout) ?? []), ...namesOf(leaf)];
  const names = [...new Set(wanted)].filter((name) => HOST_OR_ADDRESS.test(name));
  const { issueServingCertificate } = await import('./certificate.ts');
  const { authority, certificate, key } = await issueServingCertificate(names, snapshot.now);

  // A CA that comes with its own key is somebody's issuer, and stays.
  const holdsOldAuthority = ([name, value]: [string, string]): boolean =>
    name !== serving.key &&
    decodeCertificates(value).some(
      (root) =>
        root.subject === leaf.issuer &&
        !entries.some(([, other]) => root.fingerprint256 !== leaf.fingerprint256 && isKeyOf(root, other)),
    );
  const authorityNames = entries.filter(holdsOldAuthority).map(([name]) => name);
  if (!before.data['ca.crt'] && authorityNames.length === 0) authorityNames.push('ca.crt');
  const data = {
    ...before.data,
    ...Object.fromEntries(authorityNames.map((name) => [name, encoded(authority)])),
    [keyName]: encoded(key),
    [serving.key]: encoded(keyName === serving.key ? certificate + key : certificate),
  };
  return { before, after: { ...before, data }, authority: encoded(authority), names };
}

function asReason(error: unknown): string {
  return asRefusal(error).message;
}

/** Makes the certificates that the planner will ask for. It changes nothing. */
export async function prepareIssuer(
  client: KubeClient,
  snapshot: Snapshot,
  faults: readonly RepairTarget[],
): Promise<Issuer> {
  const due = bySecret(snapshot, faults).filter(({ secret, group }) => !whyNotReissued(snapshot, secret, group));
  const reissues = new Map(
    await Promise.all(
      due.map(
        async ({ secret }) => [keyOf(secret), await prepareReissue(client, snapshot, secret).catch(asReason)] as const,
      ),
    ),
  );
  return (secret) => reissues.get(keyOf(secret)) ?? 'it was not read';
}
