// Each function makes one incident happen with a chart from examples/, and fails unless the symptom is the real one.
// With `corrected`, it takes the same steps with the corrected chart, and fails unless the symptom stays away.
// The release, its namespace and its objects get the name that is passed in.
import assert from 'node:assert/strict';
import { fileURLToPath } from 'node:url';
import type { Manifest } from '../cluster/api.ts';
import { Application } from '../cluster/argocd.ts';
import { base64, createCa, servingCertificate } from '../cluster/certificates.ts';
import type { Cluster, ClusterOptions } from '../cluster/cluster.ts';
import { eventually } from '../cluster/eventually.ts';
import { podObject, tlsSecret } from '../cluster/fixtures.ts';

export type Form = 'broken' | 'corrected';
export type Stage = (cluster: Cluster, name: string, form: Form) => Promise<void>;

export const INCIDENT_CLUSTER: ClusterOptions = { tunnel: 'healthy', argocd: true, programs: ['helm3', 'kubectl'] };

export function example(incident: string, form: Form | 'before'): string {
  return fileURLToPath(new URL(`../../../examples/${incident}/${form}`, import.meta.url));
}

async function install(cluster: Cluster, name: string, chart: string): Promise<void> {
  await cluster.helm3(['install', name, chart, '-n', name, '--create-namespace']);
  await cluster.waitForPods({ namespace: name }, 2);
  await cluster.waitForEndpoints({ metadata: { name, namespace: name } });
}

async function syncWithArgo(cluster: Cluster, name: string, chart: string): Promise<void> {
  const application = new Application(cluster, name);
  await application.point(chart, { syncPolicy: { automated: { prune: true, selfHeal: true } } });
  const { status } = await application.synced();
  assert.equal(status.operationState.phase, 'Succeeded', status.operationState.message);
  await cluster.kubectl(['rollout', 'status', `deployment/${name}`, '-n', name]);
  await cluster.waitForEndpoints({ metadata: { name, namespace: name } });
}

/** Waits until a dry run of the object fails with this error, or without one until it passes. */
async function expectWrite(cluster: Cluster, object: Manifest, error?: RegExp): Promise<void> {
  const write = (): Promise<unknown> => cluster.api.create(object, { dryRun: true });
  await cluster.settle();
  await eventually(() => (error ? assert.rejects(write, error) : write()));
}

/** Stands in for a controller that issues its own certificate. It gives the function that fills in a configuration. */
async function issueAsController(
  cluster: Cluster,
  name: string,
): Promise<(configuration: string, more?: object[]) => Promise<unknown>> {
  const ca = createCa();
  await cluster.createNamespace(name);
  await cluster.api.apply(tlsSecret(`${name}-tls`, name, servingCertificate(ca, [`${name}.${name}.svc`]), ca));
  return (configuration, more = []) => {
    const patch = [{ op: 'add', path: '/webhooks/0/clientConfig/caBundle', value: base64(ca.cert) }, ...more];
    return cluster.kubectl([
      'patch',
      configuration,
      '--type=json',
      `--field-manager=${name}`,
      '-p',
      JSON.stringify(patch),
    ]);
  };
}

export const leftoverWebhook: Stage = async (cluster, name, form) => {
  const fill = await issueAsController(cluster, name);
  await syncWithArgo(cluster, name, example('leftover-webhook', 'before'));
  const { uid } = (await cluster.api.get(`/api/v1/namespaces/${name}`)).metadata;
  const owner = { apiVersion: 'v1', kind: 'Namespace', name, uid, controller: true };
  const defaulting = `mutatingwebhookconfiguration/${name}-defaulting`;
  await fill(`validatingwebhookconfiguration/${name}-validation`);
  await fill(defaulting, [{ op: 'add', path: '/metadata/ownerReferences', value: [owner] }]);

  // The owner reference keeps Argo CD from pruning, so the sync deletes nothing.
  await syncWithArgo(cluster, name, example('leftover-webhook', form));
  await cluster.setBehaviour({ namespace: name }, { paths: ['/validate'], otherPathStatus: 400 });
  const { spec } = podObject('report');
  const jobTemplate = { spec: { template: { spec: { ...spec, restartPolicy: 'Never' } } } };
  const cronJob = {
    apiVersion: 'batch/v1',
    kind: 'CronJob',
    metadata: { name: 'report', namespace: 'default' },
    spec: { schedule: '@daily', jobTemplate },
  };
  await expectWrite(cluster, cronJob, form === 'broken' ? /rejected our request for an unknown reason/ : undefined);
};

export const oldImage: Stage = async (cluster, name, form) => {
  const error = `error retrieving webhook: mutatingwebhookconfiguration.admissionregistration.k8s.io "${name}-defaulting" not found`;
  const entry =
    form === 'broken' ? { level: 'ERROR', message: 'Reconcile error', error } : { level: 'INFO', message: 'Started' };
  await cluster.setBehaviour({ namespace: name }, { logs: `${JSON.stringify(entry)}\n` });
  await install(cluster, name, example('old-image', form));
};

