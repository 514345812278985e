import { createHash } from 'node:crypto';
import { dump } from 'js-yaml';
import { matchWebhook } from '../../analysis/admission/match.ts';
import { requestFor } from '../../analysis/admission/request.ts';
import { type Callout, calloutsIn } from '../../model/callout.ts';
import { UserError } from '../../model/errors.ts';
import type { KubeObject, Labels } from '../../model/objects.ts';
import { listSome } from '../../model/phrases.ts';
import type { Snapshot } from '../../model/snapshot.ts';
import { BASE_GRANTS, type Grant, grantsFor } from './grants.ts';

export interface JobOptions {
  image: string;
  namespace: string;
  timeoutMs: number;
  samples: readonly KubeObject[];
}

const RBAC = 'rbac.authorization.k8s.io';
const SAMPLES_FOLDER = '/samples';
// For the pod to be admitted and its image pulled, and for the diagnosis.
const SPARE_SECONDS = 150;

/** A Job that failed stays, for its log. Its account does not: Helm deletes it then by itself, and Argo CD if asked. */
function hookAnnotations(part: 'support' | 'job'): Labels {
  const weight = part === 'job' ? 1 : 0;
  return {
    'helm.sh/hook': 'post-install,post-upgrade',
    'helm.sh/hook-weight': String(weight),
    'helm.sh/hook-delete-policy': 'before-hook-creation,hook-succeeded',
    'argocd.argoproj.io/hook': 'PostSync',
    'argocd.argoproj.io/sync-wave': String(weight),
    'argocd.argoproj.io/hook-delete-policy': `BeforeHookCreation,HookSucceeded${part === 'job' ? '' : ',HookFailed'}`,
  };
}

/** A whole configuration by its name, so that webhooks which it gains are waited for too. */
function namesOf(callouts: readonly Callout[]): string[] {
  const ids = new Set(callouts.map(({ id }) => id));
  const names = callouts.map(({ source, object, name }) => {
    const isWhole = calloutsIn(source).every(({ id }) => ids.has(id));
    return `${object.kind}/${isWhole ? object.name : name}`;
  });
  return [...new Set(names)];
}

function rulesOf(grants: readonly Grant[]): object[] {
  const rules = new Map<string, Grant & { verbs: Set<string> }>();
  for (const grant of grants) {
    const key = [grant.group ?? '', grant.resource, grant.name ?? ''].join('|');
    rules.set(key, { ...grant, verbs: (rules.get(key)?.verbs ?? new Set<string>()).add(grant.verb) });
  }
  return [...rules.values()].map(({ group = '', resource, name, verbs }) =>
    resource.startsWith('/')
      ? { nonResourceURLs: [resource], verbs: [...verbs] }
      : { apiGroups: [group], resources: [resource], ...(name && { resourceNames: [name] }), verbs: [...verbs] },
  );
}

function accessObjects(name: string, home: string, grants: readonly Grant[]): KubeObject[] {
  const roles = [...new Set(grants.map(({ namespace }) => namespace))].flatMap((namespace) => {
    const kind = namespace ? 'Role' : 'ClusterRole';
    const head = (suffix: string): KubeObject => ({
      apiVersion: `${RBAC}/v1`,
      kind: `${kind}${suffix}`,
      metadata: { name, ...(namespace && { namespace }) },
    });
    const subjects = [{ kind: 'ServiceAccount', name, namespace: home }];
    return [
      { ...head(''), rules: rulesOf(grants.filter((grant) => grant.namespace === namespace)) },
      { ...head('Binding'), roleRef: { apiGroup: RBAC, kind, name }, subjects },
    ];
  });
  return [{ apiVersion: 'v1', kind: 'ServiceAccount', metadata: { name, namespace: home } }, ...roles];
}

function jobObject(
  name: string,
  selection: string[],
  { image, namespace, timeoutMs, samples }: JobOptions,
): KubeObject {
  const seconds = Math.ceil(timeoutMs / 1000);
  const hasSamples = samples.length > 0;
  const sampleFlag = hasSamples ? [`--sample=${SAMPLES_FOLDER}/samples.json`] : [];
  const container = {
    name: 'wait',
    image,
    args: ['wait', ...selection, `--namespace=${namespace}`, `--timeout=${seconds}s`, ...sampleFlag],
    resources: { requests: { cpu: '50m', memory: '128Mi' }, limits: { memory: '512Mi' } },
    securityContext: { allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: { drop: ['ALL'] } },
    terminationMessagePolicy: 'FallbackToLogsOnError',
    ...(hasSamples && { volumeMounts: [{ name: 'samples', mountPath: SAMPLES_FOLDER, readOnly: true }] }),
  };
  const spec = {
    restartPolicy: 'Never',
    serviceAccountName: name,
    securityContext: { runAsNonRoot: true, runAsUser: 65_532, seccompProfile: { type: 'RuntimeDefault' } },
    containers: [container],
    ...(hasSamples && { volumes: [{ name: 'samples', configMap: { name } }] }),
  };
  return {
    apiVersion: 'batch/v1',
    kind: 'Job',
    metadata: { name, namespace, annotations: hookAnnotations('job') },
    spec: {
      backoffLimit: 0,
      activeDeadlineSeconds: seconds + SPARE_SECONDS,
      // None of the release's labels, so that no Service of it takes this pod for a backend.
      template: { metadata: { labels: { 'app.kubernetes.io/name': 'webhook-doctor-wait' } }, spec },
    },
  };
}

