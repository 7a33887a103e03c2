import type { ActionResult, CallOptions } from '../contract.js';
import { SMALLEST_CROWD } from '../decide/crowds.js';

/** The last steps of a crowd may hold it this long. Each then says what it waits for, in an activity of its own. */
const STRAGGLING_MS = 2000;

/** Makes an attempt at each step, all at once. The first failure stops the others. */
export async function attemptAll(
  steps: string[],
  call: CallOptions,
  attempt: (step: string, call: CallOptions) => Promise<ActionResult>,
): Promise<ActionResult[]> {
  const [failure, impatience] = [new AbortController(), new AbortController()];
  const signal = AbortSignal.any([failure.signal, ...(call.signal ? [call.signal] : [])]);
  let left = steps.length;
  const report = (example?: string): void =>
    call.report?.([`${left} of ${steps.length} steps are not ready`, example].filter(Boolean).join('; '));
  const results = await Promise.allSettled(
    steps.map(async (step) => {
      // Only one reason can be shown, and masking each takes a read of the Plan's Secrets.
      const own = { signal, impatience: impatience.signal, ...(step === steps.at(-1) && { report }) };
      const result = await attempt(step, own).catch((error: unknown) => {
        failure.abort(error);
        throw error;
      });
      if (--left === SMALLEST_CROWD - 1) setTimeout(() => impatience.abort(), STRAGGLING_MS).unref();
      report();
      return result;
    }),
  );
  failure.signal.throwIfAborted();
  return results.flatMap((each) => (each.status === 'fulfilled' ? [each.value] : []));
}
