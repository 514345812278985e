import { describe, expect, it } from 'vitest';
import { base64, createCa } from '../../test/support/cluster/certificates.ts';
import { rule, workloadObject } from '../../test/support/cluster/fixtures.ts';
import { plan } from '../../test/support/planning.ts';
import { releaseOf } from '../../test/support/releases.ts';
import { ANSWERED, failed, findingsOf, liveWebhook, snapshotOf, without } from '../../test/support/snapshots.ts';
import { stuckBehind } from '../analysis/backends/blocked-workloads.ts';
import { judge } from '../commands/fix/verify.ts';
import { calloutsOf } from '../model/callout.ts';
import { refOf } from '../model/objects.ts';
import { remedyText } from '../model/remedy.ts';
import { programsOf } from '../model/workloads.ts';
import { runRules } from '../rules/run.ts';
import { applyEdits } from './edits.ts';
import { planFailingOpen } from './planners/fail-open.ts';
import { exemptForRollout, whyNotRolled } from './planners/rollout.ts';

const UNTRUSTED = failed('x509: certificate signed by unknown authority');

function withWrongBundle(options = {}) {
  const hook = liveWebhook(options);
  hook.webhook.clientConfig.caBundle = base64(createCa().cert);
  return hook;
}

describe('a deadlock', () => {
  const summary = (...names) => {
    const hooks = names.map((name) => liveWebhook({ name, rules: [rule(['pods'])] }));
    return plan(
      hooks.flatMap(({ objects }) => objects),
      {},
      names,
    ).repairs.find(({ action }) => action === 'exempt-pods').summary;
  };

  it('is told in the number of its webhooks', () => {
    expect(summary('a')).toContain('while a.example.com is down');
    expect(summary('a', 'b')).toContain('while a.example.com, b.example.com are down');
  });
});

describe('workloads whose pods were refused', () => {
  const refusedBy = (webhook, name) => ({
    ...workloadObject({ name, namespace: 'shop' }),
    status: {
      conditions: [{ type: 'ReplicaFailure', status: 'True', message: `failed calling webhook "${webhook}": x509` }],
    },
  });
  const apps = [refusedBy('hook.example.com', 'cart'), refusedBy('other.example.com', 'till')];
  const requeued = ({ repairs }) => repairs[0].steps.at(-1).objects?.map(({ name }) => name);

  it('are requeued by the repair of the webhook that they name', () => {
    expect(requeued(plan([...withWrongBundle().objects, ...apps], { probe: UNTRUSTED }))).toEqual(['cart']);
    expect(requeued(plan([liveWebhook().configuration, ...apps], {}, ['hook']))).toEqual(['cart']);
    expect(requeued(plan([liveWebhook().configuration, apps[1]], {}, ['hook']))).toBeUndefined();
  });

  it('are requeued only up to a limit', () => {
    const many = Array.from({ length: 60 }, (_, index) => refusedBy('hook.example.com', `app-${index}`));
    expect(requeued(plan([liveWebhook().configuration, ...many], {}, ['hook']))).toHaveLength(50);
  });

  it('are not held against a webhook that answers again', () => {
    const stuck = (probe) => {
      const snapshot = snapshotOf([...liveWebhook().objects, ...apps], { probe });
      return stuckBehind(snapshot, calloutsOf(snapshot)[0]);
    };
    expect(stuck(UNTRUSTED)).toEqual(['Deployment shop/cart cannot create pods']);
    expect(stuck(ANSWERED)).toEqual([]);
  });

  it('are said to wait for their controller, if they are a backend and what refused them is gone', () => {
    const hook = liveWebhook();
    hook.workload.status = apps[1].status;
    const backend = without(hook.objects, 'Pod', 'EndpointSlice');
    const message = (...more) =>
      findingsOf([...backend, ...more]).find(({ webhook }) => webhook === 'hook.example.com').message;
    expect(message()).toContain('has not tried again');
    expect(message(liveWebhook({ name: 'other' }).configuration)).toContain('cannot create its pods');
  });
});

