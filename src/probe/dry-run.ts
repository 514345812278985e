import type { KubeClient } from '../kube/client.ts';
import { ApiError, asRefusal, isTimeout } from '../kube/errors.ts';
import { pathOf } from '../kube/paths.ts';
import { type KubeObject, parseRecord } from '../model/objects.ts';
import { holdsSecrets } from './samples.ts';
import type { Target } from './targets.ts';

export type Ending =
  /** Every webhook let it pass. */
  | { kind: 'admitted'; object?: KubeObject }
  | { kind: 'denied' | 'call-failed'; webhook: string; message: string }
  /** `invalid`: it passed the mutating webhooks, and failed validation. */
  | { kind: 'invalid' | 'conversion-failed' | 'refused'; message: string }
  | { kind: 'forbidden' | 'late' };

export type Outcome = Ending & { elapsedMs: number };

// The first mention counts, since a webhook's own message may quote any other.
const WEBHOOK_MENTION = /admission webhook "([^"]+)" denied the request|failed calling webhook "([^"]+)"/;
const LONGEST_REASON = 300;

export function readRefusal({ status, reason, message }: Pick<ApiError, 'status' | 'reason' | 'message'>): Ending {
  const [, denier, failed] = WEBHOOK_MENTION.exec(message) ?? [];
  if (denier) return { kind: 'denied', webhook: denier, message };
  if (failed) return { kind: 'call-failed', webhook: failed, message };
  if (/conversion webhook for .{1,400} (failed|returned)/.test(message)) return { kind: 'conversion-failed', message };
  // Quota and storage come after the last webhook.
  if (reason === 'AlreadyExists' || /is forbidden: (exceeded|failed) quota/.test(message)) return { kind: 'admitted' };
  if (status === 403 && / cannot (create|patch) resource /.test(message)) return { kind: 'forbidden' };
  if (status === 504) return { kind: 'late' };
  const short = message.length > LONGEST_REASON ? `${message.slice(0, LONGEST_REASON)}…` : message;
  return { kind: status === 422 ? 'invalid' : 'refused', message: short };
}

function parsed(text: string): KubeObject | undefined {
  const object = parseRecord(text);
  return object?.metadata && object.apiVersion ? (object as KubeObject) : undefined;
}

/** The only way in which a probe writes to a resource. */
export async function sendDryRun(
  client: KubeClient,
  target: Target,
  object: KubeObject,
  timeoutMs: number,
): Promise<Outcome> {
  const { operation, resource, version, namespace, subresource } = target;
  const isNew = operation === 'CREATE';
  try {
    const { status, text, elapsedMs } = await client.send({
      method: isNew ? 'POST' : 'PATCH',
      path: pathOf(resource, { version, namespace, subresource, name: isNew ? undefined : object.metadata.name }),
      query: { dryRun: 'All', fieldManager: 'webhook-doctor' },
      body: isNew ? object : {},
      timeoutMs,
      retry: false,
    });
    if (status >= 200 && status < 300) return { kind: 'admitted', object: parsed(text), elapsedMs };
    const ending = readRefusal(new ApiError(status, text));
    const mayQuoteSecret = holdsSecrets(resource) && (ending.kind === 'invalid' || ending.kind === 'refused');
    return mayQuoteSecret ? { ...ending, message: `HTTP ${status}`, elapsedMs } : { ...ending, elapsedMs };
  } catch (error) {
    if (isTimeout(error)) return { kind: 'late', elapsedMs: timeoutMs };
    return { kind: 'refused', message: asRefusal(error).message, elapsedMs: 0 };
  }
}
