import { createInterface } from 'node:readline/promises';
import type { DeployRequest, Falsework } from '../../client/client.js';
import type { ReleaseName } from '../../client/cluster.js';
import type { RunHandle } from '../../client/handle.js';
import type { StartOptions } from '../../client/starter.js';
import type { WorkflowRun, WorkflowRunInfo } from '../../client/workflow-run.js';
import { toWire } from '../../protocol/failures.js';
import { isMapping } from '../../protocol/objects.js';
import { messageOf, refuse } from '../../protocol/problems.js';
import { count } from '../../protocol/text.js';
import { releaseLabel, type DeployResult, type DestroyResult } from '../../protocol/workflows.js';
import { RolloutFailed } from '../../rollouts/protocol.js';
import { clientFor, sourceOptionsOf, withRuns } from '../connect.js';
import { optionsIn, revisionIn, type Flags } from '../flags.js';
import { follow, type Say } from '../follow.js';
import { printChanges, printList } from '../view/changes.js';
import { logLine } from '../view/revisions.js';
import { note, print, printJson, warn } from '../view/terminal.js';
import { afterDeploy } from './charts.js';

export async function deploy(files: string[], flags: Flags): Promise<void> {
  const request = { ...(await deployRequestOf(flags)), ...startOptionsOf(flags) };
  await reporting(flags, async () => {
    const client = await clientFor(flags);
    if (flags.dryRun) return printDryRun(await client.deploy({ files }, request), flags);
    if (!flags.embedded)
      return watch(client, await client.startDeploy({ files }, request), 'Deploying', flags, printDeployed);
    // Its database is found by the release, so the input is read first.
    const loaded = await client.load({ files }, request);
    // The lock of a killed embedded run is free only once it has expired.
    const patient = { ...request, ifBusy: flags.ifBusy ?? 'wait' };
    const start = (embedded: Falsework): Promise<RunHandle<DeployResult>> => embedded.startDeploy(loaded, patient);
    await startAndWatch(loaded.reading.release, start, 'Deploying', flags, printDeployed);
  });
}

export async function rollback(name: string, revision: string | undefined, flags: Flags): Promise<void> {
  const { namespace } = flags;
  const request = {
    ...optionsIn(flags, 'rollback'),
    ...startOptionsOf(flags),
    revision: revisionIn(revision),
  };
  await reporting(flags, async () => {
    if (flags.dryRun) return printDryRun(await (await clientFor(flags)).rollback({ name, namespace }, request), flags);
    const start = (client: Falsework): Promise<RunHandle<DeployResult>> =>
      client.startRollback({ name, namespace }, request);
    await startAndWatch({ name, namespace }, start, 'Rolling back', flags, printDeployed);
  });
}

export async function restart(name: string, steps: string[], flags: Flags): Promise<void> {
  const release = { name, namespace: flags.namespace };
  const request = { ...optionsIn(flags, 'restart'), ...startOptionsOf(flags), steps };
  await reporting(flags, async () => {
    if (flags.dryRun) return printDryRun(await (await clientFor(flags)).restart(release, request), flags);
    await startAndWatch(release, (client) => client.startRestart(release, request), 'Restarting', flags, printDeployed);
  });
}

export async function destroy(name: string, flags: Flags): Promise<void> {
  const { namespace } = flags;
  const request = { ...optionsIn(flags, 'destroy'), ...startOptionsOf(flags) };
  const preview = async (client: Falsework): Promise<DestroyResult> =>
    client.destroy({ name, namespace }, { ...request, dryRun: true });
  await reporting(flags, async () => {
    if (flags.dryRun) return printDryRun(await preview(await clientFor(flags)), flags);
    const planned = flags.yes
      ? undefined
      : await confirmDestroy(name, flags, async () => preview(await clientFor(flags)));
    if (planned?.found === false) return printDestroyed(name, planned);
    const start = (client: Falsework): Promise<RunHandle<DestroyResult>> =>
      client.startDestroy({ name, namespace }, request);
    await startAndWatch({ name, namespace }, start, 'Destroying', flags, printDestroyed);
  });
}

export async function deployRequestOf(flags: Flags): Promise<DeployRequest> {
  return { ...(await sourceOptionsOf(flags)), ...optionsIn(flags, 'deploy') };
}

function startOptionsOf({ embedded, detach }: Flags): StartOptions {
  return { skipWorkerCheck: embedded, returnsProgress: !detach };
}

