import fc from 'fast-check';
import { expect, it } from 'vitest';
import { applyEdits, editsBetween, formatPath, invertEdits } from './edits.ts';

const word = fc.constantFrom('a', 'b', 'c', 'd');
const named = (item) =>
  fc
    .uniqueArray(item, { selector: ({ name }) => name, minLength: 1 })
    .map((items) => items.sort((a, b) => a.name.localeCompare(b.name)));
const requirement = fc.record({
  key: word,
  operator: fc.constant('NotIn'),
  values: fc.array(word, { minLength: 1, maxLength: 2 }),
});
const entry = fc.record(
  {
    name: word,
    failurePolicy: fc.constantFrom('Fail', 'Ignore'),
    rules: fc.array(word, { minLength: 1 }),
    matchConditions: named(fc.record({ name: word, expression: word })),
    objectSelector: fc.record({ matchExpressions: fc.tuple(requirement) }),
  },
  { requiredKeys: ['name'] },
);
const configuration = fc.record(
  { webhooks: named(entry), labels: fc.dictionary(word, word, { minKeys: 1 }) },
  { requiredKeys: [] },
);

it('turns one object into another and back, also through JSON, and a second time does nothing', () => {
  const property = fc.property(configuration, configuration, (...pair) => {
    const [before, after] = JSON.parse(JSON.stringify(pair));
    const edits = JSON.parse(JSON.stringify(editsBetween(before, after)));
    const { result, conflicts } = applyEdits(before, edits);
    expect({ result, conflicts }).toEqual({ result: after, conflicts: [] });
    expect(applyEdits(result, edits).made).toEqual([]);
    expect(applyEdits(result, invertEdits(edits)).result).toEqual(before);
  });
  fc.assert(property, { seed: 5, numRuns: 200 });
});

const exempt = (key) => ({ key, operator: 'NotIn', values: [key] });

it('takes its own item out of a list that others have added to and reordered', () => {
  const before = { webhooks: [{ name: 'a' }, { name: 'b', objectSelector: { matchExpressions: [exempt('old')] } }] };
  const after = structuredClone(before);
  after.webhooks[1].objectSelector.matchExpressions.push({ ...exempt('old'), values: ['ours'] });
  const later = structuredClone(after);
  later.webhooks.reverse()[0].objectSelector.matchExpressions.unshift(exempt('theirs'));
  const { result } = applyEdits(later, invertEdits(editsBetween(before, after)));
  expect(result.webhooks[0].objectSelector.matchExpressions).toEqual([exempt('theirs'), exempt('old')]);
});

it('leaves a third value alone, and does not bring back an entry that was removed', () => {
  const edits = editsBetween({ webhooks: [{ name: 'a' }] }, { webhooks: [{ name: 'a', timeoutSeconds: 5 }] });
  for (const later of [{ webhooks: [{ name: 'a', timeoutSeconds: 7 }] }, { webhooks: [{ name: 'b' }] }]) {
    const { result, conflicts } = applyEdits(later, edits);
    expect(result).toEqual(later);
    expect(conflicts.map(({ path }) => formatPath(path))).toEqual(['webhooks[a].timeoutSeconds']);
  }
});
