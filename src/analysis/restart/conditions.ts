// The CEL of the exemptions. Each function gives a test that is true for the exempt request. None can raise an error,
// which under `failurePolicy: Fail` would refuse the request.

import type { Workload } from '../../model/kinds.ts';
import type { KubeObject } from '../../model/objects.ts';
import { literalPattern } from '../../model/phrases.ts';
import { guessPlural } from '../../model/resources.ts';
import { serviceAccountIn, templateOf } from '../../model/workloads.ts';
import { SERVICE_NAME_LABEL } from '../backends/backend.ts';
import { BOOTSTRAP_GROUP, CONTROLLER_MANAGER, HEARTBEAT_NAMESPACE, LEADER_NAMESPACE } from './control-plane.ts';
import {
  controllerAccount,
  HASH,
  MAX_NAME_PREFIX,
  NODES_GROUP,
  originOf,
  RANDOM,
  SCHEDULER,
  type StartupWrite,
  usesDefaultScheduler,
} from './startup-order.ts';

const SUFFIX = `[${RANDOM}]{5}`;

/** Every escape of JSON means the same in CEL. */
function quote(value: string | string[]): string {
  return Array.isArray(value) ? `[${value.map(quote).join(', ')}]` : JSON.stringify(value);
}

function all(...tests: string[]): string {
  return tests.join(' && ');
}

function any(tests: string[]): string {
  return tests.length === 1 ? tests.join('') : `(${tests.map((test) => `(${test})`).join(' || ')})`;
}

/** `has()` for each field on the way to this one. `request` and its `resource` and `userInfo` are always there. */
function guarded(field: string, test: string): string {
  const parts = field.split('.');
  const first = parts[0] === 'request' ? parts.length : 2;
  const guards = parts.slice(first - 1).map((_, index) => `has(${parts.slice(0, first + index).join('.')})`);
  return all(...guards, test);
}

function is(field: string, value: string | string[]): string {
  return guarded(field, `${field} ${Array.isArray(value) ? 'in' : '=='} ${quote(value)}`);
}

function matches(field: string, pattern: string): string {
  return guarded(field, `${field}.matches(${quote(`^${pattern}$`)})`);
}

function inGroup(group: string): string {
  return guarded('request.userInfo.groups', `${quote(group)} in request.userInfo.groups`);
}

function hasLabel(key: string, test: (value: string) => string): string {
  const labels = 'object.metadata.labels';
  return all(`has(${labels})`, `${quote(key)} in ${labels}`, test(`${labels}[${quote(key)}]`));
}

function write(operations: string[], resource: string, subresource?: string): string {
  return all(
    `request.operation ${operations.length === 1 ? `== ${quote(operations.join(''))}` : `in ${quote(operations)}`}`,
    `request.resource.resource == ${quote(resource)}`,
    ...(subresource ? [is('request.subResource', subresource)] : []),
  );
}

/** Where the controller manager runs without service account credentials, all its controllers share its name. */
function byController(controller: string): string {
  return is('request.userInfo.username', [controllerAccount(controller), CONTROLLER_MANAGER]);
}

function isPodOf(workload: Workload): string {
  const { prefix, hashLabel, ownerKind } = originOf(workload);
  const name = 'object.metadata.generateName';
  const owners = 'object.metadata.ownerReferences';
  const named = hashLabel
    ? all(
        matches(name, `${literalPattern(prefix)}${HASH}-`),
        hasLabel(hashLabel, (hash) => `${name} == ${quote(prefix)} + ${hash} + "-"`),
      )
    : is(name, prefix);
  return all(named, `has(${owners})`, `${owners}.exists(o, has(o.kind) && o.kind == ${quote(ownerKind)})`);
}

/** For the requests that carry nothing of a pod but its name. */
function podNamePattern(workload: Workload): string {
  const { prefix, hashLabel } = originOf(workload);
  if (workload.kind === 'StatefulSet') return `${literalPattern(prefix)}[0-9]+`;
  const start = literalPattern(prefix.slice(0, MAX_NAME_PREFIX));
  const room = MAX_NAME_PREFIX - prefix.length;
  if (!hashLabel || room <= 0) return `${start}${SUFFIX}`;
  return room > 10 ? `${start}${HASH}-${SUFFIX}` : `${start}[${RANDOM}]{1,${room}}-?${SUFFIX}`;
}

