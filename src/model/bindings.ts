import type { Role, RoleBinding } from './kinds.ts';
import type { ObjectRef } from './objects.ts';

export function accountsIn({ metadata, subjects }: RoleBinding): ObjectRef[] {
  return (subjects ?? [])
    .filter(({ kind }) => kind === 'ServiceAccount')
    .map(({ name = '', namespace }) => ({
      group: '',
      kind: 'ServiceAccount',
      name,
      namespace: namespace || metadata.namespace,
    }));
}

export function binds({ metadata, roleRef }: RoleBinding, role: Role): boolean {
  const isInReach = role.kind === 'ClusterRole' || metadata.namespace === role.metadata.namespace;
  return isInReach && roleRef?.kind === role.kind && roleRef.name === role.metadata.name;
}
