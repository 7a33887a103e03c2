import { unlessNotFound } from '../../client/errors.js';
import type { SavedDiff } from '../../client/saved-diff.js';
import { readParams } from '../../input/values.js';
import { declarationsFor } from '../../protocol/options.js';
import { messageOf, refuse, refuseAny } from '../../protocol/problems.js';
import { count, describeParams, shortCommit, truncated } from '../../protocol/text.js';
import { RolloutHandle } from '../../rollouts/client/handle.js';
import { Rollouts, type RolloutOptions } from '../../rollouts/client/index.js';
import { RolloutFailed, rolloutId, type RolloutProgress, type UndoRequest } from '../../rollouts/protocol.js';
import { describeEnd, describeSteering, waysOn } from '../../rollouts/text.js';
import { clientFor, sourceOptionsOf } from '../connect.js';
import { flagOf, optionsIn, type Flags } from '../flags.js';
import { followRollout } from '../follow.js';
import { printRolloutDiff } from '../view/diff.js';
import { approvalsOf, authorshipOf, tookOf } from '../view/revisions.js';
import { reviewLines, rolloutTable } from '../view/rollout.js';
import { note, oneLine, print, printJson, table, warn } from '../view/terminal.js';
import { announce, reporting } from './change.js';
import { printObjects, save } from './preview.js';

/** Flags of the shared commands that mean nothing for a Rollout. One that was ignored would mislead. */
const RELEASE_ONLY = ['embedded', 'logs', 'diff', 'all', 'retireHelm'] as const;
const LONGEST_CELL = 60;

export async function deploy(files: string[], flags: Flags): Promise<void> {
  if (flags.dryRun) return diff(files, { ...flags, dryRun: undefined });
  await reporting(flags, async () => {
    await watch(await (await rolloutsFor(flags)).start({ files }, await requestOf(flags)), flags);
  });
}

export async function watch(run: RolloutHandle, flags: Flags): Promise<void> {
  const isQueued = run.info.workflowId !== rolloutId(run.info.name);
  if (!announce(`${isQueued ? 'Queued' : 'Rolling out'} ${run.info.name}`, run, flags)) return;
  const result = await followRollout(run).catch((error: unknown) => {
    if (error instanceof RolloutFailed && flags.output !== 'json') printProgress(error.progress, flags);
    throw error;
  });
  printProgress(result, flags);
  if (flags.output !== 'json') print(`Rollout ${run.info.name} is done.`, 'green');
}

export async function rollback(name: string, revision: string | undefined, flags: Flags): Promise<void> {
  const request = undoRequestOf(revision, flags);
  await reporting(flags, async () => {
    const rollouts = await rolloutsFor(flags);
    const onCancel = (queued: number): void => note(`Cancelling ${count(queued, 'queued Rollout')}.`);
    const run = await rollouts.startRollback(nameIn(name), { namespace: flags.namespace, onCancel, ...request });
    if (announce(`Undoing Rollout ${run.info.name}`, run, flags)) await followToEnd(run, flags);
  });
}

export function undoRequestOf(revision: string | undefined, flags: Flags): UndoRequest {
  const { note: comment, skipGates, adopt, unfix, alsoDelete = [], ...others } = optionsIn(flags, 'rollback');
  const [refused] = declarationsFor('rollback').flatMap(([option, { flag }]) =>
    option in others && flag ? flag[0].split(' ')[0] : [],
  );
  if (revision ?? refused) refuse(`${refused ?? 'a revision'} is for one release, not a Rollout`);
  if (alsoDelete.some((kind) => kind !== 'claims'))
    refuse('the undo of a Rollout deletes no data but claims that are in the way of its members');
  return { comment, skipGates, adopt, unfix, deleteClaims: alsoDelete.length > 0 || undefined };
}

export async function diff(files: string[], flags: Flags): Promise<void> {
  const [rollouts, request] = [await rolloutsFor(flags), await requestOf(flags)];
  const { out, target: targets, values = [] } = flags;
  if (out !== undefined && targets) refuse('a saved diff is of every target, so --out takes no --target');
  const { saved, diff } =
    out === undefined
      ? { diff: await rollouts.diff({ files }, { ...request, targets }), saved: undefined }
      : await rollouts.saveDiff({ files }, request);
  warn(diff.warnings);
  warn(diff.unreachable.map(({ target, reason }) => ({ message: `target ${target} was not compared: ${reason}` })));
  printRolloutDiff(diff, files.join(' '), flags.output);
  refuseAny(diff.problems);
  const leftOut = saved?.spec.targets.flatMap(({ input, paramsFile }) =>
    paramsFile ? [] : (input as SavedDiff).secrets,
  );
  if (saved && out !== undefined) await save(saved, leftOut ?? [], out, [...files, ...values]);
  // A target that could not be compared may differ.
  if (flags.exitCode && (diff.changed || diff.unreachable.length > 0)) process.exitCode = 1;
}

export async function render(files: string[], flags: Flags): Promise<void> {
  const options = { ...(await layeredOptionsOf(flags)), targets: flags.target };
  const { targets, warnings } = await (await rolloutsFor(flags)).render({ files }, options);
  warn(warnings);
  printObjects(targets, flags);
}

export async function input(files: string[], flags: Flags): Promise<void> {
  const prepared = await (await rolloutsFor(flags)).prepare({ files }, await requestOf(flags));
  warn(prepared.warnings);
  printJson(prepared.input);
}