function testFor(subject: KubeObject, step: Exclude<StartupWrite, 'untaint'>): string {
  const { name } = subject.metadata;
  switch (step) {
    case 'create':
      return all(
        write(['CREATE'], 'pods'),
        byController(originOf(subject).controller),
        isPodOf(subject),
        // A Job is deleted once it has run, which leaves its name free. Its account may change the webhook anyway.
        ...(subject.kind === 'Job'
          ? [is('object.spec.serviceAccountName', serviceAccountIn(templateOf(subject).spec))]
          : []),
      );
    case 'settings':
      return all(
        'request.resource.group == ""',
        write(['CREATE'], guessPlural(subject.kind)),
        is('request.name', name),
      );
    case 'bind':
      return all(
        write(['CREATE'], 'pods', 'binding'),
        ...(usesDefaultScheduler(subject) ? [is('request.userInfo.username', SCHEDULER)] : []),
        matches('request.name', podNamePattern(subject)),
      );
    case 'token':
      return all(
        write(['CREATE'], 'serviceaccounts', 'token'),
        inGroup(NODES_GROUP),
        is('request.name', serviceAccountIn(templateOf(subject).spec)),
        matches('object.spec.boundObjectRef.name', podNamePattern(subject)),
      );
    case 'status':
      return all(write(['UPDATE'], 'pods', 'status'), inGroup(NODES_GROUP), isPodOf(subject));
    case 'slices':
      return all(
        write(['CREATE', 'UPDATE'], 'endpointslices'),
        byController('endpointslice-controller'),
        'has(object.metadata)',
        hasLabel(SERVICE_NAME_LABEL, (service) => `${service} == ${quote(name)}`),
      );
    case 'endpoints':
      return all(
        write(['CREATE', 'UPDATE'], 'endpoints'),
        byController('endpoint-controller'),
        is('request.name', name),
      );
  }
}

/** False, so that the webhook is skipped, for these steps of this workload or Service and for nothing else. */
export function startUpCondition(subject: KubeObject, steps: readonly StartupWrite[]): string {
  const namespace = is('request.namespace', subject.metadata.namespace ?? 'default');
  return `!(${all(namespace, any(steps.flatMap((step) => (step === 'untaint' ? [] : testFor(subject, step)))))})`;
}

/** False for the updates of Nodes by the controllers that remove their start-up taints. */
export function untaintCondition(): string {
  const accounts = ['node-controller', 'cloud-node-controller', 'cloud-controller-manager'].map(controllerAccount);
  const removers = is('request.userInfo.username', [
    ...accounts,
    CONTROLLER_MANAGER,
    'system:cloud-controller-manager',
  ]);
  return `!(${all('request.resource.group == ""', write(['UPDATE'], 'nodes'), removers)})`;
}

/** False for the writes with which nodes join and report, and with which the control plane elects its leaders. */
export function controlPlaneCondition(): string {
  const resource = (group: string, name: string): string =>
    `request.resource.group == ${quote(group)} && request.resource.resource == ${quote(name)}`;
  const system = guarded(
    'request.userInfo.username',
    `request.userInfo.username.startsWith(${quote(controllerAccount(''))})`,
  );
  const byCluster = any([
    inGroup(NODES_GROUP),
    inGroup(BOOTSTRAP_GROUP),
    is('request.userInfo.username', CONTROLLER_MANAGER),
    system,
  ]);
  const leases = all(
    resource('coordination.k8s.io', 'leases'),
    is('request.namespace', [LEADER_NAMESPACE, HEARTBEAT_NAMESPACE]),
  );
  const joining = any([resource('', 'nodes'), resource('certificates.k8s.io', 'certificatesigningrequests')]);
  return `!${any([leases, all(joining, byCluster)])}`;
}
