import { unlessNotFound } from '../../client/errors.js';
import type { SavedDiff } from '../../client/saved-diff.js';
import { mapConcurrently } from '../../collections.js';
import type { ChangeRequest } from '../../fleet/changes.js';
import type { Fleet, FleetRollouts, Releases } from '../../fleet/fleet.js';
import { describeReturn } from '../../fleet/text.js';
import { readParams } from '../../input/values.js';
import { messageOf, ofNamed, refuse, refuseAny, type Problem } from '../../protocol/problems.js';
import { count, listSome, shortCommit } from '../../protocol/text.js';
import { rolloutLabel } from '../../rollouts/protocol.js';
import { fleetFileOf, fleetFor } from '../connect.js';
import type { Action } from '../dispatch.js';
import { optionsIn, revisionIn, type Flags } from '../flags.js';
import { followFleet } from '../follow.js';
import { printFleetDiff } from '../view/diff.js';
import { historyTable } from '../view/revisions.js';
import { note, print, printJson, table, warn } from '../view/terminal.js';
import { announce, confirm, printDestroyed, printDryRun, reporting, requireTerminal } from './change.js';
import { afterDeploy } from './charts.js';
import * as ofRelease from './inspect.js';
import { printObjects, save } from './preview.js';
import * as ofRollout from './rollout.js';

export function deploy(names: string[], flags: Flags): Promise<void> {
  return rollOut(names, { ...flags, promote: false });
}

export function promote(names: string[], flags: Flags): Promise<void> {
  return rollOut(names, { ...flags, promote: true });
}

async function rollOut(names: string[], flags: Flags): Promise<void> {
  if (flags.dryRun) return diff(names, { ...flags, dryRun: undefined });
  await reporting(flags, async () => {
    const [fleet, releases, request] = [await fleetFor(flags), releasesIn(names, flags), await requestOf(flags)];
    const { rollouts, warnings } = await (flags.promote
      ? fleet.startPromotion(releases, request)
      : fleet.startDeploy(releases, request));
    warn(warnings);
    const [only] = rollouts;
    if (only && names.length === 1) await ofRollout.watch(only.run, flags);
    else await watchAll(fleet, rollouts, flags);
    for (const { release } of flags.retireHelm ? rollouts : []) {
      for (const target of await fleet.targets(release, request))
        await afterDeploy(target.client, target.release, false, flags);
    }
  });
}

async function watchAll(fleet: Fleet, rollouts: FleetRollouts['rollouts'], flags: Flags): Promise<void> {
  const isJson = flags.output === 'json';
  if (rollouts.length > 0) note(`Rolling out ${count(rollouts.length, 'release')} to ${flags.env}, each by itself.`);
  if (flags.detach) {
    warn(rollouts.flatMap(({ release, run }) => run.inputWarnings.map((each) => ofNamed(release, each))));
    return isJson ? printJson(rollouts.map(({ release, run }) => ({ release, ...run.info }))) : undefined;
  }
  const ends = await followFleet(fleet, envOf(flags), rollouts);
  const failures = ends.filter(({ error }) => error);
  if (isJson)
    printJson(ends.map(({ release, progress, error }) => ({ release, ...progress, error: error && messageOf(error) })));
  else
    print(
      table([
        ['RELEASE', 'OUTCOME', 'COMMIT'],
        ...ends.map(({ release, progress }, at) => [
          release,
          progress?.phase ?? 'refused',
          shortCommit(rollouts[at]?.version.commit ?? ''),
        ]),
      ]).join('\n'),
    );
  for (const { release, error } of failures) note(`error: ${release}: ${messageOf(error)}`, 'red');
  if (failures.length > 0) process.exitCode = 1;
}

export async function diff(names: string[], flags: Flags): Promise<void> {
  const [fleet, releases] = [await fleetFor(flags), releasesIn(names, flags)];
  const request = { ...(await requestOf(flags)), promote: flags.promote };
  const { out, target: targets, values = [] } = flags;
  if (out !== undefined && (names.length !== 1 || targets))
    refuse('a saved diff is of one release in every target, so --out takes no others, and no --target');
  const result = await fleet.diff(releases, { ...request, targets });
  const ofRelease = (name: string, problems: Problem[]): Problem[] => problems.map((problem) => ofNamed(name, problem));
  for (const { name, warnings, unreachable } of result.releases)
    warn(
      ofRelease(name, [
        ...warnings,
        ...unreachable.map(({ target, reason }) => ({ message: `target ${target} was not compared: ${reason}` })),
      ]),
    );
  printFleetDiff(result, `${flags.promote ? 'Promotion' : 'Deploy'} to ${request.env}`, flags.output);
  refuseAny(result.releases.flatMap(({ name, problems }) => ofRelease(name, problems)));
  if (out !== undefined) {
    const { saved } = await fleet.saveDiff(names[0] ?? '', request);
    await save(
      saved,
      saved.spec.targets.flatMap(({ input }) => (input as SavedDiff).secrets),
      out,
      [fleetFileOf(flags) ?? '', ...values],
    );
  }
  if (flags.exitCode && result.releases.some(({ changed, unreachable }) => changed || unreachable.length > 0))
    process.exitCode = 1;
}

export async function render(names: string[], flags: Flags): Promise<void> {
  const [fleet, request] = [await fleetFor(flags), await requestOf(flags)];
  const all = await mapConcurrently(names, (name) =>
    fleet.render(name, { ...request, promote: flags.promote, targets: flags.target }),
  );
  warn(all.flatMap(({ warnings }) => warnings));
  printObjects(
    all.flatMap(({ targets }) => targets),
    flags,
  );
}

