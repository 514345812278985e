import { describe, expect, it } from 'vitest';
import { describeWithPrograms, webhookFixture } from '../support/cluster/index.ts';
import { asHook, configMap, job } from '../support/delivering.ts';
import { folderWith } from '../support/folder-with.ts';
import { writeManifests } from '../support/generated-charts.ts';
import { runProduct, runProductJson } from '../support/product.ts';

const { backend, objects } = webhookFixture({ name: 'hook' });

describe('plan from files', () => {
  it('prints what stays behind, and exits by --fail-on', async () => {
    const args = ['plan', '--from', writeManifests(objects), '--to', writeManifests(backend), '--via', 'argocd'];
    const { code, stdout } = await runProduct([...args, '--fail-on', 'warning']);
    expect(stdout).toContain('Changes: 1 left behind, 4 unchanged.');
    expect(stdout).toContain('left-behind ValidatingWebhookConfiguration/hook: pruning is off');
    expect(code).toBe(1);
  });

  it.each([
    [['--from', 'a'], 'needs --to PATH or --uninstall'],
    [['--uninstall'], 'needs --from PATH or --release NAME'],
    [['--from', 'a', '--release', 'b', '--uninstall'], 'cannot be used with'],
    [['--from', 'a', '--to', 'b', '--uninstall'], 'cannot be used with'],
    [['--from', '-', '--to', '-'], 'only one of --from and --to'],
    [['--release', 'a', '--uninstall', '--via', 'kubectl'], 'kubectl keeps no record'],
    [['--from', 'a', '--uninstall', '--via', 'helm2'], 'helm3, helm4, argocd'],
  ])('refuses %j', async (args, words) => {
    expect(await runProduct(['plan', ...args])).toMatchObject({
      code: 2,
      stdout: '',
      stderr: expect.stringContaining(words),
    });
  });
});

describe('lint', () => {
  it('names the permissions that a delete hook may keep under Argo CD', async () => {
    const binding = (name) => ({
      apiVersion: 'rbac.authorization.k8s.io/v1',
      kind: 'ClusterRoleBinding',
      metadata: { name },
      roleRef: { apiGroup: 'rbac.authorization.k8s.io', kind: 'ClusterRole', name: 'edit' },
    });
    const file = writeManifests([asHook(binding('late'), 'post-delete'), asHook(binding('early'), 'pre-install')]);
    const [argocd, helm] = await Promise.all(
      ['argocd', 'helm4'].map((via) => runProduct(['lint', file, '--via', via])),
    );
    expect(argocd.stdout).toContain('the permissions of ClusterRoleBinding/late.');
    expect(helm.stdout).not.toContain('permissions');
  });

  it('judges the same input by its tool', async () => {
    const file = writeManifests([configMap('x', 'a'), configMap('x', 'b'), asHook(job('clean'), 'pre-delete')]);
    const [helm, kubectl] = await Promise.all(
      ['helm3', 'kubectl'].map((via) => runProduct(['lint', file, '--via', via])),
    );
    expect(helm).toMatchObject({ code: 1, stdout: expect.stringContaining('duplicate-resource') });
    expect(kubectl).toMatchObject({
      code: 0,
      stdout: expect.stringContaining('meant for an uninstall: Job hook/clean'),
    });
  });
});

describeWithPrograms('plan of a chart', ['helm4'], () => {
  it('takes other values for the old side', async () => {
    const chart = folderWith({
      'Chart.yaml': 'apiVersion: v2\nname: app\nversion: 1.0.0\n',
      'templates/map.yaml': 'apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {{ .Values.name }}\n',
    });
    const { json } = await runProductJson(
      ['plan', '--from', chart, '--from-set', 'name=old', '--to', chart, '--set', 'name=new'],
      { programs: ['helm4'] },
    );
    expect(json.changes.map(({ action, object }: any) => `${action} ${object.name}`)).toEqual([
      'create new',
      'delete old',
    ]);
  });
});
