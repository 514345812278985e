import { RE2JS } from 're2js';

/** A regular expression as Go reads it. Undefined if it is not valid. */
export function compilePattern(source: string): RE2JS | undefined {
  try {
    return RE2JS.compile(source);
  } catch {
    return undefined;
  }
}
