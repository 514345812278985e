import type { Location } from '../model/objects.ts';
import { type FieldPath, parseYaml, type YamlDocument } from './manifests/yaml.ts';

/** A JSON file that this program wrote. The slower YAML parser runs only to give an error its line. */
export function parseJsonDocument(text: string, file: string): Pick<YamlDocument, 'value' | 'locate'> {
  const located = (): YamlDocument => parseYaml(text, { file, line: 1 });
  try {
    return { value: JSON.parse(text), locate: (path: FieldPath): Location => located().locate(path) };
  } catch {
    return located();
  }
}
