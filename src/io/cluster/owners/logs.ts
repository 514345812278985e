import { absencesIn } from '../../../analysis/backends/logged-absence.ts';
import type { Pod } from '../../../model/kinds.ts';
import { refOf } from '../../../model/objects.ts';
import { type LoggedAbsence, logsOf } from '../../../model/release.ts';
import { pathOf } from '../../kube/paths.ts';
import type { Collector } from '../collector.ts';

const TAIL = { tailLines: 300, limitBytes: 256 * 1024, sinceSeconds: 3600 };
const MAX_CONTAINERS = 3;
// Logs come through the same tunnel as webhook calls, which may be what is broken.
const TIMEOUT_MS = 3000;

/** The configurations that a pod's recent log says it cannot find. Nothing else of the log is kept. */
export async function readLoggedAbsences(collector: Collector, pod: Pod): Promise<LoggedAbsence[]> {
  const { client } = collector;
  const { name, namespace } = pod.metadata;
  const path = pathOf('Pod', { name, namespace, subresource: 'log' });
  const timeoutMs = Math.min(client.timeoutMs, TIMEOUT_MS);
  const tails = await Promise.all(
    (pod.spec?.containers ?? [])
      .slice(0, MAX_CONTAINERS)
      .map(({ name: container }) =>
        collector.attempt(logsOf(refOf(pod)), () =>
          client.text({ path, query: { ...TAIL, container }, accept: '*/*', timeoutMs, retry: false }),
        ),
      ),
  );
  return absencesIn(tails.join('\n')).map((configuration) => ({ pod: refOf(pod), configuration }));
}
