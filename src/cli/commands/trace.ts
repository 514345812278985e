import { type Command, InvalidArgumentError } from 'commander';
import { OPERATIONS, type Operation } from '../../analysis/admission/request.ts';
import { type TraceOptions, trace } from '../../commands/trace/trace.ts';
import { addClusterFlags } from '../cluster-flags.ts';
import { addInputFlags, collect } from '../input-flags.ts';
import { addReportFlags, emitReport, type ReportFlags } from '../output.ts';

function parseOperation(text: string): Operation {
  const operation = OPERATIONS.find((known) => known === text.toUpperCase());
  if (operation) return operation;
  throw new InvalidArgumentError(`Give one of ${OPERATIONS.join(', ')}. A patch is an UPDATE.`);
}

function parseSubresource(text: string): string {
  if (/^[a-z]+$/.test(text)) return text;
  throw new InvalidArgumentError('Give the subresource alone, such as status, scale or exec.');
}

export function define(command: Command): void {
  command
    .requiredOption('-f, --filename <path>', 'the objects: a file, folder, chart or - (repeatable)', collect)
    .option(
      '--operation <name>',
      `${OPERATIONS.join(', ')} (default: CREATE, or what the subresource takes)`,
      parseOperation,
    )
    .option('--subresource <name>', 'such as status, scale, eviction or exec', parseSubresource)
    .option('--webhooks <path>', 'take the webhooks from here, and use no cluster (repeatable)', collect)
    .option('--offline', 'use no cluster, only the webhooks in the input');
  addReportFlags(addClusterFlags(addInputFlags(command))).action(async (flags: TraceOptions & ReportFlags) =>
    emitReport(await trace(flags), flags),
  );
}