function samplesObjects(name: string, { namespace, samples }: JobOptions): KubeObject[] {
  if (samples.length === 0) return [];
  if (samples.some(({ kind }) => kind === 'Secret')) {
    throw new UserError('a Job keeps its samples in a ConfigMap, so a sample cannot be a Secret');
  }
  const json = JSON.stringify({ apiVersion: 'v1', kind: 'List', items: samples }, undefined, 1);
  // The output goes among a chart's templates, where Helm would take two braces in a string for its own.
  const data = { 'samples.json': json.replace(/\{(?=\{)/g, '\\u007b') };
  return [{ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name, namespace }, data }];
}

/** The selected webhooks that could refuse one of the objects while they are still starting. */
function gatekeepersOf(snapshot: Snapshot, callouts: readonly Callout[], objects: KubeObject[]): string[] {
  const requests = objects.map((object) => requestFor(object, 'CREATE', snapshot));
  return callouts.flatMap(({ name, webhook, failsClosed }) =>
    webhook && failsClosed && requests.some((request) => matchWebhook(webhook, request, snapshot).verdict !== 'skipped')
      ? [name]
      : [],
  );
}

function writesNote(grants: readonly Grant[]): string[] {
  const writes = grants
    .filter(({ verb, resource }) => (verb === 'create' || verb === 'patch') && !/\/(proxy|portforward)$/.test(resource))
    .map(({ verb, resource, namespace }) => `${verb} ${resource}${namespace ? ` in ${namespace}` : ''}`);
  if (writes.length === 0) return [];
  return [
    'A dry run needs the same permission as the real write: RBAC cannot tell them apart.',
    `The Job stores nothing, but whoever holds its token may really ${[...new Set(writes)].join(', ')}.`,
  ];
}

export type PrintedJob = { yaml: string; notes: string[] };

/** A Job that waits for the callouts, as a hook for Helm and Argo CD, and what its reader should know. */
export function waitJob(snapshot: Snapshot, callouts: readonly Callout[], options: JobOptions): PrintedJob {
  const { namespace, samples } = options;
  const selection = namesOf(callouts);
  const digest = createHash('sha256')
    .update([namespace, ...selection].join('\n'))
    .digest('hex');
  const name = `webhook-doctor-wait-${digest.slice(0, 8)}`;
  const grants = [...BASE_GRANTS, ...callouts.flatMap((callout) => grantsFor(snapshot, callout, samples, namespace))];
  const support = [...accessObjects(name, namespace, grants), ...samplesObjects(name, options)];
  const job = jobObject(name, selection, options);
  // As hooks, the permissions last only while the Job runs. But hooks come after the webhooks, which might refuse them.
  const mustComeFirst = gatekeepersOf(snapshot, callouts, support).length > 0;
  const asHook = (object: KubeObject): KubeObject => ({
    ...object,
    metadata: { ...object.metadata, annotations: hookAnnotations('support') },
  });
  const blockers = gatekeepersOf(snapshot, callouts, [job]);
  const notes = [
    ...writesNote(grants),
    ...(grants.some(({ resource }) => resource === 'pods/portforward')
      ? [
          "Where no dry run is sure to reach a webhook, the Job may use its Service's proxy and port-forward to pods beside it.",
        ]
      : []),
    ...(mustComeFirst
      ? [
          'The account and its roles are no hooks, since the webhooks would have to admit those. They stay with the release.',
        ]
      : []),
    ...(blockers.length > 0
      ? [
          `${listSome(blockers)} must admit the Job itself, and cannot while starting: exempt namespace ${namespace}, or pass --wait to helm.`,
        ]
      : []),
  ];
  const objects = [...(mustComeFirst ? support : support.map(asHook)), job];
  const documents = objects.map((object) => `---\n${dump(object, { noRefs: true, lineWidth: -1 })}`);
  const comments = notes.map((note) => `# ${note.replace(/[^ -~]/g, '?')}\n`);
  return { yaml: [...comments, ...documents].join(''), notes };
}
