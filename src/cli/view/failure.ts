import { messageOf } from '../../protocol/problems.js';
import { note } from './terminal.js';

/** 130 is what a shell reports for Ctrl-C. */
const EXIT_CODES: Record<string, number> = { InvalidInput: 2, KubeconfigError: 2, Detached: 130 };

/** Says what went wrong, and returns the exit code. */
export function reportFailure(error: unknown): number {
  const name = error instanceof Error ? error.name : '';
  if (name === 'Detached') note(messageOf(error));
  else note(`error: ${messageOf(error)}`, 'red');
  const isBug = error instanceof TypeError || error instanceof RangeError;
  if (error instanceof Error && (isBug || process.env.FALSEWORK_DEBUG)) note(error.stack ?? '');
  return EXIT_CODES[name] ?? 1;
}