describe('a wrong bundle', () => {
  it('is not replaced by a CA that the served certificate does not have', () => {
    const served = [{ pod: 'hook-0', chain: liveWebhook().certificate.cert }];
    const { actions, remedies } = plan(withWrongBundle().objects, { probe: { ...UNTRUSTED, served } });
    expect(actions).toEqual([]);
    expect(remedies).toContain('kubectl rollout restart deployment/hook');
  });

  it('is not replaced by the serving certificate itself', () => {
    const hook = withWrongBundle();
    delete hook.secret.data['ca.crt'];
    expect(plan(hook.objects, { probe: UNTRUSTED }).actions).toEqual([]);
  });

  it('needs no exemption for the control plane on top', () => {
    const hook = withWrongBundle({ rules: [rule(['leases'], ['*'], ['coordination.k8s.io'])] });
    expect(plan(hook.objects, { probe: UNTRUSTED }).actions).toEqual(['set-ca-bundle']);
  });

  it('comes with who will revert it, and the patch to commit', () => {
    const hook = withWrongBundle();
    const release = releaseOf([hook.configuration], { tool: 'argocd', policy: { automated: true, selfHeal: true } });
    const [repair] = plan(hook.objects, { probe: UNTRUSTED, releases: [release] }).repairs;
    expect(repair).toMatchObject({ contested: true, patch: expect.stringContaining(`caBundle: ${hook.caBundle}`) });
    expect(repair.notes.join()).toContain('has self-heal on');
  });
});

it('gives the manual steps for pods that a changed template would not replace', () => {
  const hook = liveWebhook({ workloadKind: 'StatefulSet' });
  const probe = { ...UNTRUSTED, served: [{ pod: 'hook-0', chain: liveWebhook().certificate.cert }] };
  expect(plan(hook.objects, { probe }).actions).toEqual(['restart-pods']);
  hook.workload.spec.updateStrategy = { type: 'OnDelete' };
  expect(plan(hook.objects, { probe })).toMatchObject({
    actions: [],
    remedies: expect.stringContaining('Delete its pods yourself'),
  });
});

describe('a rollout', () => {
  const onPods = { rules: [rule(['pods'])] };
  const opened = (hook, objects, probe) =>
    exemptForRollout(snapshotOf(objects, { probe }), [hook.workload]).map(({ object }) => object.name);

  it('gets past every webhook of its backend, named or not', () => {
    const hook = liveWebhook({ workloadKind: 'DaemonSet' });
    const webhooks = [{ ...hook.webhook, ...onPods, name: 'pods.example.com', objectSelector: {} }];
    const sibling = { ...hook.configuration, metadata: { name: 'sibling' }, webhooks };
    const probe = { ...UNTRUSTED, served: [{ pod: 'hook-0', chain: liveWebhook().certificate.cert }] };
    const [{ steps }] = plan([...hook.objects, sibling], { probe }, ['hook']).repairs;
    expect(steps.map(({ object }) => object.name)).toEqual(['sibling', 'hook', 'sibling']);
  });

  it.each([
    ['Deployment', {}, []],
    ['Deployment', { strategy: { type: 'Recreate' }, replicas: 3 }, ['hook']],
    ['Deployment', { strategy: { rollingUpdate: { maxUnavailable: 1 } } }, ['hook']],
    ['Deployment', { strategy: { rollingUpdate: { maxUnavailable: '50%' } }, replicas: 2 }, []],
    ['Deployment', { strategy: { rollingUpdate: { maxSurge: 0 } } }, ['hook']],
    ['Deployment', { strategy: { rollingUpdate: { maxSurge: '0%' } } }, ['hook']],
    ['Deployment', { strategy: { rollingUpdate: { maxSurge: 0 } }, replicas: 2 }, []],
    ['StatefulSet', {}, ['hook']],
    ['StatefulSet', { replicas: 2 }, []],
  ])('of a %s with %j gets past a webhook that answers only if that goes down', (workloadKind, spec, names) => {
    const hook = liveWebhook({ workloadKind, ...onPods });
    Object.assign(hook.workload.spec, spec);
    expect(opened(hook, hook.objects, ANSWERED)).toEqual(names);
  });

  it.each([
    ['StatefulSet', '1.34', 'webhook-doctor/control-plane'],
    ['StatefulSet', '1.24', 'kube-system'],
    ['Deployment', '1.34', undefined],
  ])('of a %s on %s does not cost the leaders their Leases', (workloadKind, kubeVersion, addition) => {
    const hook = liveWebhook({ workloadKind, rules: [rule(['leases'], ['*'], ['coordination.k8s.io'])] });
    const updates = exemptForRollout(snapshotOf(hook.objects, { probe: ANSWERED, kubeVersion }), [hook.workload]);
    expect(updates.map(({ edits }) => JSON.stringify(edits))).toEqual(
      addition ? [expect.stringContaining(addition)] : [],
    );
  });

  it('gets past a webhook that answers only over an old connection', () => {
    const hook = liveWebhook({ certificate: 'expired', ...onPods });
    expect(opened(hook, hook.objects, ANSWERED)).toEqual(['hook']);
  });

  it("stops no pod that another backend's failing webhook would not let back", () => {
    const obstacle = (workloadKind, probe) => {
      const hook = liveWebhook({ workloadKind });
      const objects = [...hook.objects, ...liveWebhook({ name: 'other', ...onPods }).objects];
      const obstacle = whyNotRolled(snapshotOf(objects, { probe }), [hook.workload]);
      return obstacle && remedyText(obstacle);
    };
    expect(obstacle('StatefulSet', UNTRUSTED)).toContain('which other.example.com would refuse');
    expect(obstacle('StatefulSet', ANSWERED)).toBeUndefined();
    expect(obstacle('Deployment', UNTRUSTED)).toBeUndefined();
  });
});

