import { expect, it } from 'vitest';
import { commandLine, manifestSnippet, parts, remedyText } from './remedy.ts';

const get = commandLine('kubectl', 'get', 'a b');

it.each([
  [['Run:', [get, []], manifestSnippet(['a:', '  b: c'])], "Run:\n$ kubectl get 'a b'\n  a:\n    b: c"],
  [parts`Run ${'both'}: ${get} ${get}`, "Run both:\n$ kubectl get 'a b'\n$ kubectl get 'a b'"],
  [parts`Wait. ${['Then run:', get, 'Done.']}`, "Wait. Then run:\n$ kubectl get 'a b'\nDone."],
])('writes a remedy as text: %#', (remedy, text) => {
  expect(remedyText(remedy)).toBe(text);
});
