import type { Command } from 'commander';
import { refuse } from '../protocol/problems.js';
import * as flags from './flags.js';
import { namesInFleet } from './fleet-names.js';

// Which module a command goes to, by what its arguments name.

export type Action = (...args: unknown[]) => Promise<void>;

/** A module's commands, by name. The module is loaded when one of them is run, which keeps `--help` quick. */
export function lazily<Module>(load: () => Promise<Module>): (name: keyof Module) => Action {
  return (name) =>
    async (...args) =>
      ((await load())[name] as Action)(...args);
}

const fleet = lazily(() => import('./commands/fleet.js'));

/** For the commands that take a Rollout too, as its file or as `rollout/NAME`. */
export function orRollout(ofRollout: Action, ofRelease: Action): Action {
  return async (...args) => {
    const subject = args[0] as string | string[];
    const isRollout = Array.isArray(subject)
      ? (
          await Promise.all([...new Set(subject)].map((await import('../rollouts/client/load.js')).isRolloutFile))
        ).includes(true)
      : subject.startsWith('rollout/');
    const given = args.at(-2) as flags.Flags;
    if (!isRollout && given.rollback) refuse('--rollback is for a Rollout; a release has "falsework rollback"');
    for (const name of isRollout ? [] : (['target', 'overwrite'] as const))
      if (given[name]) refuse(`--${name} is for a Rollout`);
    return (isRollout ? ofRollout : ofRelease)(...args);
  };
}

const NEED_ENVIRONMENT = ['unset', 'promote', 'allowOlder', 'allowRolledBack'] as const;

/** With `--env`, a command's arguments are releases of a Fleet. */
export function orFleet(ofFleet: Action, otherwise: Action): Action {
  return (...args) => {
    const command = args.at(-1) as Command;
    const given = command.opts<flags.Flags>();
    if (given.env !== undefined) return ofFleet(...args);
    const isGiven = (name: string): boolean => command.getOptionValueSource(name) === 'cli';
    const needing = ['fleet', ...NEED_ENVIRONMENT, ...(command.registeredArguments[0]?.variadic ? ['all'] : [])].find(
      isGiven,
    );
    if (needing) refuse(`${flags.flagOf(needing)} needs --env`);
    const missing = command.registeredArguments.find(
      (argument, at) => NEEDED.includes(`${command.name()} ${argument.name()}`) && [args[at] ?? []].flat().length === 0,
    );
    if (missing) command.error(`error: missing required argument '${missing.name()}'`);
    // A release's folder often has its name.
    const names = Array.isArray(args[0]) ? namesInFleet(given.fleet, 'releases') : [];
    const release = names.find((name) => (args[0] as string[]).includes(name));
    if (release)
      refuse(
        `${release} is a release of the Fleet, so name the environment with --env; for the path, write ./${release}`,
      );
    return otherwise(...args);
  };
}

/** With `--env`, the command is for the Rollout of a release there. */
export function inRollout(action: Action): Action {
  return (...args) => fleet('inRollout')(action, ...args);
}

/** With `--env`, the command is for a release in one target. */
export function orTarget(action: Action): Action {
  return orFleet(
    (...args) => fleet('inTarget')(action, ...args),
    (...args) => ((args.at(-2) as flags.Flags).target ? refuse('--target needs --env') : action(...args)),
  );
}

/** The arguments that only `--env` makes optional. */
const NEEDED = ['deploy file', 'diff file', 'approve step'];
