// What `fix` would do with a snapshot, for the planners' unit tests.
import { remedyText } from '../../src/model/remedy.ts';
import { faultsIn } from '../../src/repairs/faults.ts';
import { leftToTheUser, withOffers } from '../../src/repairs/offers.ts';
import { planRepairs } from '../../src/repairs/plan.ts';
import { runRules } from '../../src/rules/run.ts';
import { snapshotOf } from './snapshots.ts';

const issue = (secret: any) => ({ before: secret, after: { ...secret, data: {} }, authority: '', names: [] });

export function plan(objects: any[], options: any = {}, names: string[] = []) {
  const snapshot = snapshotOf(objects, options);
  const result = runRules(snapshot);
  const faults = faultsIn(snapshot, result, names);
  const { repairs, refusals } = planRepairs(snapshot, faults, issue);
  const remedies = remedyText(faults.map((fault) => leftToTheUser(snapshot, result, fault, refusals).remedy));
  return { repairs, actions: repairs.map(({ action }) => action), remedies };
}

/** The errors and warnings as `scan` prints them, and the names that it offers to `fix`. */
export function advice(objects: any[], options: any = {}) {
  const snapshot = snapshotOf(objects, options);
  const findings = withOffers(snapshot, runRules(snapshot)).findings.filter(({ severity }) => severity !== 'info');
  const remedies = remedyText(findings.map(({ remedy }) => remedy));
  const offered = [...remedies.matchAll(/^\$ webhook-doctor fix (\S+)$/gm)].map(([, name]) => name);
  return {
    findings,
    remedies,
    offered: [...new Set(offered)],
    causes: findings.map(({ rule, cause }) => `${rule}: ${cause}`),
  };
}
