import type { Command } from 'commander';
import { fix } from '../../commands/fix/fix.ts';
import { UserError } from '../../model/errors.ts';
import { argocdOption } from '../cluster-flags.ts';
import { addRepairFlags, type RepairFlags, runRepairs } from '../repair-flags.ts';

interface FixFlags extends RepairFlags {
  failOpen?: boolean;
}

async function run(names: string[], flags: FixFlags): Promise<void> {
  const { failOpen = false, ignore } = flags;
  if (failOpen && names.length === 0) throw new UserError('--fail-open needs the NAME of a configuration or a webhook');
  const advice = 'The journal has every change so far. Run fix again to finish, or undo to take them back.';
  await runRepairs(flags, advice, (context) => fix(context, { names, failOpen, ignore }));
}

export function define(command: Command): void {
  command
    .argument('[name...]', 'a configuration, a webhook or KIND/NAME; without one, only what is failing now')
    .option('--fail-open', 'the last resort: let the named webhooks admit requests unchecked while they fail');
  addRepairFlags(command).addOption(argocdOption()).action(run);
}
