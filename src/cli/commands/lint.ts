import type { Command } from 'commander';
import type { DeliveryTool } from '../../analysis/delivery/tool.ts';
import { lint } from '../../commands/lint/lint.ts';
import { readManifests } from '../../io/manifests/inputs.ts';
import { nameOfPath } from '../../io/manifests/text.ts';
import { NEWEST_KUBE_VERSION } from '../../model/kube-version.ts';
import { listSome } from '../../model/phrases.ts';
import { DEFAULT_TOOL, renderOf, viaOption } from '../delivery-flags.ts';
import { addInputFlags, type InputFlags, inputOptions } from '../input-flags.ts';
import { addBaselineFlag, addReportFlags, emitReport, type ReportFlags } from '../output.ts';

interface LintFlags extends InputFlags, ReportFlags {
  via: DeliveryTool;
}

async function run(paths: string[], flags: LintFlags): Promise<void> {
  const input = await readManifests(paths, { ...inputOptions(flags), renderTwice: true });
  const surroundings = { kubeVersion: flags.kubeVersion ?? NEWEST_KUBE_VERSION, capturedAt: new Date().toISOString() };
  const diagnosed = lint({ tool: flags.via, render: renderOf(input) }, surroundings, flags.ignore);
  const subject = `${listSome(paths.map(nameOfPath))} via ${flags.via}`;
  emitReport({ command: 'lint', subject, ...diagnosed, unknown: [...input.unknown, ...diagnosed.unknown] }, flags);
}

export function define(command: Command): void {
  command
    .argument('<path...>', 'a file, folder, chart or kustomization, or - for standard input')
    .addOption(viaOption().default(DEFAULT_TOOL));
  addBaselineFlag(addReportFlags(addInputFlags(command))).action(run);
}
