// Direct access to etcd, for what must work even while webhooks and discovery are broken.
import { base64 } from '../certificates.ts';

export const ETCD_URL = 'http://127.0.0.1:2379';

const CHANGES_BY_ITSELF = /^\/registry\/(events|masterleases|ranges|peerserverleases|leases\/kube-system\/apiserver-)/;

async function overPrefix(call: string, folder: string, options: object = {}): Promise<any> {
  // "0" is the character after "/".
  const body = JSON.stringify({ key: base64(`${folder}/`), range_end: base64(`${folder}0`), ...options });
  const response = await fetch(`${ETCD_URL}/v3/kv/${call}`, { method: 'POST', body });
  if (!response.ok) throw new Error(`etcd: ${await response.text()}`);
  return response.json();
}

export async function erasePods(): Promise<void> {
  await overPrefix('deleterange', '/registry/pods');
}

export async function fingerprint(): Promise<Record<string, string>> {
  const { kvs = [] } = await overPrefix('range', '/registry', { keys_only: true });
  const revisions: [string, string][] = kvs.map((kv: any) => [atob(kv.key), kv.mod_revision]);
  return Object.fromEntries(revisions.filter(([key]) => !CHANGES_BY_ITSELF.test(key)));
}
