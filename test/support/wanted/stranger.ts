// Another team, whose backend allows everything and has its certificate from the same CA.
import { type Authority, backendFixture, type Cluster, issueCertificate } from '../cluster/index.ts';

const NAME = 'sandbox';

/** Gives a function that leaves it with a Service for each of some of these names. */
export async function installStranger(cluster: Cluster, ca: Authority, names: string[]) {
  const certificate = issueCertificate(ca, { names: names.map((name) => `${name}.${NAME}.svc`) });
  const { namespace, secret, workload, service } = backendFixture({ name: NAME, ca, certificate });
  await cluster.api.apply(namespace, secret, workload);
  return async (namesakes: string[]): Promise<void> => {
    const serviceOf = (name: string) => ({ ...service, metadata: { name, namespace: NAME } });
    for (const name of names.filter((name) => !namesakes.includes(name))) await cluster.api.delete(serviceOf(name));
    await cluster.api.apply(namesakes.map(serviceOf));
    for (const name of namesakes) await cluster.waitForEndpoints(serviceOf(name));
  };
}
