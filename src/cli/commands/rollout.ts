import { toWire } from '../../protocol/failures.js';
import { InvalidInput, messageOf } from '../../protocol/problems.js';
import { count, formatDuration } from '../../protocol/text.js';
import type { RolloutHandle } from '../../rollouts/client/handle.js';
import { RolloutFailed, type RolloutProgress } from '../../rollouts/protocol.js';
import { clientFor } from '../connect.js';
import type { Flags } from '../flags.js';
import { followRollout } from '../follow-rollout.js';
import { printChanges } from '../view/changes.js';
import { rolloutTable } from '../view/rollout.js';
import { note, print, printJson, table, warn } from '../view/terminal.js';
import { deployRequestOf } from './change.js';

/** Flags of the shared commands that mean nothing for a Rollout. One that was ignored would mislead. */
const RELEASE_ONLY = ['embedded', 'logs', 'out', 'revision', 'diff', 'all'] as const;

export async function deploy(files: string[], flags: Flags): Promise<void> {
  if (flags.dryRun) return diff(files, { ...flags, dryRun: undefined });
  try {
    const run = await (await rolloutsFor(flags)).start({ files }, await deployRequestOf(flags));
    const { name, workflowId, url, isAttached } = run.info;
    note(
      `Rolling out ${name}${isAttached ? ', attached to a run that is under way' : ''}: ${url ?? `workflow ${workflowId}`}`,
    );
    if (flags.detach) return flags.output === 'json' ? printJson(run.info) : undefined;
    const result = await followRollout(run);
    printProgress(result, flags);
    if (flags.output !== 'json') print(`Rollout ${name} is done.`, 'green');
  } catch (error) {
    const { type = (error as Error).name, message = messageOf(error), details = [] } = toWire(error) ?? {};
    const progress = error instanceof RolloutFailed ? error.progress : undefined;
    if (flags.output === 'json') printJson({ error: { type, message, details: progress ?? details[0] } });
    else if (progress) printProgress(progress, flags);
    throw error;
  }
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
  if (result.problems.length > 0) throw new InvalidInput(result.problems);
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
    const took = endedAt ? formatDuration(Math.max(0, Date.parse(endedAt) - Date.parse(startedAt))) : '';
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
  if (refused ?? format)
    throw new InvalidInput([{ message: `--${refused ?? format} is for one release, not a Rollout` }]);
  return (await clientFor(flags)).rollouts;
}

async function find(name: string, flags: Flags): Promise<RolloutHandle> {
  return (await rolloutsFor(flags)).get(nameIn(name));
}

function nameIn(given: string): string {
  const [, name] = /^rollout\/(.+)$/.exec(given) ?? [];
  if (!name) throw new InvalidInput([{ message: `only a Rollout takes this command; name it as rollout/${given}` }]);
  return name;
}

function printProgress(progress: RolloutProgress, { output }: Flags): void {
  if (output === 'json') printJson(progress);
  else print(rolloutTable(progress).join('\n'));
}