/** Returns what would be destroyed. If that is nothing, it does not ask. */
async function confirmDestroy(
  name: string,
  flags: Flags,
  preview: () => Promise<DestroyResult>,
): Promise<DestroyResult> {
  requireTerminal();
  const planned = await preview();
  if (!planned.found) return planned;
  printChanges(planned.steps ?? []);
  warn(planned.warnings);
  await confirm(`${flags.keepObjects ? 'Forget' : 'Destroy'} ${name}?`);
  return planned;
}

export function requireTerminal(): void {
  if (!process.stdin.isTTY)
    refuse('destroy asks first, and there is no terminal to ask on; pass --yes, or see --dry-run');
}

export async function confirm(question: string): Promise<void> {
  const terminal = createInterface({ input: process.stdin, output: process.stderr });
  const answer = await terminal.question(`${question} [y/N] `).catch(() => '');
  terminal.close();
  if (!/^y(es)?$/i.test(answer.trim())) throw new Error('Nothing was deleted.');
}

function startAndWatch<Result>(
  release: ReleaseName,
  start: (client: Falsework) => Promise<RunHandle<Result>>,
  doing: string,
  flags: Flags,
  report: (label: string, result: Result, flags: Flags) => void,
): Promise<void> {
  const begin = async (client: Falsework): Promise<[RunHandle<Result>]> => [await start(client)];
  return withRuns(flags, release, begin, ([run], client) => watch(client, run, doing, flags, report));
}

async function watch<Result>(
  client: Falsework,
  run: RunHandle<Result>,
  doing: string,
  flags: Flags,
  report: (label: string, result: Result, flags: Flags) => void,
): Promise<void> {
  const { release } = run.info;
  if (!announce(`${doing} ${releaseLabel(release)}`, run, flags)) return;
  const logs = (say: Say): Promise<void> =>
    client
      .logs(release, { run, onLine: (line) => say(logLine(line), 'dim') })
      .catch((error: unknown) => say(`warning: the logs cannot be followed: ${messageOf(error)}`));
  const result = await follow(run, flags, flags.logs ? logs : undefined);
  if (flags.output === 'json') printJson(result);
  else report(releaseLabel(release), result, flags);
  if (isMapping(result) && 'changed' in result) await afterDeploy(client, release, result.changed === true, flags);
}

/** With `-o json`, a failure is on stdout too, for the script that reads it. */
export async function reporting(flags: Flags, command: () => Promise<void>): Promise<void> {
  try {
    await command();
  } catch (error) {
    const { type = (error as Error).name, message = messageOf(error), details = [] } = toWire(error) ?? {};
    if (flags.output === 'json')
      printJson({ error: { type, message, details: error instanceof RolloutFailed ? error.progress : details[0] } });
    throw error;
  }
}

export function printDryRun(result: DeployResult | DestroyResult, { output }: Flags): void {
  if (output === 'json') return printJson(result);
  warn(result.warnings);
  if ('notFound' in result && result.notFound) return print(result.notFound, 'yellow');
  printChanges(result.steps ?? []);
  if ('notUndone' in result) printList('Would not be undone', result.notUndone);
}

function printDeployed(label: string, result: DeployResult, { wait }: Flags): void {
  const { revision, rollbackTo, changed, outputs, kept, notUndone, notRolledOut } = result;
  const state = notRolledOut ? 'not rolled out' : wait === false ? 'applied' : 'ready';
  print(
    `${label} is ${changed ? state : `unchanged and ${state}`}, at revision ${revision}.`,
    notRolledOut ? 'yellow' : 'green',
  );
  if (changed && rollbackTo) print(`It restores revision ${rollbackTo}.`);
  printList('Still on the old version', notRolledOut);
  printList(
    'Outputs',
    Object.entries(outputs).map(
      ([name, value]) => `${name}: ${typeof value === 'string' ? value : JSON.stringify(value)}`,
    ),
  );
  printList('Kept, though no longer in the Plan', kept);
  printList('Jobs whose effects are not undone', notUndone);
}

export function printDestroyed(label: string, { found, notFound, deleted, kept }: DestroyResult): void {
  print(
    found
      ? `${label} is destroyed: ${count(deleted, 'object')} deleted.`
      : (notFound ?? `There is no release ${label}, so nothing was deleted.`),
    found ? 'green' : 'yellow',
  );
  printList('Kept', kept);
}

/** Says that a run has started, and returns whether the command is to follow it. */
export function announce(
  doing: string,
  { info, inputWarnings }: WorkflowRun<WorkflowRunInfo>,
  { detach, output }: Flags,
): boolean {
  const { workflowId, url, isAttached } = info;
  note(`${doing}${isAttached ? ', attached to a run that is under way' : ''}: ${url ?? `workflow ${workflowId}`}`);
  if (detach) warn(inputWarnings);
  if (detach && output === 'json') printJson(info);
  return !detach;
}
