import { expect, it } from 'vitest';
import { asHook, configMap, job, manifestsOf } from '../../../test/support/delivering.ts';
import { Draft } from './draft.ts';
import { resolveDuplicates } from './duplicates.ts';

const ordinary = configMap('a');
const twin = asHook(ordinary, 'pre-install', 'hook-succeeded');

function resolved(tool, objects) {
  const draft = new Draft(
    manifestsOf(objects),
    { tool, keepsTwins: true, kubeVersion: '1.34', capturedAt: '' },
    () => true,
  );
  resolveDuplicates(draft);
  return { kept: draft.objects.filter(Boolean), left: draft.left.length };
}

it('keeps the ordinary copy of a hook under Flux, and both under Helm', () => {
  expect(resolved('flux-helm', [ordinary, twin])).toEqual({ kept: [ordinary], left: 0 });
  expect(resolved('helm4', [ordinary, twin])).toEqual({ kept: [ordinary, twin], left: 0 });
});

it('leaves a copy that an earlier Job may need', () => {
  const objects = [ordinary, twin, asHook(job('task'), 'pre-install')];
  expect(resolved('flux-helm', objects)).toEqual({ kept: objects, left: 1 });
});
