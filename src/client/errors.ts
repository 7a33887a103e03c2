/** Temporal, or a worker on the task queue, is not there. The message says what to do. */
export class Unavailable extends Error {
  override readonly name = 'Unavailable';
}

/** The run was cancelled, was terminated, or passed a timeout of Temporal's. */
export class Stopped extends Error {
  override readonly name = 'Stopped';

  constructor(
    readonly how: 'cancelled' | 'terminated' | 'timed out',
    advice = '',
  ) {
    super(
      `The run ${how === 'timed out' ? '' : 'was '}${how}. Its helpers are deleted, and all else stays as it is. ${advice}`.trim(),
    );
  }
}

/** There is no such release, or no run to act on. */
export class NotFound extends Error {
  override readonly name = 'NotFound';
}

/** For `.catch`. */
export function unlessNotFound(error: unknown): undefined {
  if (!(error instanceof NotFound)) throw error;
}
