import { readFileSync } from 'node:fs';
import { load } from 'js-yaml';
import { describe, expect, it } from 'vitest';
import { guessPlural } from '../../model/resources.ts';
import { Snapshot } from '../../model/snapshot.ts';
import { LISTED_RULES } from '../../rules/index.ts';
import { Collector } from './collector.ts';
import { readDeclared } from './read.ts';

const WIDGET = { group: 'example.com', kind: 'Widget', resource: 'widgets', namespaced: true, versions: ['v1'] };

async function read(declared, discovery) {
  const requests: string[] = [];
  const list = async ({ resource }, { namespace }) => {
    requests.push(`${resource} in ${namespace ?? 'the cluster'}`);
    return [];
  };
  const collector = new Collector({ list, clock: { now: () => 0 } });
  await readDeclared(collector, declared, ['a', 'b'], discovery);
  const snapshot = new Snapshot(collector.snapshotData('1.34', undefined));
  return { requests, isKnown: snapshot.whyUnread({ kind: declared.kind, namespace: 'a' }) === undefined };
}

describe('what a rule declares that it reads', () => {
  const widgets = { group: 'example.com', kind: 'Widget', scope: 'backend-namespaces' };

  it.each([
    [{ group: '', kind: 'LimitRange', scope: 'cluster' }, undefined, ['limitranges in the cluster'], true],
    [widgets, { resources: [WIDGET], failures: [] }, ['widgets in a', 'widgets in b'], true],
    [widgets, { resources: [], failures: [] }, [], true],
    [widgets, { resources: [], failures: [{ group: 'example.com' }] }, [], false],
    [widgets, undefined, [], false],
  ])(
    'is listed where it is served, and unknown where discovery failed: %#',
    async (declared, found, requests, isKnown) => {
      expect(await read(declared, found)).toEqual({ requests, isKnown });
    },
  );

  it.each(['deploy/scan-role.yaml', 'charts/webhook-doctor/templates/rbac.yaml'])('is allowed by %s', (file) => {
    // The chart's rules hold for every install up to its first condition.
    const granted = load(/^rules:\n((?: .*\n)*?)(?: *\{\{|(?! ))/m.exec(readFileSync(file, 'utf8'))[1]);
    const refused = LISTED_RULES.flatMap(({ id, reads = [] }) =>
      reads.flatMap(({ group, kind }) => {
        const resource = guessPlural(kind);
        const isAllowed = granted.some(
          ({ apiGroups, resources, verbs }) =>
            apiGroups.includes(group) && resources.includes(resource) && verbs.includes('list'),
        );
        return isAllowed ? [] : `${id} needs to list ${resource} in the group "${group}"`;
      }),
    );
    expect(refused).toEqual([]);
  });
});
