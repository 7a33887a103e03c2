import { ShellCompDirective } from '@bomb.sh/tab';
import tab from '@bomb.sh/tab/commander';
import type { Command } from 'commander';
import { namesInFleet } from './fleet-names.js';

/** Adds `completion SHELL`, and the hidden command that its script calls. It knows the commands declared before it. */
export function addCompletion(program: Command): void {
  const root = tab(program, { completionCommandName: 'completion' });
  for (const command of root.commands.values()) completeNames(command);
  // The library always turns off the shell's own completion of file names, which `deploy` and `--values` need.
  const { ShellCompDirectiveDefault: files, ShellCompDirectiveNoFileComp: noFiles } = ShellCompDirective;
  Object.defineProperty(root, 'directive', {
    get: () => (root.completions.length > 0 ? noFiles : files),
    set: () => undefined,
  });
}

type Completed = ReturnType<ReturnType<typeof tab>['command']>;
type Complete = (value: string, description: string) => void;

/** Environments, targets and releases come from the Fleet file, and no server is asked. */
function completeNames({ value: command, options, arguments: positionals }: Completed): void {
  const from =
    (list: string) =>
    (complete: Complete): void => {
      for (const name of namesInFleet(typed('--fleet') ?? process.env.FALSEWORK_FLEET, list)) complete(name, '');
    };
  if (!options.has('env')) return;
  for (const [name, list] of Object.entries({ env: 'environments', target: 'targets', release: 'releases' })) {
    const option = options.get(name);
    if (option) option.handler = from(list);
  }
  const [first] = positionals.values();
  // Until then, these arguments are files.
  const takesReleases = !['deploy', 'diff', 'render'].includes(command) || typed('--env') !== undefined;
  if (first && takesReleases) first.handler = from('releases');
}

function typed(flag: string): string | undefined {
  const words = process.argv.flatMap((word) =>
    word.startsWith(`${flag}=`) ? [flag, word.slice(flag.length + 1)] : word,
  );
  return words.includes(flag) ? words[words.indexOf(flag) + 1] : undefined;
}