describe('what a Job wrote once', () => {
  const writtenBy = (manager, hook) => {
    const entry = { 'k:{"name":"hook.example.com"}': { 'f:clientConfig': { 'f:caBundle': {} } } };
    hook.configuration.metadata.managedFields = [
      { manager: 'helm', time: '2026-01-01T00:00:00Z' },
      { manager, time: '2026-01-02T00:00:00Z', fieldsV1: { 'f:webhooks': entry } },
    ];
    hook.secret.metadata.managedFields = [{ manager, fieldsV1: { 'f:data': {} } }];
    return hook;
  };
  const running = (image) => workloadObject({ name: 'setup', namespace: 'hook', container: { image } });
  const job = { ...running('registry.example:5000/tools/mint:1.0@sha256:ab'), apiVersion: 'batch/v1', kind: 'Job' };
  const members = [{ object: refOf(job), programs: programsOf(job) }];
  const releases = [releaseOf([], { current: { members } })];

  it.each([
    ['in the release', 'mint', [], releases, true],
    ['still there', 'mint', [job], [], true],
    ['known only by its name', 'webhook-certgen', [], [], true],
    ['of another program', 'operator', [job], releases, false],
    ['whose program also keeps running', 'mint', [running('mint')], releases, false],
  ])('with the Job %s', (_, manager, more, known, isRepaired) => {
    const options = { probe: UNTRUSTED, releases: known };
    const { actions } = plan([...writtenBy(manager, withWrongBundle()).objects, ...more], options);
    expect(actions).toEqual(isRepaired ? ['set-ca-bundle'] : []);
    const expired = writtenBy(manager, liveWebhook({ certificate: 'expired' }));
    const { remedies } = plan([...expired.objects, ...more], { releases: known });
    expect(remedies).toContain(isRepaired ? 'replaced only by name' : `as "${manager}"`);
  });
});

it('does not call a repair verified whose webhook has since been removed', () => {
  const [repair] = plan(withWrongBundle().objects, { probe: UNTRUSTED }).repairs;
  const stateOn = (snapshot) => judge(snapshot, runRules(snapshot), repair).state;
  expect(stateOn(snapshotOf(liveWebhook().objects, { probe: ANSWERED }))).toBe('verified');
  expect(stateOn(snapshotOf([]))).toBe('applied');
});

it('asks for every name on a latent cycle that one webhook cannot break', () => {
  const objects = ['a', 'b'].flatMap((name) => liveWebhook({ name, rules: [rule(['pods'])] }).objects);
  expect(plan(objects, { probe: ANSWERED }, ['a'])).toMatchObject({
    actions: [],
    remedies: expect.stringContaining('webhook-doctor fix a b'),
  });
  expect(plan(objects, { probe: ANSWERED }, ['a', 'b']).actions).toEqual(['exempt-pods']);
});

describe('failing open', () => {
  const failingOpen = (objects, options) => {
    const snapshot = snapshotOf(objects, options);
    return planFailingOpen(snapshot, calloutsOf(snapshot), runRules(snapshot).causes);
  };

  it('is not for a webhook that answers', () => {
    expect(failingOpen(liveWebhook().objects, { probe: ANSWERED })).toEqual([]);
  });

  it('is reported under the rule of its fault until the policy is closed again, by undo or by hand', () => {
    const { objects, configuration } = withWrongBundle();
    const [{ steps }] = failingOpen(objects, { probe: UNTRUSTED });
    const cured = liveWebhook();
    const { result: opened } = applyEdits(cured.configuration, steps[0].edits);
    const findings = (object) =>
      findingsOf([...without(cured.objects, configuration.kind), object], { probe: ANSWERED });
    expect(findings(opened)).toMatchObject([
      { rule: 'certificate-mismatch', severity: 'warning', message: expect.stringContaining('answers again') },
    ]);
    expect(findings({ ...opened, webhooks: cured.configuration.webhooks })).toEqual([]);
    expect(
      findings({ ...opened, metadata: { name: 'hook', annotations: { 'webhook-doctor/fail-open': '{' } } }),
    ).toEqual([]);
  });
});
