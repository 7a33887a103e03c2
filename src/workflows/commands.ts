import {
  defineSignal,
  defineUpdate,
  setDefaultSignalHandler,
  setDefaultUpdateHandler,
  setHandler,
} from '@temporalio/workflow';
import { quotedName } from '../protocol/commands.js';
import { InvalidInput, messageOf } from '../protocol/problems.js';
import { asFailure } from './activities.js';

/** Something that a person can ask of a running workflow. Each method refuses by throwing `InvalidInput`. */
export interface Command {
  description: string;
  /** Runs before an update enters the history, and changes nothing. */
  check(given: unknown): void;
  /** Gives the reply. */
  perform(given: unknown, as: 'update' | 'signal'): unknown;
}

/**
 * Takes each command both as an update, which can refuse and reply, and as a signal, which waits for a worker.
 * `onIgnored` is told why a signal was refused, since its sender cannot be.
 */
export function handleCommands(commands: Record<string, Command>, onIgnored: (reason: string) => void): void {
  const refusing = (error: unknown): never => {
    throw asFailure(error);
  };
  for (const [name, command] of Object.entries(commands)) {
    const { description } = command;
    const perform = async (given: unknown, as: 'update' | 'signal'): Promise<unknown> =>
      await command.perform(given, as);
    const validator = (given: unknown): void => {
      try {
        command.check(given);
      } catch (error) {
        refusing(error);
      }
    };
    setHandler(defineUpdate<unknown, [unknown]>(name), (given) => perform(given, 'update').catch(refusing), {
      description,
      validator,
    });
    setHandler(
      defineSignal<[unknown]>(name),
      (given) =>
        perform(given, 'signal').then(
          () => undefined,
          (error: unknown) => onIgnored(messageOf(error)),
        ),
      { description: 'The same as the update of that name, but it cannot refuse or reply' },
    );
  }
  const unknown = (name: string): string =>
    `there is no command ${quotedName(name)}; this run takes ${Object.keys(commands).join(', ')}`;
  setDefaultUpdateHandler((name) => refusing(new InvalidInput([{ message: unknown(name) }])));
  setDefaultSignalHandler((name) => onIgnored(unknown(name)));
}
