import { webhookFixture } from '../test/support/cluster/fixtures.ts';
import { measure, scanProgram, type Target } from './measure.ts';
import { range, withCluster } from './population.ts';

const WEBHOOKS = 20;
const TIMEOUT_SECONDS = 10;

export function hanging(): Promise<Target[]> {
  return withCluster(async (cluster) => {
    const hangs = (index: number): ReturnType<typeof webhookFixture> =>
      webhookFixture({
        name: `hang-${index}`,
        type: index % 2 === 0 ? 'validating' : 'mutating',
        behaviour: { answer: 'hang' },
        webhook: { timeoutSeconds: TIMEOUT_SECONDS },
      });
    await cluster.install(...range(0, WEBHOOKS).map(hangs));
    const name = `scan, ${WEBHOOKS} webhooks that hang for ${TIMEOUT_SECONDS} s`;
    const [scan] = await measure(1, await scanProgram(name, cluster.kubeconfig, [], WEBHOOKS, 'failing'));
    return [
      { what: 'twenty hanging webhooks / one timeout', value: scan.wallMs / (TIMEOUT_SECONDS * 1000), most: 1.5 },
    ];
  });
}
