import { messageOf, refuse, refuseAny } from '../../protocol/problems.js';
import { count } from '../../protocol/text.js';
import type { RolloutHandle } from '../../rollouts/client/handle.js';
import { RolloutFailed, type RolloutProgress } from '../../rollouts/protocol.js';
import { clientFor } from '../connect.js';
import type { Flags } from '../flags.js';
import { followRollout } from '../follow.js';
import { printChanges } from '../view/changes.js';
import { tookOf } from '../view/revisions.js';
import { rolloutTable } from '../view/rollout.js';
import { note, print, printJson, table, warn } from '../view/terminal.js';
import { announce, deployRequestOf, reporting } from './change.js';

/** Flags of the shared commands that mean nothing for a Rollout. One that was ignored would mislead. */
const RELEASE_ONLY = ['embedded', 'logs', 'out', 'revision', 'diff', 'all'] as const;

export async function deploy(files: string[], flags: Flags): Promise<void> {
  if (flags.dryRun) return diff(files, { ...flags, dryRun: undefined });
  await reporting(flags, async () => {
    const run = await (await rolloutsFor(flags)).start({ files }, await deployRequestOf(flags));
    if (!announce(`Rolling out ${run.info.name}`, run.info, flags)) return;
    const result = await followRollout(run).catch((error: unknown) => {
      if (error instanceof RolloutFailed && flags.output !== 'json') printProgress(error.progress, flags);
      throw error;
    });
    printProgress(result, flags);
    if (flags.output !== 'json') print(`Rollout ${run.info.name} is done.`, 'green');
  });
}

export async function diff(files: string[], flags: Flags): Promise<void> {
  const result = await (await rolloutsFor(flags)).diff({ files }, await deployRequestOf(flags));
  warn(result.warnings);
  warn(result.unreachable.map(({ target, reason }) => ({ message: `target ${target} was not compared: ${reason}` })));
  if (flags.output === 'json') printJson(result);
  // A target that is refused may list no changes, although it is not up to date.
  const groups = result.groups.filter(({ changed }) => changed || result.problems.length === 0);
  for (const { targets, steps } of flags.output === 'json' ? [] : groups) {
    print(`== ${count(targets.length, 'target')}: ${targets.join(', ')}`, 'bold');
    printChanges(steps);
  }
  refuseAny(result.problems);
  // A target that could not be compared may differ.
  if (flags.exitCode && (result.changed || result.unreachable.length > 0)) process.exitCode = 1;
}

export async function input(files: string[], flags: Flags): Promise<void> {
  const prepared = await (await rolloutsFor(flags)).prepare({ files }, await deployRequestOf(flags));
  warn(prepared.warnings);
  printJson(prepared.input);
}

export async function status(name: string, flags: Flags): Promise<void> {
  const run = await find(name, flags);
  const progress = await run.progressWithWaits().catch((error: unknown) => {
    throw new Error(`No worker says how Rollout ${run.info.name} stands: ${messageOf(error)}`, { cause: error });
  });
  if (flags.output !== 'json') {
    warn(progress.warnings);
    print(`Rollout ${progress.name}: ${[progress.phase, progress.cause].filter(Boolean).join(': ')}`, 'bold');
    print(`Run: ${run.info.url ?? run.info.workflowId}\n`);
  }
  printProgress(progress, flags);
}

export async function history(name: string, flags: Flags): Promise<void> {
  const records = await (await rolloutsFor(flags)).history(nameIn(name));
  if (flags.output === 'json') return printJson(records);
  const rows = records.map(({ outcome, startedAt, endedAt, by = '', url, runId, cause, note }) => {
    const took = tookOf({ startedAt, endedAt });
    return [outcome, startedAt, took, by, url ?? runId, [note, cause].filter(Boolean).join('; ')];
  });
  print(table([['OUTCOME', 'STARTED', 'TOOK', 'BY', 'RUN', 'MESSAGE'], ...rows]).join('\n'));
}

export async function approve(name: string, wave: string, flags: Flags): Promise<void> {
  print(await (await find(name, flags)).approve(wave, { comment: flags.comment }));
}

export async function pause(name: string, flags: Flags): Promise<void> {
  print(await (await find(name, flags)).pause());
}

export async function resume(name: string, flags: Flags): Promise<void> {
  print(await (await find(name, flags)).resume());
}

export async function skip(name: string, target: string, flags: Flags): Promise<void> {
  print(await (await find(name, flags)).skip(target));
}

/** Waits for the end, and fails if an undo left a target behind. */
export async function cancel(name: string, flags: Flags): Promise<void> {
  const run = await find(name, flags);
  note(await run.cancel({ rollback: flags.rollback }));
  const progress = await followRollout(run).catch((error: unknown) => {
    if (error instanceof RolloutFailed) return error.progress;
    throw error;
  });
  printProgress(progress, flags);
  if (flags.rollback && progress.targets.some(({ undo }) => undo?.state === 'failed'))
    throw new RolloutFailed(progress);
}

async function rolloutsFor(flags: Flags): Promise<Awaited<ReturnType<typeof clientFor>>['rollouts']> {
  const refused = RELEASE_ONLY.find((flag) => flags[flag] !== undefined);
  const format = flags.output && !['text', 'json'].includes(flags.output) && `output ${flags.output}`;
  if (refused ?? format) refuse(`--${refused ?? format} is for one release, not a Rollout`);
  return (await clientFor(flags)).rollouts;
}

async function find(name: string, flags: Flags): Promise<RolloutHandle> {
  return (await rolloutsFor(flags)).get(nameIn(name));
}

function nameIn(given: string): string {
  const [, name] = /^rollout\/(.+)$/.exec(given) ?? [];
  if (!name) refuse(`only a Rollout takes this command; name it as rollout/${given}`);
  return name;
}

function printProgress(progress: RolloutProgress, { output }: Flags): void {
  if (output === 'json') printJson(progress);
  else print(rolloutTable(progress).join('\n'));
}
