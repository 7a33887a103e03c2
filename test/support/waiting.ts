import { setTimeout as sleep } from 'node:timers/promises';

/** Long, so that a busy machine fails no test. It is only ever used up by one that fails. */
const PATIENCE_MS = 180_000;

/** Repeats a check until it does not throw, and returns its value. */
export async function eventually(check, patienceMs = PATIENCE_MS) {
  // The longer it has taken, the less often it asks, which leaves the processors to what it waits for.
  for (const start = Date.now(); ; await sleep(Math.min(50 + (Date.now() - start) / 10, 1000))) {
    try {
      return await check();
    } catch (error) {
      if (Date.now() - start > patienceMs) throw error;
    }
  }
}

/** The error with which a promise is rejected. */
export function failureOf(promise) {
  return promise.then(
    (value) => Promise.reject(new Error(`This should have failed, but gave ${JSON.stringify(value)}`)),
    (error) => error,
  );
}

/** Waits until a step of a run is in a state, and returns its progress. */
export function stepIn(run, name, state, reason = /^/) {
  return eventually(async () => {
    const step = (await run.progress()).steps.find((each) => each.name === name);
    if (step?.state === state && reason.test(step.reason ?? '')) return step;
    throw new Error(`Step ${name} is not ${state} for ${reason}: ${JSON.stringify(step)}`);
  });
}
