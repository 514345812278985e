import type { Report } from '../model/report.ts';
import { withArguments } from '../model/shell.ts';

/** How the user picked the cluster. */
export interface ClusterChoice {
  kubeconfig?: string;
  context?: string;
  argocdContext?: string;
}

const CONTEXT_FLAGS = new Map([
  ['kubectl', '--context'],
  ['webhook-doctor', '--context'],
  ['helm', '--kube-context'],
  ['flux', '--context'],
]);

const OFFLINE_COMMAND = /^\$ (webhook-doctor (lint|harden|rules)|helm template)\b/;
const ASKS_ARGOCD = /^\$ webhook-doctor (scan|explain|fix|plan|wait)\b/;

/** Makes each command in a text name the cluster that was examined, so that pasting it cannot hit the current one. */
export function addressCommands(text: string, { kubeconfig, context, argocdContext }: ClusterChoice): string {
  return text.replace(/^\$ (\S+) .*$/gm, (line, program: string) => {
    const flag = CONTEXT_FLAGS.get(program);
    if (!flag || OFFLINE_COMMAND.test(line)) return line;
    const words = [
      ...(kubeconfig ? ['--kubeconfig', kubeconfig] : []),
      ...(context ? [flag, context] : []),
      ...(argocdContext && ASKS_ARGOCD.test(line) ? ['--argocd-context', argocdContext] : []),
    ];
    return withArguments(line, words);
  });
}

export function addressRemedies(report: Report, choice: ClusterChoice): Report {
  const findings = report.findings.map((finding) => {
    const context = report.clusters ? finding.cluster : choice.context;
    return { ...finding, remedy: addressCommands(finding.remedy, { ...choice, context }) };
  });
  const symptoms = report.symptoms?.map((symptom) => ({
    ...symptom,
    next: symptom.next && addressCommands(symptom.next, choice),
  }));
  const summary = report.summary?.map((line) => addressCommands(line, choice));
  return { ...report, findings, symptoms, summary };
}
