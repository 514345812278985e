/** The value as JSON holds it: without undefined fields and, unlike after `structuredClone`, with no part shared. */
export function plainCopy<T>(value: T): T {
  return JSON.parse(JSON.stringify(value)) as T;
}
