// YAML as kubectl and Helm read it, which is neither 1.1 nor 1.2.
import {
  boolYaml11Tag,
  defineScalarTag,
  FAILSAFE_SCHEMA,
  mapTag,
  NOT_RESOLVED,
  nullCoreTag,
  type ScalarTagDefinition,
} from 'js-yaml';
import { isRecord } from '../../model/objects.ts';

const INTEGER = /^([-+]?)(0x[\da-f]+|0b[01]+|0o?[0-7]+|0|[1-9]\d*)$/i;
const FLOAT = /^[-+]?(?:\.\d+|\d+(?:\.\d*)?)(?:e[-+]?\d+)?$/i;

function toNumber(source: string): number | typeof NOT_RESOLVED {
  const plain = source.replaceAll('_', '');
  const [, sign, digits] = INTEGER.exec(plain) ?? [];
  if (digits) return Number(digits.replace(/^0(?=\d)/, '0o')) * (sign === '-' ? -1 : 1);
  return FLOAT.test(plain) && Number.isFinite(Number(plain)) ? Number(plain) : NOT_RESOLVED;
}

function scalarTag(name: string, resolve: (source: string) => unknown, firstChars?: string): ScalarTagDefinition {
  return defineScalarTag(`tag:yaml.org,2002:${name}`, {
    implicit: firstChars !== undefined,
    implicitFirstChars: firstChars?.split(''),
    resolve,
    identify: () => false,
  });
}

/** Unlike the standard's, a merge also overrides the keys that stand above it. */
function addPair(mapping: Record<string, unknown>, key: unknown, value: unknown): string {
  if (key !== '<<') return mapTag.addPair(mapping, key, value);
  const sources = [value].flat().reverse();
  if (!sources.every(isRecord)) return 'only mappings can be merged';
  for (const [name, merged] of sources.flatMap(Object.entries)) mapTag.addPair(mapping, name, merged);
  return '';
}

export const KUBERNETES_SCHEMA = FAILSAFE_SCHEMA.withTags(
  nullCoreTag,
  boolYaml11Tag,
  { ...mapTag, addPair },
  scalarTag('merge', String),
  scalarTag('int', toNumber, '+-.0123456789'),
  scalarTag('float', toNumber),
  scalarTag('binary', (source) => Buffer.from(source, 'base64').toString()),
  scalarTag('timestamp', String),
  // PyYAML writes this tag before a bare `=`.
  scalarTag('value', String),
  defineScalarTag('!', { matchByTagPrefix: true, resolve: String, identify: () => false }),
);
