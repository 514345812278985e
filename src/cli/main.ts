import { Command, CommanderError } from 'commander';
import manifest from '../../package.json' with { type: 'json' };
import { messageOf, UserError } from '../model/errors.ts';
import { wantedCommand } from './arguments.ts';
import { COMMANDS, overview, programName } from './overview.ts';
import { guardStreams, say } from './terminal.ts';

/** Gives a command its options and its action. */
type Define = (command: Command) => void;

async function run(args: string[], define: Define | undefined): Promise<void> {
  const name = programName(process.argv[1]);
  const program = new Command(name).version(manifest.version).exitOverride().enablePositionalOptions();
  const wanted = wantedCommand(args);
  for (const [verb, summary] of Object.entries(COMMANDS)) {
    const command = program.command(verb).description(`${summary}.`);
    if (verb === wanted) define?.(command);
  }
  program.helpInformation = (): string => overview(name);
  await program.parseAsync(args, { from: 'user' });
}

function fail(error: unknown): void {
  if (error instanceof CommanderError) {
    process.exitCode = error.exitCode === 0 ? 0 : 2;
    return;
  }
  process.exitCode = 2;
  if (error instanceof UserError) say(`error: ${error.message}`);
  else if (process.env.WEBHOOK_DOCTOR_DEBUG && error instanceof Error) say(error.stack ?? error.message);
  else say(`error: ${messageOf(error)}\nThis is unexpected. WEBHOOK_DOCTOR_DEBUG=1 shows where it happened.`);
}

/** `define` is that of the command which the arguments name. No other command is loaded. */
export function main(args: string[], define?: Define): void {
  guardStreams();
  process.on('uncaughtException', (error) => {
    fail(error);
    process.exit();
  });
  run(args, define).catch(fail);
}
