import { gunzipSync } from 'node:zlib';
import { isHelmManager } from '../../../analysis/ownership/writers.ts';
import { UserError } from '../../../model/errors.ts';
import type { Secret } from '../../../model/kinds.ts';
import { formatObject, isRecord, type ManagedFieldsEntry, type Manifest } from '../../../model/objects.ts';
import type { Chart } from '../../../model/release.ts';
import { placeInNamespace } from '../../manifests/namespaces.ts';
import { parseManifests } from '../../manifests/parse.ts';

// Helm stores at most a megabyte, which no real release unpacks to more than this.
const MAX_RELEASE_BYTES = 64 * 2 ** 20;

/** One revision as Helm stored it. */
export interface StoredRevision {
  number: number;
  status: string;
  /** By the clock of the machine that ran Helm. */
  deployedAt?: string;
  /** By the cluster's clock. */
  storedAt?: string;
  /** Helm itself made the object that holds it, and did so before it applied anything. A restored one is younger. */
  isOriginal: boolean;
  chart?: Chart;
  applyMethod?: 'ssa' | 'csa';
  /** The hooks come last. */
  manifests: Manifest[];
  lastRuns: Map<Manifest, string>;
  values: Record<string, unknown>;
  /** The chart's own `crds/` folder, parsed on demand since it is large. Helm stores no subchart's. */
  crds: () => Manifest[];
}

function fieldsOf(value: unknown): Record<string, unknown> {
  return isRecord(value) ? value : {};
}

function textOf(value: unknown): string | undefined {
  return typeof value === 'string' && value !== '' ? value : undefined;
}

/** A ConfigMap holds the same text as a Secret, without the Secret's own encoding. */
function unpack({ kind, data }: Secret): Record<string, unknown> {
  const text = data?.release ?? '';
  const bytes = Buffer.from(kind === 'Secret' ? Buffer.from(text, 'base64').toString('latin1') : text, 'base64');
  const isZipped = bytes[0] === 0x1f && bytes[1] === 0x8b;
  return fieldsOf(
    JSON.parse((isZipped ? gunzipSync(bytes, { maxOutputLength: MAX_RELEASE_BYTES }) : bytes).toString()),
  );
}

function crdsAmong(files: unknown, parse: (text: string) => Manifest[]): Manifest[] {
  return (Array.isArray(files) ? files : [])
    .map(fieldsOf)
    .filter(({ name }) => /^crds\/.*\.(ya?ml|json)$/.test(textOf(name) ?? ''))
    .flatMap(({ data }) => parse(Buffer.from(textOf(data) ?? '', 'base64').toString()))
    .map((manifest) => ({ ...manifest, fromCrdsFolder: true }));
}

function isOriginal({ metadata: { managedFields = [], creationTimestamp = '' } }: Secret): boolean {
  const writes = managedFields.filter(({ fieldsV1 }) => fieldsV1?.['f:data']);
  // A backup may bring the field managers along, with their old times.
  const isHelms = ({ manager, time = '' }: ManagedFieldsEntry): boolean =>
    isHelmManager(manager) && Date.parse(time) >= Date.parse(creationTimestamp);
  return writes.length > 0 && writes.every(isHelms);
}

function decode(secret: Secret): StoredRevision {
  const { version, info, chart, config, manifest, hooks, namespace, apply_method: method } = unpack(secret);
  const { status, last_deployed: deployedAt } = fieldsOf(info);
  if (typeof version !== 'number' || typeof status !== 'string') throw new Error('not a release');
  // A closing marker tells the parser that the text was not cut short.
  const parse = (text: unknown): Manifest[] =>
    placeInNamespace(
      parseManifests(`${textOf(text) ?? ''}\n---\n`, secret.metadata.name),
      textOf(namespace) ?? secret.metadata.namespace ?? 'default',
    );
  const runs = (Array.isArray(hooks) ? hooks : [])
    .map(fieldsOf)
    .flatMap((hook) =>
      parse(hook.manifest).map((parsed): [Manifest, string] => [parsed, textOf(fieldsOf(hook.last_run).phase) ?? '']),
    );
  const about = fieldsOf(fieldsOf(chart).metadata);
  const [name, chartVersion] = [textOf(about.name), textOf(about.version)];
  return {
    number: version,
    status,
    deployedAt: textOf(deployedAt),
    storedAt: secret.metadata.creationTimestamp,
    isOriginal: isOriginal(secret),
    chart: name && chartVersion ? { name, version: chartVersion, appVersion: textOf(about.appVersion) } : undefined,
    applyMethod: method === 'ssa' || method === 'csa' ? method : undefined,
    manifests: [...parse(manifest), ...runs.map(([parsed]) => parsed)],
    lastRuns: new Map(runs),
    values: fieldsOf(config),
    crds: () => crdsAmong(fieldsOf(chart).files, parse),
  };
}

export function decodeRevision(secret: Secret): StoredRevision {
  try {
    return decode(secret);
  } catch {
    // A parser's own message may quote the release's values.
    throw new UserError(`${formatObject(secret)} cannot be decoded as a Helm release`);
  }
}
