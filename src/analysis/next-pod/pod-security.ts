// The Pod Security Standards, as far as they are the same in every supported version.
import type { Workload } from '../../model/kinds.ts';
import { isRecord, itemsOf, keyOf } from '../../model/objects.ts';
import type { PodSpec } from '../../model/pod-spec.ts';
import type { Snapshot } from '../../model/snapshot.ts';
import { containersOf, templateOf } from '../../model/workloads.ts';
import { podsOf } from './outlook.ts';

export const ENFORCE_LABEL = 'pod-security.kubernetes.io/enforce';

const USUAL_CAPABILITIES =
  'AUDIT_WRITE CHOWN DAC_OVERRIDE FOWNER FSETID KILL MKNOD NET_BIND_SERVICE SETFCAP SETGID SETPCAP SETUID SYS_CHROOT';
const RESTRICTED_VOLUMES = 'configMap csi downwardAPI emptyDir ephemeral image persistentVolumeClaim projected secret';

/** These fields are not in the model, since a saved snapshot keeps only the verdict on them. */
function at(value: unknown, path: string): unknown {
  return path.split('.').reduce((inner, field) => (isRecord(inner) ? (inner[field] ?? undefined) : undefined), value);
}

function breaches(spec: PodSpec, isRestricted: boolean): string[] {
  const containers = containersOf(spec);
  const ofPod = (path: string): unknown => at(spec, `securityContext.${path}`);
  const ofEach = (path: string): unknown[] => containers.map((container) => at(container, `securityContext.${path}`));
  const anywhere = (path: string): unknown[] => [ofPod(path), ...ofEach(path)];
  const inEffect = (path: string): unknown[] => ofEach(path).map((value) => value ?? ofPod(path));
  const added = ofEach('capabilities.add').flatMap(itemsOf).map(String);
  const allowed = isRestricted ? ['NET_BIND_SERVICE'] : USUAL_CAPABILITIES.split(' ');
  const volumeTypes = (spec.volumes ?? []).flatMap((volume) => Object.keys(volume).filter((key) => at(volume, key)));
  const isLinux = at(spec, 'os.name') !== 'windows';
  const inUserNamespace = at(spec, 'hostUsers') === false;
  const baseline = {
    "it shares the host's namespaces": ['hostNetwork', 'hostPID', 'hostIPC'].some((field) => at(spec, field)),
    'a container is privileged': ofEach('privileged').includes(true),
    'it adds capabilities': added.some((capability) => !allowed.includes(capability)),
    'it has a hostPath volume': volumeTypes.includes('hostPath'),
    'it has a host port': containers.some(({ ports }) => ports?.some(({ hostPort }) => hostPort)),
    'a profile is Unconfined': [...anywhere('seccompProfile.type'), ...anywhere('appArmorProfile.type')].includes(
      'Unconfined',
    ),
  };
  const restricted = {
    'it has a volume of a restricted type': volumeTypes.some(
      (type) => !['name', 'hostPath', ...RESTRICTED_VOLUMES.split(' ')].includes(type),
    ),
    'allowPrivilegeEscalation is not false': isLinux && ofEach('allowPrivilegeEscalation').some((is) => is !== false),
    'it does not drop ALL capabilities':
      isLinux && ofEach('capabilities.drop').some((dropped) => !itemsOf(dropped).includes('ALL')),
    'it may run as root':
      !inUserNamespace && (inEffect('runAsNonRoot').some((is) => is !== true) || anywhere('runAsUser').includes(0)),
    'it has no seccomp profile': isLinux && inEffect('seccompProfile.type').includes(undefined),
  };
  return Object.entries({ ...baseline, ...(isRestricted && restricted) }).flatMap(([text, is]) => (is ? text : []));
}

export function enforcedLevelOf(snapshot: Snapshot, { metadata }: Workload): string | undefined {
  const level = snapshot.get('Namespace', metadata.namespace ?? 'default')?.metadata.labels?.[ENFORCE_LABEL];
  return level === 'baseline' || level === 'restricted' ? level : undefined;
}

/** How the workload's pods break the level that their namespace enforces. */
export function podSecurityBreaches(snapshot: Snapshot, workload: Workload): string[] {
  const { derived } = snapshot.data;
  if (derived) return derived.podSecurity?.[keyOf(workload)] ?? [];
  const level = enforcedLevelOf(snapshot, workload);
  if (!level) return [];
  // A mutating webhook may supply what the template lacks.
  const [pod] = podsOf(snapshot, workload);
  if (pod?.spec && breaches(pod.spec, level === 'restricted').length === 0) return [];
  return breaches(templateOf(workload).spec ?? {}, level === 'restricted');
}
