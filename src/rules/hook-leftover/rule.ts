import { cleanerOf } from '../../analysis/delivery/clean-up.ts';
import { expires } from '../../analysis/delivery/conflicts.ts';
import type { Delivery } from '../../analysis/delivery/delivery.ts';
import {
  EVENTS_OF,
  helmEventsOf,
  helmPoliciesOf,
  isDeletedOnSuccess,
  isRecreated,
} from '../../analysis/delivery/hooks.ts';
import { transitionsOf } from '../../analysis/delivery/lifecycle.ts';
import { modelOf } from '../../analysis/delivery/models.ts';
import { simulate } from '../../analysis/delivery/simulate.ts';
import type { Change, Transition } from '../../analysis/delivery/transition.ts';
import { isHook } from '../../analysis/ownership/metadata.ts';
import { calloutsIn, isWebhookConfiguration } from '../../model/callout.ts';
import { isDefinition, type Manifest } from '../../model/objects.ts';
import type { Diagnosis, Rule } from '../rule.ts';
import { docs } from './docs.ts';
import { ADD_POLICY, blockingLeftovers, clearingOf, type LeftoverFacts, type LiveCause } from './live.ts';

type Cause = LiveCause | 'certain-leftover' | 'no-before-hook-creation' | 'outlives-release';

function certainBlock(
  { tool, plan }: Delivery,
  { operation }: Transition,
  { manifest, reason, why }: Change,
): Diagnosis<Cause> {
  const { object, location } = manifest;
  const model = modelOf(tool);
  const isLive = plan?.owner !== undefined;
  const clearing = clearingOf(object, helmPoliciesOf(object));
  const prevention =
    model.roleOf(manifest).type === 'hook'
      ? ADD_POLICY
      : `${model.title} knows no hooks. Delete it before each delivery, or leave it out.`;
  return {
    object,
    location,
    severity: 'error',
    active: false,
    ...(isLive || isDefinition(object) ? clearing : { cause: 'certain-leftover', remedy: prevention }),
    message: `This hook ${isLive ? 'is left over from an earlier run' : 'stays after it has run'}, so the ${operation} fails under ${model.title}${reason === 'hook-exists' && !isLive ? ' with "already exists"' : ''}.`,
    evidence: [why],
  };
}

function possibleBlock({ tool, plan, settings }: Delivery, manifest: Manifest): Diagnosis<Cause>[] {
  const model = modelOf(tool);
  const hook = model.roleOf(manifest);
  const { object, location } = manifest;
  if (hook.type !== 'hook' || isRecreated(hook) || isDefinition(object) || !object.metadata.name) return [];
  const operations = (['upgrade', 'uninstall', 'install'] as const).filter(
    (operation) =>
      model.createsHooks(plan?.settings ?? settings ?? {}, operation) &&
      EVENTS_OF[operation].some((event) => hook.events.includes(event)),
  );
  const [next] = operations;
  if (!next) return [];
  const when =
    isDeletedOnSuccess(hook) || expires(object)
      ? 'A run that fails or is interrupted can leave this hook behind'
      : 'This hook stays after it has run';
  return [
    {
      object,
      location,
      severity: next === 'install' ? 'info' : 'warning',
      active: false,
      cause: 'no-before-hook-creation',
      message: `${when}, and every later ${next} then fails with "already exists".`,
      evidence: [
        `it runs on ${hook.events.join(', ')}`,
        `its delete policy is ${hook.deletes.join(', ')}, which replaces the default, before-hook-creation`,
      ],
      remedy: ADD_POLICY,
    },
  ];
}

function outliving({ tool, render: { manifests } }: Delivery, { after }: Transition): Diagnosis<Cause>[] {
  const model = modelOf(tool);
  const uninstall = simulate({
    model,
    operation: 'uninstall',
    before: after,
    previous: manifests,
    settings: { prune: true },
  });
  return uninstall.changes.flatMap(({ action, reason, why, manifest: { object, location } }): Diagnosis<Cause>[] => {
    if (action !== 'left-behind' || reason !== 'hook' || !isWebhookConfiguration(object)) return [];
    const isInert = calloutsIn(object).every(({ webhook, failsClosed }) => !failsClosed && webhook?.rules.length === 0);
    if (isInert || cleanerOf(uninstall, manifests, object)) return [];
    return [
      {
        object,
        location,
        variant: 'outlives',
        severity: 'warning',
        active: false,
        cause: 'outlives-release',
        message: 'It is a hook, so it stays registered after an uninstall has removed its backend.',
        evidence: [`it runs on ${helmEventsOf(object).join(', ')}`, why, 'no delete-time hook removes it'],
        remedy:
          'Make it an ordinary template. If it must come late, add a post-delete hook of the same name with the delete policy before-hook-creation,hook-succeeded.',
      },
    ];
  });
}

export const hookLeftover: Rule<'hook-leftover', Cause, LeftoverFacts> = {
  id: 'hook-leftover',
  culprit: 'release',
  docs,
  order: 17,
  suspectFor: { 1: ['exists'] },
  judgesChange: true,
  *check(context) {
    const { delivery, snapshot } = context;
    if (!delivery) {
      yield* blockingLeftovers(context);
      return;
    }
    const transitions = transitionsOf(delivery, snapshot);
    for (const transition of transitions) {
      for (const change of transition.changes) {
        const blocks =
          change.reason === 'hook-exists' || (change.reason === 'immutable' && isHook(change.manifest.object));
        if (blocks) yield certainBlock(delivery, transition, change);
      }
    }
    // The runner keeps the first finding on an object, so a certain block hides the possible one.
    const hooks = delivery.render.manifests.length > 0 ? delivery.render : delivery.plan?.previous;
    for (const manifest of hooks?.manifests ?? []) {
      const isDue =
        hooks === delivery.render || EVENTS_OF.uninstall.some((event) => helmEventsOf(manifest.object).includes(event));
      if (isDue) yield* possibleBlock(delivery, manifest);
    }
    if (transitions[0]) yield* outliving(delivery, transitions[0]);
  },
};
