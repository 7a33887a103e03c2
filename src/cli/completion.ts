import { ShellCompDirective } from '@bomb.sh/tab';
import tab from '@bomb.sh/tab/commander';
import type { Command } from 'commander';

/** Adds `completion SHELL`, and the hidden command that its script calls. It knows the commands declared before it. */
export function addCompletion(program: Command): void {
  const root = tab(program, { completionCommandName: 'completion' });
  // The library always turns off the shell's own completion of file names, which `deploy` and `--values` need.
  const { ShellCompDirectiveDefault: files, ShellCompDirectiveNoFileComp: noFiles } = ShellCompDirective;
  Object.defineProperty(root, 'directive', {
    get: () => (root.completions.length > 0 ? noFiles : files),
    set: () => undefined,
  });
}