export async function status(name: string, flags: Flags): Promise<void> {
  const { run, queued } = await find(name, flags);
  const progress = await run.progress().catch((error: unknown) => {
    throw new Error(`No worker says how Rollout ${run.info.name} stands: ${messageOf(error)}`, { cause: error });
  });
  if (flags.output === 'json') return printJson({ ...progress, queued: queued.map(({ info }) => info) });

  warn(progress.warnings);
  print(oneLine(`Rollout ${progress.name}: ${[progress.phase, progress.cause].filter(Boolean).join(': ')}`), 'bold');
  for (const line of [...authorshipOf(progress), ...(progress.steering ?? []).map(describeSteering).map(oneLine)])
    print(line);
  print(`Run: ${run.info.url ?? run.info.workflowId}\n`);
  printProgress(progress, flags);
  const behind = queued.map(({ info }) => `Queued behind it: ${info.url ?? info.workflowId}`);
  for (const text of [...reviewLines(progress), ...waysOn(progress), ...behind]) print(`\n${text}`);
}

export async function history(name: string, flags: Flags): Promise<void> {
  if (flags.output && flags.output !== 'text' && flags.output !== 'json') refuse(`-o ${flags.output} is for --diff`);
  const records = await (await rolloutsFor(flags)).history(nameIn(name), flags);
  if (flags.output === 'json') return printJson(records);
  const rows = records.map((record) => [
    record.outcome,
    record.startedAt,
    tookOf(record),
    record.by ?? '',
    shortCommit(record.commit ?? ''),
    truncated(describeParams(record.params), LONGEST_CELL),
    record.changes ?? '',
    approvalsOf(record),
    record.url ?? record.runId,
    [record.note, record.cause].filter(Boolean).join('; '),
  ]);
  const header = ['OUTCOME', 'STARTED', 'TOOK', 'BY', 'COMMIT', 'PARAMETERS', 'CHANGES', 'APPROVED', 'RUN', 'MESSAGE'];
  print(table([header, ...rows]).join('\n'));
}

export function approve(name: string, wave: string | undefined, flags: Flags): Promise<void> {
  const { comment, revision, overwrite } = flags;
  return steer(name, flags, (run) => run.approve(wave, { comment, revision, overwrite }));
}

export function pause(name: string, flags: Flags): Promise<void> {
  return steer(name, flags, (run) => run.pause());
}

export function resume(name: string, flags: Flags): Promise<void> {
  return steer(name, flags, (run) => run.resume());
}

export function skip(name: string, target: string, flags: Flags): Promise<void> {
  return steer(name, flags, (run) => run.skip(target));
}

export async function cancel(name: string, flags: Flags): Promise<void> {
  const rollouts = await rolloutsFor(flags);
  const cancelled = await rollouts.cancelQueued(nameIn(name), flags);
  if (cancelled > 0) {
    note(`Cancelled ${count(cancelled, 'queued Rollout')}.`);
    const ahead = await rollouts.latest(nameIn(name), flags).catch(unlessNotFound);
    if (!(await ahead?.isOpen())) return;
  }
  const run = await rollouts.latest(nameIn(name), flags);
  note(await run.cancel({ rollback: flags.rollback }));
  await followToEnd(run, flags);
}

/** For a Rollout that is meant to stop. It fails only if an undo has left a target behind. */
export async function followToEnd(run: RolloutHandle, flags: Flags): Promise<void> {
  const progress = await followRollout(run).catch((error: unknown) => {
    if (error instanceof RolloutFailed) return error.progress;
    throw error;
  });
  const isLeftBehind = progress.targets.some(({ undo }) => undo?.state === 'failed');
  if (!isLeftBehind || flags.output !== 'json') printProgress(progress, flags);
  if (isLeftBehind) throw new RolloutFailed(progress);
  if (flags.output !== 'json') print(describeEnd(progress).join('\n  '));
}

async function requestOf(flags: Flags): Promise<RolloutOptions> {
  return { ...(await layeredOptionsOf(flags)), ...optionsIn(flags, 'deploy') };
}

/** A file of values is a base for the targets to build on, and a `--set` is meant to arrive. */
async function layeredOptionsOf({ values: files = [], ...flags }: Flags): Promise<RolloutOptions> {
  return { values: await readParams({ set: [], values: files }, { warn }), ...(await sourceOptionsOf(flags)) };
}

async function rolloutsFor(flags: Flags): Promise<Rollouts> {
  const refused = RELEASE_ONLY.find((flag) => flags[flag] !== undefined);
  if (refused) refuse(`${flagOf(refused)} is for one release, not a Rollout`);
  return (await clientFor(flags)).rollouts;
}

async function steer(name: string, flags: Flags, command: (run: RolloutHandle) => Promise<string>): Promise<void> {
  const { run, queued } = await find(name, flags);
  print(await command(run));
  if (queued.length > 0) note(`This is not for the ${count(queued.length, 'Rollout')} queued behind it.`);
}

/** The Rollout that a name stands for, and those that are queued behind it. */
async function find(name: string, flags: Flags): Promise<{ run: RolloutHandle; queued: RolloutHandle[] }> {
  const rollouts = await rolloutsFor(flags);
  const run = await rollouts.get(nameIn(name), flags);
  const queued = await rollouts.queued(nameIn(name), flags);
  return { run, queued: queued.filter(({ info }) => info.runId !== run.info.runId) };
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
