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
    else process.exitCode = (await import('./view/failure.js')).reportFailure(error);
  }
  // Idle connections must not keep the process alive, and a pipe must get all that was written.
  process.stdout.write('', () => process.stderr.write('', () => process.exit()));
}