export async function rollback(name: string, revision: string | undefined, flags: Flags): Promise<void> {
  const request = { ...ofRollout.undoRequestOf(revision, { ...flags, dryRun: undefined }), env: envOf(flags) };
  const unwritten = (rollouts: number): string => `${count(rollouts, 'Rollout')} with nothing written yet`;
  await reporting(flags, async () => {
    const fleet = await fleetFor(flags);
    if (flags.dryRun) {
      const plan = await fleet.planRollback(name, { env: request.env, tries: request });
      if (flags.output === 'json') return printJson(plan);
      const rows = plan.targets.map((target) => [target.name, describeReturn(target)]);
      return print(
        [...table(rows), ...(plan.cancels > 0 ? [`It would cancel ${unwritten(plan.cancels)}.`] : [])].join('\n'),
      );
    }
    const run = await fleet.startRollback(name, {
      ...request,
      onCancel: (all) => note(`Cancelled ${unwritten(all)}.`),
    });
    if (announce(`Rolling back ${name} in ${request.env}`, run, flags)) await ofRollout.followToEnd(run, flags);
  });
}

export async function destroy(name: string, flags: Flags): Promise<void> {
  if (flags.detach) refuse('a destroy goes through the waves in this process, so it takes no --detach');
  const request = { ...optionsIn(flags, 'destroy'), env: envOf(flags), targets: flags.target };
  await reporting(flags, async () => {
    const fleet = await fleetFor(flags);
    if (!flags.yes && !flags.dryRun) requireTerminal();
    if (flags.dryRun ?? !flags.yes) {
      const planned = await fleet.destroy(name, { ...request, dryRun: true });
      if (flags.dryRun && flags.output === 'json') return printJson(planned);
      for (const { target, ...result } of planned) {
        print(`== ${target}`, 'bold');
        printDryRun(result, {});
      }
      if (flags.dryRun || !planned.some(({ found }) => found)) return;
      await confirm(
        `${flags.keepObjects ? 'Forget' : 'Destroy'} ${name} in ${count(planned.length, 'target')} of ${request.env}?`,
      );
    }
    const results = await fleet.destroy(name, request);
    if (flags.output === 'json') printJson(results);
    else for (const { target, ...result } of results) printDestroyed(`${name} in ${target}`, result);
  });
}

/** Without a name, or with a wave's, it is for the Rollout. Any other is a step of the targets' deploys. */
export async function approve(name: string, step: string | undefined, flags: Flags): Promise<void> {
  const [fleet, where] = [await fleetFor(flags), { env: envOf(flags), targets: flags.target }];
  const targets = await fleet.targets(name, where);
  const { comment, revision } = flags;
  if (step === undefined || (!flags.target && targets.some(({ wave }) => wave === step))) {
    if (flags.target) refuse('a wave is approved as a whole; --target is for a step');
    return inRollout(ofRollout.approve as Action, name, step, flags, undefined);
  }
  const replies = await mapConcurrently(targets, async ({ name: target, client, release }) => {
    const reply = await client
      .approve(release, step, { comment, revision: revisionIn(revision) })
      .catch(unlessNotFound);
    return reply ? `${target}: ${reply.message}` : [];
  });
  if (replies.flat().length === 0)
    refuse(`no wave is named "${step}", and no target of ${where.env} is being deployed to`);
  print(replies.flat().join('\n'));
}

export async function history(name: string, flags: Flags): Promise<void> {
  if (flags.diff) return inTarget(ofRelease.history as Action, name, flags, undefined);
  if (flags.output && flags.output !== 'text' && flags.output !== 'json') refuse(`-o ${flags.output} is for --diff`);
  const revisions = await (
    await fleetFor(flags)
  ).history(name, { env: envOf(flags), targets: flags.target, all: flags.all });
  if (flags.output === 'json') printJson(revisions);
  else print(historyTable(revisions).join('\n'));
}

/** Runs a Rollout's command. Commander's arguments end with the flags and the command. */
export async function inRollout(action: Action, name: string, ...rest: unknown[]): Promise<void> {
  const flags = rest.at(-2) as Flags;
  const [fleet, env] = [await fleetFor(flags), envOf(flags)];
  const [first] = await fleet.targets(name, { env });
  return action(
    rolloutLabel(fleet.rolloutName(name, { env })),
    ...rest.with(-2, { ...flags, context: first?.context ?? flags.context }),
  );
}

/** Runs a release's command. */
export async function inTarget(action: Action, name: string, ...rest: unknown[]): Promise<void> {
  const flags = rest.at(-2) as Flags;
  const targets = await (await fleetFor(flags)).targets(name, { env: envOf(flags), targets: flags.target });
  const [only, other] = targets;
  if (!only || other)
    refuse(
      `this is for one target; choose it with --target, from ${listSome(
        targets.map((each) => each.name),
        10,
      )}`,
    );
  const {
    context = flags.context,
    taskQueue,
    release: { namespace },
  } = only;
  return action(
    name,
    ...rest.with(-2, {
      ...flags,
      context,
      taskQueue,
      namespace,
      serviceAccount: flags.serviceAccount ?? only.serviceAccount,
    }),
  );
}

function envOf({ env }: Flags): string {
  return env ?? refuse('name the environment with --env');
}

function releasesIn(names: string[], { all }: Flags): Releases {
  if (names.length > 0 === Boolean(all)) refuse(all ? '--all takes no names' : 'name the releases, or pass --all');
  return all ? 'all' : names;
}

async function requestOf(flags: Flags): Promise<ChangeRequest> {
  const { set = [], values = [], unset } = flags;
  const [params, settings] = await Promise.all([
    readParams({ set: [], values }, { warn }),
    readParams({ set, values: [] }),
  ]);
  return { ...optionsIn(flags, 'deploy'), env: envOf(flags), params, set: settings as Record<string, string>, unset };
}
