import { type KubeObject, type Manifest, refOf } from '../../model/objects.ts';
import { listSome } from '../../model/phrases.ts';
import type { ContestedField } from './contested.ts';
import { withPlainDefaults } from './definitions.ts';
import { applyOver, differingFields } from './merge.ts';
import type { DeliveryModel, Explanation } from './model.ts';
import type { Wipe } from './replacement.ts';
import type { Change, Operation } from './transition.ts';

/** All that befell one identity during a delivery. */
export interface Fate {
  /** The copy that was written last, or else the first that was met. */
  manifest: Manifest;
  written?: boolean;
  /** Set where a hook wrote it last. */
  stage?: string;
  /** Why it went and came again. */
  replaced?: string;
  /** Why the tool did not apply over it. */
  passedOver?: string;
  contested: ContestedField[];
  wipe?: Wipe;
  conflict?: Explanation;
  deletion?: Explanation;
  retained?: Explanation;
}

interface Circumstances {
  model: DeliveryModel;
  operation: Operation;
  before?: KubeObject;
  after?: KubeObject;
}

type Outcome = Explanation & Pick<Change, 'action'>;

export const ONLY_LABELS = 'only its labels change';

const DEEPEST_PATH = /^(?:[^.[]|\[[^\]]*\])+(?:\.(?:[^.[]|\[[^\]]*\])+){0,4}/;

function nameFields(paths: string[]): string {
  const shorten = (path: string): string =>
    /^(metadata|data)\./.test(path) ? path : (DEEPEST_PATH.exec(path)?.[0] ?? path);
  return listSome([...new Set(paths.map(shorten))], 2);
}

function untouched(
  { manifest, passedOver = 'it is applied only where it is missing' }: Fate,
  { model, operation }: Circumstances,
  live: KubeObject,
): Outcome {
  const fields = differingFields(
    withPlainDefaults(live),
    withPlainDefaults(applyOver(live, undefined, manifest.object)),
  );
  const loss = fields.length > 0 ? `, so the new ${nameFields(fields)} will not arrive` : '';
  const { type } = model.roleOf(manifest);
  if (type === 'ordinary') return { action: 'unchanged', reason: 'not-run', why: passedOver + loss };
  if (type !== 'crd') {
    return { action: 'unchanged', reason: 'not-run', why: `it is a hook that does not run on ${operation}${loss}` };
  }
  return { action: 'unchanged', reason: 'crds-folder', why: `${model.title} does not upgrade what is in crds/${loss}` };
}

function rewritten(fate: Fate, before: KubeObject, after: KubeObject): Outcome {
  if (fate.replaced) return { action: 'update', reason: fate.stage ? 'hook' : 'applied', why: fate.replaced };
  const [taken] = fate.contested;
  const fields = differingFields(before, after);
  const updated = (why: string): Outcome => ({ action: 'update', reason: 'applied', why });
  if (fate.wipe) return updated(`${fate.wipe.replacement.setting} wipes ${fate.wipe.fields[0]?.path}`);
  if (taken) return updated(`it overwrites ${taken.path}, which ${taken.writer} also writes`);
  if (fields.length === 0)
    return { action: 'unchanged', reason: 'applied', why: 'the new version changes nothing in it' };
  // Labels change with every version, and are the least of the news.
  const telling = fields.filter((path) => !path.startsWith('metadata.labels'));
  return updated(telling.length > 0 ? `it changes ${nameFields(telling)}` : ONLY_LABELS);
}

function outcomeOf(fate: Fate, circumstances: Circumstances): Outcome | undefined {
  const { model, operation, before, after } = circumstances;
  if (fate.conflict) return { action: 'conflict', ...fate.conflict };
  if (!after) return before && fate.deletion && { action: 'delete', ...fate.deletion };
  if (operation === 'uninstall' && fate.stage) {
    const why = `it is a ${fate.stage}, and no delete policy removes it afterwards`;
    return { action: 'left-behind', reason: 'hook', why };
  }
  if (fate.retained && !fate.written) return { action: 'left-behind', ...fate.retained };
  if (!before) {
    const why = fate.stage ? `it is a ${fate.stage} that stays` : 'the new version adds it';
    return { action: 'create', reason: fate.stage ? 'hook' : 'applied', why };
  }
  if (fate.written) return rewritten(fate, before, after);
  return model.roleOf(fate.manifest).type === 'ignored' ? undefined : untouched(fate, circumstances, before);
}

/** Undefined for what exists neither before nor after, such as a hook that is deleted once it has run. */
export function changeOf(fate: Fate, circumstances: Circumstances): Change | undefined {
  const outcome = outcomeOf(fate, circumstances);
  const { manifest, contested, wipe } = fate;
  return outcome && { object: refOf(manifest.object), ...outcome, manifest, contested, wipe };
}
