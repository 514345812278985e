import type { Command } from 'commander';
import { SCENES, type Scene, scanScene } from '../../commands/demo/scenes.ts';
import { mergeReports } from '../../commands/scan/fleet.ts';
import { UserError } from '../../model/errors.ts';
import { marked, wrap } from '../../report/text/style.ts';
import { emitReport, formatOption, type ReportFlags, verboseOption } from '../output.ts';
import { print, textStyle } from '../terminal.ts';

type DemoFlags = Pick<ReportFlags, 'output' | 'verbose'>;

const NAMES = SCENES.map(({ name }) => name).join(', ');
const OPENING = 'Each scene is the real analysis of a recorded test cluster. Nothing here touches a cluster of yours.';
const CLOSING =
  'On your own cluster, "webhook-doctor scan" does the same and changes nothing. "webhook-doctor lint" checks a chart before it is deployed.';

function narrate(scenes: readonly Scene[], flags: ReportFlags): void {
  const style = textStyle();
  const isTour = scenes.length > 1;
  if (isTour) print(`${wrap(style, OPENING).join('\n')}\n\n`);
  for (const [index, scene] of scenes.entries()) {
    const heading = isTour ? `${index + 1}/${scenes.length} ${scene.name}` : scene.name;
    print(`${[...marked(style, 'cyan', '──', heading), ...wrap(style, scene.story)].join('\n')}\n\n`);
    emitReport(scanScene(scene), flags);
    if (isTour) print('\n');
  }
  if (isTour) print(`${wrap(style, CLOSING).join('\n')}\n`);
}

function demo(name: string | undefined, chosen: DemoFlags): void {
  const scenes = SCENES.filter((scene) => scene.name === (name ?? scene.name));
  const [first] = scenes;
  if (!first) throw new UserError(`there is no scene "${name}"; choose from ${NAMES}`);
  const flags: ReportFlags = { ...chosen, failOn: 'never' };
  if (flags.output === 'text') return narrate(scenes, flags);
  const outcomes = scenes.map((scene) => ({ cluster: scene.name, report: scanScene(scene) }));
  return emitReport(name ? scanScene(first) : mergeReports(outcomes), flags);
}

export function define(command: Command): void {
  command.argument('[name]', `one scene: ${NAMES}`).addOption(formatOption()).addOption(verboseOption()).action(demo);
}
