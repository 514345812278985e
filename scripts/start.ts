import { commandFirst, wantedCommand } from '../src/cli/arguments.ts';
import { main } from '../src/cli/main.ts';

const args = commandFirst(process.argv.slice(2));
const command = wantedCommand(args);
// npm runs a script in the package's folder, and a relative path is meant from the user's.
process.chdir(process.env.INIT_CWD ?? '.');
main(args, command ? { [command]: (await import(`../src/cli/commands/${command}.ts`)).define } : {});
