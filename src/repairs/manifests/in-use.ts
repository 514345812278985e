import { modelOf } from '../../analysis/delivery/models.ts';
import { needsOf } from '../../analysis/delivery/needs.ts';
import { isRolling } from '../../analysis/delivery/settings.ts';
import { formatObject, type KubeObject, keyOf } from '../../model/objects.ts';
import type { Draft } from './draft.ts';

/**
 * Gives, for a hook, the workload that its deletion would harm. Pods lose their tokens with their service account, and
 * their rights with a role, and a Secret that is made anew may hold another password.
 */
export function usersIn(draft: Draft): (hook: KubeObject) => string | undefined {
  let users: Map<string, string> | undefined;
  const index = (): Map<string, string> => {
    const { manifests } = draft;
    const { roleOf } = modelOf(draft.options.tool);
    const bindings = manifests.map(({ object }) => object).filter(({ kind }) => kind.endsWith('RoleBinding'));
    const running = manifests.filter((manifest) => isRolling(manifest.object) && roleOf(manifest).type === 'ordinary');
    return new Map(
      running.flatMap(({ object }) =>
        [...needsOf(object, bindings, { anyNamespace: true })].map((key) => [key, formatObject(object)] as const),
      ),
    );
  };
  return (hook) => {
    if (hook.kind === 'ConfigMap') return undefined;
    users ??= index();
    return users.get(keyOf(hook));
  };
}
