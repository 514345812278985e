import type { ApiResource } from '../../model/resources.ts';

export const SAMPLE_NAME = 'webhook-doctor-probe';

type Fields = Record<string, unknown> & { metadata?: { name: string } };

const labels = { app: SAMPLE_NAME };
const selector = { matchLabels: labels };
// It meets the restricted Pod Security level. The image's host cannot resolve, so a webhook that verifies images is quick.
const podSpec = {
  automountServiceAccountToken: false,
  securityContext: { runAsNonRoot: true, seccompProfile: { type: 'RuntimeDefault' } },
  containers: [
    {
      name: 'probe',
      image: 'probe.invalid/webhook-doctor:1',
      securityContext: { allowPrivilegeEscalation: false, capabilities: { drop: ['ALL'] } },
    },
  ],
};
const template = { metadata: { labels }, spec: podSpec };
const job = { template: { spec: { ...podSpec, restartPolicy: 'Never' } } };
const rbac = 'rbac.authorization.k8s.io';
const backend = { service: { name: SAMPLE_NAME, port: { number: 80 } } };
const group = 'webhook-doctor.invalid';

// The order is that of preference: the permission to write the first ones gives the least power.
const HARMLESS: Record<string, Fields> = {
  '/ConfigMap': {},
  'coordination.k8s.io/Lease': { spec: {} },
  'policy/PodDisruptionBudget': { spec: { maxUnavailable: 1, selector } },
  'autoscaling/HorizontalPodAutoscaler': {
    spec: { maxReplicas: 1, scaleTargetRef: { apiVersion: 'apps/v1', kind: 'Deployment', name: SAMPLE_NAME } },
  },
  '/PodTemplate': { template },
  '/ServiceAccount': {},
};

const POWERFUL: Record<string, Fields> = {
  // Headless, so that no address is allocated.
  '/Service': { spec: { clusterIP: 'None', selector: labels, ports: [{ port: 80 }] } },
  'networking.k8s.io/Ingress': {
    spec: { rules: [{ host: group, http: { paths: [{ path: '/', pathType: 'Prefix', backend }] } }] },
  },
  '/PersistentVolumeClaim': { spec: { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } } },
  '/Pod': { spec: podSpec },
  'apps/Deployment': { spec: { selector, template } },
  'apps/StatefulSet': { spec: { serviceName: SAMPLE_NAME, selector, template } },
  'apps/DaemonSet': { spec: { selector, template } },
  'apps/ReplicaSet': { spec: { selector, template } },
  '/ReplicationController': { spec: { selector: labels, template } },
  'batch/Job': { spec: job },
  'batch/CronJob': { spec: { schedule: '0 0 1 1 *', jobTemplate: { spec: job } } },
  'networking.k8s.io/NetworkPolicy': { spec: { podSelector: selector } },
  '/LimitRange': { spec: { limits: [] } },
  '/ResourceQuota': { spec: {} },
  '/Endpoints': {},
  'discovery.k8s.io/EndpointSlice': { addressType: 'IPv4', endpoints: [] },
  'apps/ControllerRevision': { revision: 1, data: {} },
  '/Secret': {},
  '/Namespace': {},
  '/Node': {},
  '/PersistentVolume': {
    spec: {
      accessModes: ['ReadWriteOnce'],
      capacity: { storage: '1Gi' },
      csi: { driver: group, volumeHandle: 'probe' },
    },
  },
  'storage.k8s.io/StorageClass': { provisioner: `${group}/probe` },
  'storage.k8s.io/CSIDriver': { spec: {} },
  'networking.k8s.io/IngressClass': { spec: { controller: `${group}/probe` } },
  'node.k8s.io/RuntimeClass': { handler: 'probe' },
  'scheduling.k8s.io/PriorityClass': { value: 0 },
  [`${rbac}/Role`]: {},
  [`${rbac}/ClusterRole`]: {},
  [`${rbac}/RoleBinding`]: { roleRef: { apiGroup: rbac, kind: 'ClusterRole', name: 'system:public-info-viewer' } },
  [`${rbac}/ClusterRoleBinding`]: {
    roleRef: { apiGroup: rbac, kind: 'ClusterRole', name: 'system:public-info-viewer' },
  },
  'apiextensions.k8s.io/CustomResourceDefinition': {
    metadata: { name: `probes.${group}` },
    spec: {
      group,
      scope: 'Namespaced',
      names: { kind: 'Probe', plural: 'probes' },
      versions: [{ name: 'v1', served: true, storage: true, schema: { openAPIV3Schema: { type: 'object' } } }],
    },
  },
};

const SAMPLES = new Map(Object.entries({ ...HARMLESS, ...POWERFUL }));
const ORDER = [...Object.keys(HARMLESS), 'custom', ...Object.keys(POWERFUL)];

/** The fields of a valid object of a built-in kind. */
export function builtInFields({ group, kind }: ApiResource): Fields | undefined {
  return SAMPLES.get(`${group}/${kind}`);
}

/** Lower for the resources that a probe would rather write. */
export function reluctance({ group, kind }: ApiResource, isCustom: boolean): number {
  const position = ORDER.indexOf(isCustom ? 'custom' : `${group}/${kind}`);
  return position < 0 ? ORDER.length : position;
}
