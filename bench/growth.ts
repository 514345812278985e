import { rule, workloadObject } from '../test/support/cluster/fixtures.ts';
import { writeManifests } from '../test/support/generated-charts.ts';
import { productPath } from '../test/support/product.ts';
import { measure, nodeProgram, type Program, type Target } from './measure.ts';

function manifestsOf(size: number, make: (name: string) => object[]): string {
  return writeManifests(Array.from({ length: size }, (_, index) => make(`app-${index}`)).flat());
}

function configuredWorkloads(size: number, level: string): string {
  return manifestsOf(size, (name) => [
    { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name, namespace: 'shop' }, data: { level } },
    workloadObject({ name, namespace: 'shop', container: { envFrom: [{ configMapRef: { name } }] } }),
  ]);
}

/** Each webhook intercepts the pods of every namespace but its own. */
function mutualWebhooks(size: number): string {
  return manifestsOf(size, (name) => {
    const workload = workloadObject({ name, namespace: name });
    const webhook = {
      name: `${name}.example.com`,
      admissionReviewVersions: ['v1'],
      sideEffects: 'None',
      clientConfig: { service: { name, namespace: name } },
      rules: [rule(['pods'])],
      namespaceSelector: {
        matchExpressions: [{ key: 'kubernetes.io/metadata.name', operator: 'NotIn', values: [name] }],
      },
    };
    const spec = { selector: workload.spec.selector.matchLabels, ports: [{ port: 443, targetPort: 8443 }] };
    return [
      { apiVersion: 'v1', kind: 'Namespace', metadata: { name } },
      workload,
      { apiVersion: 'v1', kind: 'Service', metadata: { name, namespace: name }, spec },
      {
        apiVersion: 'admissionregistration.k8s.io/v1',
        kind: 'ValidatingWebhookConfiguration',
        metadata: { name },
        webhooks: [webhook],
      },
    ];
  });
}

export async function growth(): Promise<Target[]> {
  const product = await productPath();
  const printing = (mark: string, size: number, name: string, args: string[]): Program =>
    nodeProgram(name, [product, ...args, '--fail-on', 'never'], {
      check(stdout) {
        const found = stdout.split(mark).length - 1;
        if (found !== size) throw new Error(`${name} printed ${mark} ${found} times`);
      },
    });
  const onSettings = (size: number): Program[] => {
    const [from, to] = [configuredWorkloads(size, 'lax'), configuredWorkloads(size, 'strict')];
    const plan = ['plan', '--from', from, '--to', to, '-o', 'json'];
    return [
      printing('"rule": "stale-after-upgrade"', size, `plan, ${size} workloads`, plan),
      printing('webhook-doctor/checksum', size, `harden, ${size} workloads`, ['harden', to]),
    ];
  };
  const lint = ['lint', mutualWebhooks(300), '-o', 'json'];
  const [plan, harden, largePlan, largeHarden, mesh] = await measure(
    3,
    ...onSettings(300),
    ...onSettings(3000),
    printing('"rule": "restart-deadlock"', 300, 'lint, 300 mutually dependent webhooks', lint),
  );
  return [
    { what: 'plan at ten times the size, CPU time', value: largePlan.cpuMs / plan.cpuMs, most: 10 },
    { what: 'harden at ten times the size, CPU time', value: largeHarden.cpuMs / harden.cpuMs, most: 10 },
    { what: 'lint of 300 mutually dependent webhooks, s of CPU', value: mesh.cpuMs / 1000, most: 5 },
  ];
}
