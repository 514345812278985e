import fc from 'fast-check';
import { load } from 'js-yaml';
import { expect, it } from 'vitest';
import { parse } from 'yaml';
import { liveWebhook } from '../../test/support/snapshots.ts';
import { controlPlaneCondition, startUpCondition } from '../analysis/restart/conditions.ts';
import { harmless } from '../report/harmless.ts';
import { remedyLines } from '../report/text/style.ts';
import { exemptionYaml } from './exemption-remedy.ts';

function printed(expression: string): string[] {
  const addition = { field: 'matchConditions', condition: { name: 'webhook-doctor/a', expression } };
  const { remedy } = harmless({ remedy: exemptionYaml([{ addition } as any]) });
  return remedyLines({ colour: false, width: 40, verbose: false }, remedy, 0);
}

function expectSameWhenPasted(expression: string): void {
  const text = printed(expression).join('\n');
  const wanted = { matchConditions: [{ name: 'webhook-doctor/a', expression }] };
  expect([load(text), parse(text, { version: '1.1' })]).toEqual([wanted, wanted]);
}

const { workload, service } = liveWebhook();

it.each([
  ['pods', startUpCondition(workload, ['create', 'bind', 'token', 'status'])],
  ['endpoints', startUpCondition(service, ['slices', 'endpoints'])],
  ['the control plane', controlPlaneCondition()],
])('prints the condition for %s on short lines that YAML reads back exactly', (_, expression) => {
  // Only a single test, such as a match on a pattern, may be longer.
  expect(printed(expression).filter((line) => line.length > 100 && /\S && /.test(line))).toEqual([]);
  expectSameWhenPasted(expression);
});

it('keeps whatever a string in the expression holds', () => {
  const piece = fc.constantFrom(' ', '  ', ' && ', ' || ', ', ', ' # ', ': ', "'", '\\', '- ', 'x'.repeat(45));
  const literal = fc.array(piece, { maxLength: 30, size: 'max' }).map((pieces) => JSON.stringify(pieces.join('')));
  fc.assert(
    fc.property(literal, literal, (a, b) => expectSameWhenPasted(`a == ${a} && b in [${b}, ${a}]`)),
    { seed: 3 },
  );
});
