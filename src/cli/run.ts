import { CommanderError } from 'commander';
import { createProgram } from './program.js';

/** Runs the command line, and ends the process. */
export async function run(): Promise<void> {
  // `falsework render | head` is no error.
  process.stdout.on('error', (error: NodeJS.ErrnoException) => {
    if (error.code !== 'EPIPE') throw error;
  });
  try {
    await createProgram().parseAsync();
  } catch (error) {
    if (error instanceof CommanderError) process.exitCode = error.exitCode === 0 ? 0 : 2;
    else process.exitCode = reportFailure(error);
  }
  // Idle connections must not keep the process alive, and a pipe must get all that was written.
  process.stdout.write('', () => process.stderr.write('', () => process.exit()));
}

import { messageOf } from '../protocol/problems.js';
import { note } from './view/terminal.js';

/** 130 is what a shell reports for Ctrl-C. */
const EXIT_CODES: Record<string, number> = { InvalidInput: 2, KubeconfigError: 2, Detached: 130 };

/** Says what went wrong, and returns the exit code. */
function reportFailure(error: unknown): number {
  const name = error instanceof Error ? error.name : '';
  if (name === 'Detached') note(messageOf(error));
  else note(`error: ${messageOf(error)}`, 'red');
  const isBug = error instanceof TypeError || error instanceof RangeError;
  if (error instanceof Error && (isBug || process.env.FALSEWORK_DEBUG)) note(error.stack ?? '');
  return EXIT_CODES[name] ?? 1;
}
