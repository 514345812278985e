import { join } from 'node:path';
import { afterEach, expect, it } from 'vitest';
import { describeCluster } from '../../support/cluster/index.ts';
import { scratchFolder } from '../../support/cluster/scratch.ts';
import * as stages from '../../support/incidents/stage.ts';
import { runProductJson } from '../../support/product.ts';
import { expectSameReport } from '../../support/saving.ts';

const INCIDENTS = [
  {
    name: 'scaler',
    stage: stages.leftoverWebhook,
    tool: 'argocd',
    found: ['error orphaned-webhook scaler-defaulting'],
    says: /owner reference to Namespace scaler/,
  },
  {
    name: 'provisioner',
    stage: stages.oldImage,
    tool: 'helm',
    found: ['error version-skew provisioner', 'warning webhook-missing provisioner-defaulting'],
    says: /digest alone selects what runs/,
  },
  {
    name: 'hardener',
    stage: stages.staleSettings,
    tool: 'helm',
    found: ['warning stale-after-upgrade hardener', 'warning stale-after-upgrade hardener-register'],
    says: /runs only on install/,
  },
  {
    name: 'leaver',
    stage: stages.blockedUninstall,
    tool: 'helm',
    found: Array(3).fill('error hook-leftover leaver-clean-up'),
    says: /next uninstall fails/,
  },
  {
    name: 'secret-sync',
    stage: stages.blockedPort,
    tool: 'helm',
    found: ['error backend-unreachable secret-sync'],
    says: /NetworkPolicy.*secret-sync-same-namespace/,
  },
  {
    name: 'verifier',
    stage: stages.restartDeadlock,
    tool: 'argocd',
    found: ['error restart-deadlock verifier'],
    risks: ['duplicate-resource'],
    says: /its own backend/,
  },
];

describeCluster('the example incidents', stages.INCIDENT_CLUSTER, (cluster) => {
  let staged = '';
  afterEach(() => stages.clearStage(cluster, staged));

  async function scanAfter(stage, name, form) {
    staged = name;
    await stage(cluster, name, form);
    const saved = join(scratchFolder(), 'saved.json');
    const { json } = await runProductJson(['scan', '--save', saved], { kubeconfig: cluster.kubeconfig });
    expectSameReport(json, (await runProductJson(['scan', '-f', saved])).json);
    return { ...json, findings: json.findings.filter(({ severity }) => severity !== 'info') };
  }

  for (const { name, stage, tool, found, risks = [], says } of INCIDENTS) {
    it(`${stage.name}: names the cause and its owner`, async () => {
      const all = (await scanAfter(stage, name, 'broken')).findings;
      expect(all.filter(({ active }) => !active).map(({ rule }) => rule)).toEqual(risks);
      const findings = all.filter(({ active }) => active);
      expect(findings.map(({ severity, rule, object }) => `${severity} ${rule} ${object.name}`).sort()).toEqual(found);
      for (const finding of findings) expect(finding).toMatchObject({ owner: { tool, name } });
      expect(JSON.stringify(findings)).toMatch(says);
    });

    it(`${stage.name}: finds nothing once it is corrected`, async () => {
      const { findings, unknown } = await scanAfter(stage, `${name}-corrected`, 'corrected');
      expect({ findings, unknown }).toEqual({ findings: [], unknown: [] });
    });
  }
});
