import { describe, expect, it } from 'vitest';
import { rule } from '../../test/support/cluster/fixtures.ts';
import { plan } from '../../test/support/planning.ts';
import { failed, liveWebhook, snapshotOf, without } from '../../test/support/snapshots.ts';
import { commandLine, manifestSnippet, remedyText } from '../model/remedy.ts';
import { addressRemedies } from './addressed.ts';
import { diagnose } from './diagnose.ts';
import { groupFindings } from './finding-groups.ts';
import { harmless } from './harmless.ts';
import { renderHtml } from './html/page.ts';
import { jointRemedy } from './joint-remedy.ts';
import { renderJson } from './json.ts';
import { renderMarkdown } from './markdown.ts';
import { renderText } from './text/text.ts';

const scan = (objects, options = {}): any =>
  harmless({ command: 'scan', ...diagnose(snapshotOf(objects, options)), unknown: [], callouts: undefined });
const text = (report) => renderText(report, { colour: false, width: 1000, verbose: false });
const serious = (report) => groupFindings(report.findings.filter(({ severity }) => severity !== 'info'));

/** Another configuration on the same backend, named after the resource that it intercepts. */
function sibling({ configuration }, resource, changes = {}) {
  const copy = structuredClone(configuration);
  copy.metadata.name = resource;
  Object.assign(copy.webhooks[0], { name: `${resource}.example.com`, rules: [rule([resource])], ...changes });
  return copy;
}

function scaledToZero(name = 'hook') {
  const hook = liveWebhook({ name });
  hook.workload.spec.replicas = 0;
  return { ...hook, objects: without(hook.objects, 'Pod', 'EndpointSlice') };
}

describe('one cause', () => {
  const down = scaledToZero();
  const open = sibling(down, 'limitranges', { failurePolicy: 'Ignore' });
  const report = scan([open, ...down.objects, sibling(down, 'secrets')]);

  it('is one block in the formats for people, and stays three findings in JSON', () => {
    for (const output of [text(report), renderMarkdown(report, false), renderHtml({ ...report, topologies: [] })]) {
      expect(output).toContain('1 error (failing now)');
      expect(output.match(/is scaled to zero|kubectl scale/g)).toEqual(['is scaled to zero', 'kubectl scale']);
      for (const name of ['hook', 'secrets', 'limitranges']) expect(output).toContain(`/${name}: ${name}.example.com`);
    }
    expect(new Set(JSON.parse(renderJson(report)).findings.map(({ id }) => id)).size).toBe(3);
    expect(renderJson(report)).not.toContain('culprit');
  });

  it('lists what is refused before what is admitted unchecked', () => {
    expect(text(report)).toMatch(
      /Blocks .*\n.* of secrets.*\(secrets\)\n {2}Unchecked .* of limitranges.*\n {2}Affects/,
    );
  });

  it('covers two Services in front of one Deployment', () => {
    const service = { ...down.service, metadata: { ...down.service.metadata, name: 'second' } };
    const other = sibling(down, 'secrets');
    other.webhooks[0].clientConfig.service.name = 'second';
    const both = scan([...down.objects, service, other]);
    expect(serious(both)).toHaveLength(1);
    expect(text(both)).toMatch(/hook: Service hook\/hook has no .*\n +secrets: Service hook\/second has no/);
  });

  it('is not shared by two clusters, or by a new and a known finding', () => {
    const [finding] = report.findings;
    for (const change of [{ cluster: 'other' }, { inBaseline: true }, { cause: 'other' }])
      expect(groupFindings([finding, { ...finding, ...change }])).toHaveLength(2);
  });

  it('is not shared by two backends, of which the one that refuses requests comes first', () => {
    const lenient = scaledToZero('a');
    lenient.webhook.failurePolicy = 'Ignore';
    const groups = serious(scan([...lenient.objects, ...scaledToZero('b').objects]));
    expect(groups.map(({ members }) => members.map(({ object }) => object.name))).toEqual([['b'], ['a']]);
  });

  it('is a cycle of two webhooks', () => {
    const hooks = ['a', 'b'].map((name) => liveWebhook({ name, rules: [rule(['pods'])] }));
    for (const { webhook, workload } of hooks) {
      const others = { key: 'kubernetes.io/metadata.name', operator: 'NotIn', values: [workload.metadata.namespace] };
      Object.assign(webhook, { objectSelector: {}, namespaceSelector: { matchExpressions: [others] } });
    }
    const cycle = scan(hooks.flatMap(({ objects }) => objects));
    expect(text(cycle).match(/reversibly:\n.*/g)).toEqual([expect.stringContaining('webhook-doctor fix a b')]);
    expect(serious(cycle).map(({ members }) => members.length)).toEqual([2]);
    expect(text(cycle).lastIndexOf('webhook-doctor fix')).toBeLessThan(text(cycle).indexOf('matchConditions'));
  });
});

describe('the remedy of a block', () => {
  it('has one fix for all its objects, addressed to the cluster, which the planners accept', () => {
    const hook = liveWebhook({ certificate: 'expired' });
    const objects = [...hook.objects, sibling(hook, 'secrets')];
    const options = { probe: failed('x509: certificate has expired or is not yet valid') };
    const output = text(addressRemedies(scan(objects, options), { context: 'prod' }));
    expect(output.match(/webhook-doctor .*/g)).toEqual(['webhook-doctor --context prod fix hook secrets']);
    expect(plan(objects, options, ['hook', 'secrets']).actions).toHaveLength(1);
  });

  const joint = (...remedies) => {
    const findings = remedies.map((remedy, index) => ({ object: { kind: 'Job', name: 'abc'[index] }, remedy }));
    return remedyText(jointRemedy(groupFindings(findings as any)[0])).split('\n');
  };

  it('keeps the command of each object, in the order of the steps', () => {
    const steps = (name) => ['Do:', commandLine('delete', name), commandLine('restart')];
    expect(joint(steps('a'), steps('b'))).toEqual(['Do:', '$ delete a', '$ delete b', '$ restart']);
  });

  it('says whom a step is for, unless all need it', () => {
    expect(joint(['One.', 'Last.'], ['Two.', 'Last.'], ['One.', 'Last.']).join(' ')).toBe(
      'For a, c: One. For b: Two. For each of them: Last.',
    );
  });

  it('never reorders the steps of one object', () => {
    expect(joint(['X.', 'Y.'], ['Y.', 'X.']).join(' ')).toBe('For a: X. For each of them: Y. For b: X.');
  });

  it('says where each manifest goes', () => {
    const add = (line) => ['Add:', manifestSnippet([line])];
    expect(joint(add('x'), add('y'))).toEqual(['For a:', 'Add:', '  x', 'For b:', 'Add:', '  y']);
    expect(joint(add('x'), add('x'))).toEqual(['For each of them:', 'Add:', '  x']);
  });
});

it('addresses a command in the reason of a failed repair', () => {
  const repairs = [{ why: ['Look:', commandLine('kubectl', 'get', 'pods')] }];
  const [{ why }] = addressRemedies({ findings: [], repairs } as any, { context: 'prod' }).repairs!;
  expect(remedyText(why!)).toBe('Look:\n$ kubectl --context prod get pods');
});
