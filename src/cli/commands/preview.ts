import { writeFile } from 'node:fs/promises';
import { resolve } from 'node:path';
import type { SavedDiff } from '../../client/saved-diff.js';
import type { Step } from '../../plan/schema.js';
import { toYaml } from '../../plan/yaml/index.js';
import { InvalidInput, messageOf, refuseAny } from '../../protocol/problems.js';
import { clientFor, sourceOptionsOf } from '../connect.js';
import type { Flags } from '../flags.js';
import { printDiff } from '../view/diff.js';
import { describeStep, drawMermaid, drawText } from '../view/graph.js';
import { note, print, printJson, warn } from '../view/terminal.js';
import { deployRequestOf } from './change.js';

export async function diff(files: string[], flags: Flags): Promise<void> {
  const [client, request] = [await clientFor(flags), await deployRequestOf(flags)];
  const saved = flags.out === undefined ? undefined : await client.saveDiff({ files }, request);
  const result = saved?.diff ?? (await client.diff({ files }, request));
  warn(result.warnings);
  printDiff(result, files.join(' '), flags.output);
  refuseAny(result.problems);
  if (saved && flags.out !== undefined)
    await save(saved, saved.secrets, flags.out, [...files, ...(flags.values ?? [])]);
  if (flags.exitCode && result.changed) process.exitCode = 1;
}

export async function save(
  saved: object,
  leftOut: SavedDiff['secrets'],
  file: string,
  inputs: string[],
): Promise<void> {
  if (inputs.some((input) => resolve(input) === resolve(file)))
    throw new InvalidInput([{ file, message: 'is an input of this diff, so it is not overwritten' }]);
  await writeFile(file, `${JSON.stringify(saved, null, 2)}\n`).catch((error: unknown) => {
    throw new InvalidInput([{ file, message: `cannot be written: ${messageOf(error)}` }]);
  });
  const secrets = new Set(leftOut.flatMap(({ path: [root, name] }) => (root === 'params' ? ` --set ${name}=…` : [])));
  note(`Saved. To make exactly this change: falsework deploy ${file}${[...secrets].join('')}`);
}

export async function render(files: string[], flags: Flags): Promise<void> {
  const { steps, warnings } = await (await clientFor(flags)).render({ files }, await sourceOptionsOf(flags));
  warn(warnings);
  printObjects([{ steps }], flags);
}

export function printObjects(targets: { name?: string; steps: Step[] }[], flags: Flags): void {
  const deployed = targets.flatMap(({ name: target, steps }) =>
    steps.filter(({ onDestroy }) => !onDestroy).map((step) => ({ ...step, target })),
  );
  if (flags.output === 'json')
    return printJson({ apiVersion: 'v1', kind: 'List', items: deployed.flatMap(({ objects }) => objects) });
  for (const { target, name, objects } of deployed) {
    for (const object of objects)
      process.stdout.write(`---\n${target ? `# target: ${target}\n` : ''}# step: ${name}\n${toYaml(object)}`);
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
