import { toYaml } from '../../plan/yaml/index.js';
import { InvalidInput } from '../../protocol/problems.js';
import { clientFor, sourceOptionsOf } from '../connect.js';
import type { Flags } from '../flags.js';
import { printChanges } from '../view/changes.js';
import { describeStep, drawMermaid, drawText } from '../view/graph.js';
import { print, printJson, warn } from '../view/terminal.js';
import { deployRequestOf } from './change.js';

export async function diff(files: string[], flags: Flags): Promise<void> {
  const result = await (await clientFor(flags)).diff({ files }, await deployRequestOf(flags));
  warn(result.warnings);
  if (flags.output === 'json') printJson(result);
  else if (result.changed || result.problems.length === 0) printChanges(result.steps);
  if (result.problems.length > 0) throw new InvalidInput(result.problems);
  if (flags.exitCode && result.changed) process.exitCode = 1;
}

export async function render(files: string[], flags: Flags): Promise<void> {
  const { steps, warnings } = await (await clientFor(flags)).render({ files }, await sourceOptionsOf(flags));
  warn(warnings);
  const deployed = steps.filter(({ onDestroy }) => !onDestroy);
  if (flags.output === 'json')
    return printJson({ apiVersion: 'v1', kind: 'List', items: deployed.flatMap(({ objects }) => objects) });
  for (const { name, objects } of deployed) {
    for (const object of objects) process.stdout.write(`---\n# step: ${name}\n${toYaml(object)}`);
  }
}

export async function graph(files: string[], flags: Flags): Promise<void> {
  const { steps, warnings } = await (await clientFor(flags)).render({ files }, await sourceOptionsOf(flags));
  warn(warnings);
  if (flags.output === 'json')
    return printJson(steps.map((step) => ({ name: step.name, needs: step.needs, summary: describeStep(step) })));
  print((flags.output === 'mermaid' ? drawMermaid : drawText)(steps).join('\n'));
}

export async function input(files: string[], flags: Flags): Promise<void> {
  const prepared = await (await clientFor(flags)).input({ files }, await sourceOptionsOf(flags));
  warn(prepared.warnings);
  printJson(prepared.input);
}