export const restartDeadlock: Stage = async (cluster, name, form) => {
  const fill = form === 'corrected' ? await issueAsController(cluster, name) : undefined;
  await cluster.createNamespace(name);
  await syncWithArgo(cluster, name, example('restart-deadlock', form));
  await fill?.(`mutatingwebhookconfiguration/${name}`);
  await expectWrite(cluster, podObject('app'));
  await cluster.coldStart();
  if (form === 'corrected') {
    await cluster.waitForPods({ namespace: name }, 2);
    return expectWrite(cluster, podObject('app'));
  }
  await eventually(async () => {
    const events = await cluster.api.list(`/api/v1/namespaces/${name}/events?fieldSelector=reason=FailedCreate`);
    return events.some(({ message }) => message.includes('failed calling webhook'));
  });
  await expectWrite(cluster, podObject('app'), /no endpoints available/);
};

/** A stand-in Job runs nothing, so this does what the chart's does. */
async function registerAsJob(cluster: Cluster, name: string): Promise<void> {
  const { data } = await cluster.api.get(`/api/v1/namespaces/${name}/configmaps/${name}-registration`);
  await cluster.kubectl(['apply', '-f', '-'], { input: data['webhook.yaml'] });
  await cluster.settle();
}

export const staleSettings: Stage = async (cluster, name, form) => {
  const chart = example('lifecycle-hooks', form);
  const completedJobs = async (): Promise<number> =>
    (await cluster.api.list(`/api/v1/namespaces/${name}/events?fieldSelector=reason=Completed`)).length;
  const generation = async (): Promise<number> =>
    (await cluster.api.get(`/apis/apps/v1/namespaces/${name}/deployments/${name}`)).metadata.generation;
  await install(cluster, name, chart);
  await registerAsJob(cluster, name);
  await cluster.outliveStart({ namespace: name });
  await cluster.helm3(['upgrade', name, chart, '-n', name, '--set', 'exclusionLabel=example.com/exempt']);
  const rounds = form === 'broken' ? 1 : 2;
  assert.equal(await generation(), rounds);
  await eventually(async () => assert.equal(await completedJobs(), rounds));
  if (form === 'corrected') await registerAsJob(cluster, name);
  await cluster.kubectl(['rollout', 'status', `deployment/${name}`, '-n', name]);
};

export const blockedUninstall: Stage = async (cluster, name, form) => {
  await install(cluster, name, example('lifecycle-hooks', form));
  await registerAsJob(cluster, name);
  const uninstall = async (): Promise<string> =>
    (await cluster.helm3(['uninstall', name, '-n', name], { allowFailure: true })).stderr;
  // A quota makes the first attempt fail at its last hook.
  const quota = {
    apiVersion: 'v1',
    kind: 'ResourceQuota',
    metadata: { name, namespace: name },
    spec: { hard: { 'count/jobs.batch': '0' } },
  };
  await cluster.api.apply(quota);
  // A quota counts once it has a status, which its controller takes seconds to write.
  await cluster.api.patch(`${await cluster.api.pathOf(quota)}/status`, {
    status: { hard: quota.spec.hard, used: quota.spec.hard },
  });
  await cluster.settle();
  assert.match(await uninstall(), /quota/);
  await cluster.api.delete(quota);
  await cluster.settle();
  if (form === 'broken') return assert.match(await uninstall(), /already exists/);
  assert.equal(await uninstall(), '');
  await cluster.kubectl(['delete', `validatingwebhookconfiguration/${name}`]);
};

export const blockedPort: Stage = async (cluster, name, form) => {
  // The test cluster enforces no NetworkPolicy. To the tunnel, a closed port looks like a policy that rejects.
  await cluster.setBehaviour({ namespace: name }, { listening: form === 'corrected' });
  await install(cluster, name, example('blocked-port', form));
  const defaultBackend = { service: { name: 'shop', port: { number: 80 } } };
  const ingress = {
    apiVersion: 'networking.k8s.io/v1',
    kind: 'Ingress',
    metadata: { name: 'shop', namespace: 'default' },
    spec: { defaultBackend },
  };
  await expectWrite(
    cluster,
    ingress,
    form === 'broken' ? /proxy error from .* while dialing .*:10250, code 502/ : undefined,
  );
};

/** Takes away what a stage left, as far as a later scan could see it. */
export async function clearStage(cluster: Cluster, name: string): Promise<void> {
  await new Application(cluster, name).delete({ cascade: false });
  await cluster.reset();
  await cluster.api.delete(`/apis/apps/v1/namespaces/${name}/deployments`);
  await cluster.api.delete(`/api/v1/namespaces/${name}`);
}
